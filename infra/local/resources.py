"""What Pulumi declares for the `local` target."""

import pulumi

from infra.local.predictor import TYPE
from infra.spec import ServiceSpec


def declare_service(
    spec: ServiceSpec, token: pulumi.Output[str], parent: pulumi.Resource, files: list[pulumi.Resource]
) -> None:
    inputs: pulumi.Inputs = {
        "workFolder": str(spec.work_folder),
        "spec": spec.predictor.as_variable(),
        "token": token,
    }
    pulumi.CustomResource(TYPE, "predictor", inputs, pulumi.ResourceOptions(parent=parent, depends_on=files))
