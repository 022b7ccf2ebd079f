"""The `kserve` target, as seen through the Kubernetes API."""

import time
from typing import Any

from infra.engine.state import Checkpoint
from infra.kserve import readiness
from infra.kserve.api import ClusterApi
from infra.kserve.inference_service import (
    API_VERSION,
    ENVIRONMENT_LABEL,
    POD_LABEL,
    SERVICE_ACCOUNT,
    label_value,
    secret_name,
)
from infra.spec import ServiceSpec
from infra.target import Sighting
from seatrial.config.environment import Environment
from seatrial.errors import Conflict, Unavailable
from seatrial.work.children import Supervisor

_TYPES = {"inferenceservices": f"kubernetes:{API_VERSION}:InferenceService", "secrets": "kubernetes:core/v1:Secret"}


class ClusterTarget:
    poll_seconds = 0.5

    def __init__(self, environment: Environment) -> None:
        self._api = ClusterApi(environment.settings.cluster)
        self._label = label_value(environment.name)
        self._removal_seconds = environment.settings.serving.reply_seconds + 180

    def running(self) -> set[str]:
        services = self._api.items("inferenceservices", f"{ENVIRONMENT_LABEL}={self._label}")
        if not services and self._get("serviceaccounts", SERVICE_ACCOUNT) is None:
            # Or the sweep would take every deployed model for gone.
            raise Conflict(
                "This cluster has no foundation of ours in cluster.namespace. "
                "Check cluster.context and the kubeconfig, or run `pulumi up` on the foundation."
            )
        return {service["metadata"]["name"] for service in services}

    def exists(self, service: str) -> bool:
        return self._is_ours(self._get("inferenceservices", service))

    def remove(self, service: str, supervisor: Supervisor) -> None:
        for resource, name in _objects(service):
            if self._is_ours(self._get(resource, name)):
                self._delete(resource, name, supervisor)

    def reconcile(self, service: str, checkpoint: Checkpoint, supervisor: Supervisor) -> bool:
        for resource, name in _objects(service):
            found = self._get(resource, name)
            if found and not self._is_ours(found):
                raise Conflict(
                    f"{name} exists in the cluster and is not this environment's. "
                    "Give each environment a cluster.namespace of its own."
                )
            # What a killed `up` made is not in the state, and newer providers refuse to adopt it.
            if found and (_TYPES[resource] not in checkpoint.types or "deletionTimestamp" in found["metadata"]):
                supervisor.log(f"Removing {name}, which an interrupted run left")
                self._delete(resource, name, supervisor)
        return not checkpoint.types.isdisjoint(_TYPES.values())

    def observe(self, spec: ServiceSpec) -> Sighting:
        selector = f"{POD_LABEL}={spec.name}"
        service, pods = self._get("inferenceservices", spec.name), self._api.items("pods", selector)
        return readiness.judge(spec, service, pods, [] if pods else self._api.items("deployments", selector))

    def _delete(self, resource: str, name: str, supervisor: Supervisor) -> None:
        # In the foreground, so that the GPU is free once the service is gone.
        policy = "Background" if resource == "secrets" else "Foreground"
        self._api.ask("DELETE", self._api.path(resource, name), {"propagationPolicy": policy})
        deadline = time.monotonic() + self._removal_seconds
        while self._get(resource, name):
            supervisor.check()
            if time.monotonic() > deadline:
                raise Unavailable(f"{name} is still being deleted. Check that KServe's controller and its node run.")
            time.sleep(self.poll_seconds)

    def _get(self, resource: str, name: str) -> dict[str, Any] | None:
        return self._api.ask("GET", self._api.path(resource, name))

    def _is_ours(self, found: dict[str, Any] | None) -> bool:
        return found is not None and found["metadata"].get("labels", {}).get(ENVIRONMENT_LABEL) == self._label


def _objects(service: str) -> list[tuple[str, str]]:
    return [("inferenceservices", service), ("secrets", secret_name(service))]
