"""What Pulumi declares for the `kserve` target, through its Kubernetes provider."""

import os
from typing import Any

import pulumi
import pulumi_kubernetes

from infra.engine.pulumi_cli import KUBERNETES_VERSION
from infra.kserve import access, inference_service
from infra.kserve.api import ClusterApi
from infra.kserve.namespace import refuse_foreign_namespace
from infra.spec import ServiceSpec
from seatrial.config.environment import Environment
from seatrial.config.settings import Cluster
from seatrial.errors import Forbidden, InvalidInput, Unavailable

_KEYS = {
    f"AWS_{part}": f"SEATRIAL_PREDICTOR_{part}" for part in ("ACCESS_KEY_ID", "SECRET_ACCESS_KEY", "SESSION_TOKEN")
}


def declare_foundation(
    environment: Environment, parent: pulumi.Resource, predictor_role: pulumi.Input[str] | None
) -> dict[str, str]:
    """Declares the namespace and what is in it, and returns the stack's outputs for them."""
    settings, cluster = environment.settings, environment.settings.cluster
    if settings.storage.endpoint_url:
        predictor_role = None  # An AWS role opens no other store.
    role_arn = cluster.predictor_role_arn or predictor_role
    keys = _store_keys() if role_arn is None else None
    options = pulumi.ResourceOptions(parent=parent, provider=_provider(cluster, parent))
    try:
        refuse_foreign_namespace(ClusterApi(cluster, like_bare_pulumi=True), cluster, environment.name)
    except (Unavailable, Forbidden) as error:
        # A preview needs no cluster, and an update would fail by itself with the same login.
        pulumi.warn(f"Could not check whose the namespace {cluster.namespace} is. {error}")
    if cluster.create_namespace:
        # It is never deleted, since that would take along whatever others have put into it.
        kept = pulumi.ResourceOptions(retain_on_delete=True, protect=bool(settings.aws and settings.aws.protect))
        namespace = _declare("namespace", access.namespace(environment.name, cluster), options.merge(kept))
        options = options.merge(pulumi.ResourceOptions(depends_on=[namespace]))
    for name, body in access.namespace_contents(environment.name, settings, role_arn, keys).items():
        _declare(name, body, options)
    return {"namespace": cluster.namespace, "functions_group": access.functions_group(environment.name)}


def declare_service(
    spec: ServiceSpec, token: pulumi.Output[str], parent: pulumi.Resource, files: list[pulumi.Resource]
) -> None:
    assert spec.cluster is not None
    options = pulumi.ResourceOptions(parent=parent, provider=_provider(spec.cluster, parent))
    secret = _declare("token", inference_service.token_secret(spec, token), options)
    needs = [*files, secret]
    if claim := inference_service.cache_claim(spec):
        needs.append(_declare("cache", claim, options))
    after = pulumi.ResourceOptions(depends_on=needs)
    _declare("service", inference_service.manifest(spec), options.merge(after))


def _provider(cluster: Cluster, parent: pulumi.Resource) -> pulumi.ProviderResource:
    # This is the version that the functions' image holds, whichever SDK is installed.
    options = pulumi.ResourceOptions(parent=parent, version=KUBERNETES_VERSION)
    # The kubeconfig is empty, or the SDK would write this machine's KUBECONFIG into a state that others use.
    return pulumi_kubernetes.Provider("cluster", kubeconfig="", context=cluster.context, opts=options)


def _declare(name: str, body: dict[str, Any], options: pulumi.ResourceOptions) -> pulumi.Resource:
    if body["kind"] == "Secret":
        options = options.merge(pulumi.ResourceOptions(additional_secret_outputs=["data", "stringData"]))
    group = body["apiVersion"] if "/" in body["apiVersion"] else f"core/{body['apiVersion']}"
    return pulumi.CustomResource(f"kubernetes:{group}:{body['kind']}", name, body, options)


def _store_keys() -> pulumi.Output[dict[str, str]]:
    required = list(_KEYS.values())[:2]
    if not all(map(os.environ.get, required)):
        raise InvalidInput(
            f"Predictors have no way to read the store. Set {' and '.join(required)} to a read-only key, "
            "or give cluster.predictor_role_arn or the `aws` settings."
        )
    return pulumi.Output.secret({key: os.environ[name] for key, name in _KEYS.items() if os.environ.get(name)})
