"""What `seatrial doctor` asks of a cluster. Each check returns what it saw, or raises with what is wrong."""

from typing import Any

from infra.checks import Check, run_check
from infra.kserve.access import permissions
from infra.kserve.api import ClusterApi
from infra.kserve.inference_service import API_VERSION, GPU
from seatrial.config.settings import GpuOffer, Settings
from seatrial.errors import Forbidden, SeatrialError

_NEEDS_ADMIN = "Not checked: this login may not read {}. Run doctor once as the cluster's administrator."


def check_cluster(settings: Settings, api: ClusterApi, environment: str) -> list[Check]:
    cluster = _ClusterChecks(settings, api)
    reached = run_check("cluster", cluster.version, "Check the kubeconfig and cluster.context.")
    if not reached.ok:
        return [reached]
    grant = f"Run `pulumi up -s {environment}`, and use a login in its `functions_group` output."
    add_nodes = "Add GPU nodes with NVIDIA's device plugin, or mend each node_selector."
    checks = [
        reached,
        run_check("crd", cluster.definition, "Install KServe 0.20 or newer."),
        run_check("permissions", cluster.permissions, grant),
        run_check("gpu nodes", cluster.gpu_nodes, add_nodes),
    ]
    if settings.cluster.mode == "Knative":
        fix = "Set each to `enabled` in the ConfigMap config-features of the namespace knative-serving."
        checks.append(run_check("knative", cluster.knative_features, fix))
    return checks


def require_knative(api: ClusterApi) -> None:
    if api.request("GET", "/apis/serving.knative.dev/v1") is None:
        raise SeatrialError(
            "cluster.mode is Knative, and Knative Serving is not installed. Install it, or set the mode to Standard."
        )


class _ClusterChecks:
    def __init__(self, settings: Settings, api: ClusterApi) -> None:
        self._settings, self._api = settings, api

    def version(self) -> str:
        return f"Kubernetes {self._get('/version').get('gitVersion')}"

    def definition(self) -> str:
        resources = self._get(f"/apis/{API_VERSION}").get("resources", ())
        if not any(resource["name"] == "inferenceservices" for resource in resources):
            raise SeatrialError(f"The cluster has no InferenceService in {API_VERSION}.")
        return f"InferenceService is served in {API_VERSION}"

    def permissions(self) -> str:
        namespace = self._settings.cluster.namespace
        lacking = [
            f"{verb} {resource}"
            for (group, resource), verbs in permissions(self._settings.cluster).items()
            for verb in verbs
            if not self._may({"namespace": namespace, "group": group, "resource": resource, "verb": verb})
        ]
        if lacking:
            raise SeatrialError(f"In the namespace {namespace} this login may not: {', '.join(lacking)}.")
        return f"enough to deploy and tear down in the namespace {namespace}"

    def gpu_nodes(self) -> str:
        if not self._settings.gpus:
            return "`gpus` is empty, so predictors run on CPUs"
        try:
            nodes = self._get("/api/v1/nodes")["items"]
        except Forbidden:
            return _NEEDS_ADMIN.format("nodes")
        counts = {offer.name: sum(_gpus(node, offer) for node in nodes) for offer in self._settings.gpus}
        if not any(counts.values()):
            raise SeatrialError(
                f"No node offers {' or '.join(counts)}. That is fine only if an autoscaler adds such nodes on demand."
            )
        return ", ".join(f"{count} x {name}" for name, count in counts.items())

    def knative_features(self) -> str:
        """Knative refuses these parts of a pod unless it is told otherwise."""
        gpus = self._settings.gpus
        needed = ["kubernetes.podspec-tolerations"] if gpus else []
        needed += ["kubernetes.podspec-nodeselector"] if any(offer.node_selector for offer in gpus) else []
        try:
            features = self._get("/api/v1/namespaces/knative-serving/configmaps/config-features")
        except Forbidden:
            return _NEEDS_ADMIN.format(f"Knative's features, of which we need {', '.join(needed) or 'none'}")
        if not features:
            raise SeatrialError("Knative Serving is not installed. Install it, or set cluster.mode to Standard.")
        if off := [name for name in needed if features.get("data", {}).get(name, "").lower() != "enabled"]:
            raise SeatrialError(f"Knative has these turned off: {', '.join(off)}.")
        return "it allows all that our pods need"

    def _get(self, path: str) -> dict[str, Any]:
        return self._api.request("GET", path) or {}

    def _may(self, action: dict[str, str]) -> bool:
        path = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
        review = self._api.request("POST", path, {"spec": {"resourceAttributes": action}})
        return bool(review and review["status"]["allowed"])


def _gpus(node: dict[str, Any], offer: GpuOffer) -> int:
    if offer.node_selector.items() <= node["metadata"].get("labels", {}).items():
        return int(node["status"].get("allocatable", {}).get(GPU, 0))
    return 0
