"""An environment's foundation stack: what all of its submissions share."""

import os

import pulumi

from infra.kserve import access
from infra.kserve.resources import cluster_provider, declare
from seatrial.config.environment import Environment
from seatrial.errors import InvalidInput

_KEYS = {
    f"AWS_{part}": f"SEATRIAL_PREDICTOR_{part}" for part in ("ACCESS_KEY_ID", "SECRET_ACCESS_KEY", "SESSION_TOKEN")
}


class Foundation(pulumi.ComponentResource):
    def __init__(self, environment: Environment) -> None:
        super().__init__("seatrial:index:Foundation", environment.name)
        settings = environment.settings
        self.outputs: dict[str, pulumi.Input[str]] = {}
        roles: dict[str, pulumi.Output[str]] = {}
        if settings.aws:
            from infra.aws.resources import declare_aws

            roles = declare_aws(environment, self)
            self.outputs |= {f"{name}_role_arn": arn for name, arn in roles.items()}
        if settings.target == "kserve":
            # An AWS role opens no other store.
            ours = None if settings.storage.endpoint_url else roles.get("predictor")
            self._cluster(environment, settings.cluster.predictor_role_arn or ours)
        self.register_outputs(self.outputs)

    def _cluster(self, environment: Environment, role_arn: pulumi.Input[str] | None) -> None:
        cluster = environment.settings.cluster
        keys = _store_keys() if role_arn is None else None
        options = pulumi.ResourceOptions(parent=self, provider=cluster_provider(cluster, self))
        if cluster.create_namespace:
            # Deleting it would take every service with it.
            protect = pulumi.ResourceOptions(
                protect=bool(environment.settings.aws and environment.settings.aws.protect)
            )
            namespace = declare("namespace", access.namespace(cluster), options.merge(protect))
            options = options.merge(pulumi.ResourceOptions(depends_on=[namespace]))
        for name, body in access.namespace_contents(environment.name, cluster, role_arn, keys).items():
            declare(name, body, options)
        self.outputs["namespace"] = cluster.namespace
        self.outputs["functions_group"] = access.functions_group(environment.name)


def _store_keys() -> pulumi.Output[dict[str, str]]:
    required = list(_KEYS.values())[:2]
    if not all(map(os.environ.get, required)):
        raise InvalidInput(
            f"Predictors have no way to read the store. Set {' and '.join(required)} to a read-only key, "
            "or give cluster.predictor_role_arn or the `aws` settings."
        )
    return pulumi.Output.secret({key: os.environ[name] for key, name in _KEYS.items() if os.environ.get(name)})
