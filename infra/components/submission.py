"""A submission's stack: its stored files, and the service that depends on them.

`pulumi destroy` therefore removes the service first and the files second.
"""

import pulumi

from infra.components import stored_files
from infra.kserve import inference_service
from infra.local import predictor as local_predictor
from infra.spec import ServiceSpec
from seatrial.config import vault
from seatrial.store import Location


class Submission(pulumi.ComponentResource):
    def __init__(self, spec: ServiceSpec, secret_key: str) -> None:
        super().__init__("seatrial:index:Submission", spec.name)
        files = [self._files(name, location) for name, location in spec.files.items()]
        if spec.serving:
            token = pulumi.Output.secret(vault.predictor_token(secret_key, spec.name))
            serve = self._local if spec.target == "local" else self._kserve
            serve(spec, token, files)
        self.register_outputs({})

    def _files(self, name: str, location: Location) -> pulumi.Resource:
        inputs = {"url": location.url, "endpointUrl": location.endpoint_url, "region": location.region}
        return pulumi.CustomResource(stored_files.TYPE, name, inputs, pulumi.ResourceOptions(parent=self))

    def _local(self, spec: ServiceSpec, token: pulumi.Output[str], files: list[pulumi.Resource]) -> None:
        inputs: pulumi.Inputs = {
            "workFolder": str(spec.work_folder),
            "spec": spec.predictor.as_variable(),
            "token": token,
        }
        options = pulumi.ResourceOptions(parent=self, depends_on=files)
        pulumi.CustomResource(local_predictor.TYPE, "predictor", inputs, options)

    def _kserve(self, spec: ServiceSpec, token: pulumi.Output[str], files: list[pulumi.Resource]) -> None:
        from infra.kserve.resources import cluster_provider, declare

        assert spec.cluster is not None
        provider = cluster_provider(spec.cluster, self)
        body = inference_service.token_secret(spec, token)
        secret = declare("token", body, pulumi.ResourceOptions(parent=self, provider=provider))
        options = pulumi.ResourceOptions(parent=self, provider=provider, depends_on=[*files, secret])
        declare("service", inference_service.manifest(spec), options)
