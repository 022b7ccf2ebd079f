"""The foundation's Kubernetes objects, as plain data: the namespace, and who may do what in it."""

from typing import Any

from infra.kserve.inference_service import GPU, POD_LABEL, SERVICE_ACCOUNT, STORE_SECRET
from seatrial.config.settings import Cluster

# Pulumi applies by patch, and awaits a deletion by list and watch.
_OWNED = ("create", "delete", "get", "list", "patch", "watch")
PERMISSIONS = {
    ("serving.kserve.io", "inferenceservices"): _OWNED,
    ("", "secrets"): _OWNED,
    ("", "pods"): ("list",),
    ("", "serviceaccounts"): ("get",),
    ("apps", "deployments"): ("list", "patch"),
}
# The cluster's own ranges, and the metadata address that hands out the node's credentials.
_INSIDE = ["10.0.0.0/8", "100.64.0.0/10", "169.254.0.0/16", "172.16.0.0/12", "192.168.0.0/16"]
_RBAC = "rbac.authorization.k8s.io"


def functions_group(environment: str) -> str:
    return f"seatrial:{environment}:functions"


def namespace(cluster: Cluster) -> dict[str, Any]:
    labels = {"pod-security.kubernetes.io/enforce": "baseline"}
    return {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": cluster.namespace, "labels": labels}}


def namespace_contents(
    environment: str, cluster: Cluster, role_arn: object, store_variables: object
) -> dict[str, dict[str, Any]]:
    def named(api_version: str, kind: str, name: str, /, **fields: object) -> dict[str, Any]:
        metadata = {"name": name, "namespace": cluster.namespace}
        return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}

    rules = [
        {"apiGroups": [group], "resources": [resource], "verbs": list(verbs)}
        for (group, resource), verbs in PERMISSIONS.items()
    ]
    role = "seatrial-functions"
    objects = {
        "quota": named("v1", "ResourceQuota", "seatrial", spec={"hard": {f"requests.{GPU}": str(cluster.gpu_quota)}}),
        "predictor": named("v1", "ServiceAccount", SERVICE_ACCOUNT, automountServiceAccountToken=False),
        "network": named("networking.k8s.io/v1", "NetworkPolicy", "seatrial-predictors", spec=_isolation(cluster)),
        "role": named(f"{_RBAC}/v1", "Role", role, rules=rules),
        "binding": named(
            f"{_RBAC}/v1",
            "RoleBinding",
            role,
            roleRef={"apiGroup": _RBAC, "kind": "Role", "name": role},
            subjects=[{"apiGroup": _RBAC, "kind": "Group", "name": functions_group(environment)}],
        ),
    }
    if role_arn is not None:
        objects["predictor"]["metadata"]["annotations"] = {"eks.amazonaws.com/role-arn": role_arn}
    if store_variables is not None:
        objects["store"] = named("v1", "Secret", STORE_SECRET, stringData=store_variables)
    return objects


def _isolation(cluster: Cluster) -> dict[str, Any]:
    """A predictor hears from the gateway, and reaches DNS and the store: no other pod, and no other predictor."""

    def namespaces(*names: str) -> dict[str, Any]:
        rule = {"key": "kubernetes.io/metadata.name", "operator": "In", "values": list(names)}
        return {"namespaceSelector": {"matchExpressions": [rule]}}

    dns = [{"port": 53, "protocol": protocol} for protocol in ("UDP", "TCP")]
    egress: list[dict[str, Any]] = [
        {"to": [namespaces("kube-system")], "ports": dns},
        {"to": [{"ipBlock": {"cidr": "0.0.0.0/0", "except": _INSIDE}}], "ports": [{"port": 443, "protocol": "TCP"}]},
    ]
    if cluster.store_cidrs:
        egress.append({"to": [{"ipBlock": {"cidr": cidr}} for cidr in cluster.store_cidrs]})
    return {
        "podSelector": {"matchExpressions": [{"key": POD_LABEL, "operator": "Exists"}]},
        "policyTypes": ["Ingress", "Egress"],
        "ingress": [{"from": [namespaces(*cluster.ingress_namespaces)]}],
        "egress": egress,
    }
