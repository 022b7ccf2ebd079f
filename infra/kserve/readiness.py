"""Reads from an InferenceService and its pods what it waits for, or why it never will be ready.

KServe itself reports a bad image and a missing GPU alike, as `Pending`.
"""

import re
from typing import Any
from urllib.parse import urlsplit

from infra.kserve.inference_service import CONTAINER, GPU
from infra.redaction import last_lines, redact
from infra.spec import ServiceSpec
from infra.target import ServiceState
from seatrial.errors import SeatrialError

Object = dict[str, Any]

# One crash may be a transient fault of the store.
CRASHES_ALLOWED = 1
_NO_SUCH_IMAGE = re.compile(r"not found|manifest unknown|denied|unauthorized|forbidden|does not exist", re.IGNORECASE)
_SMALLER = "Choose a smaller model or scheme, or lower max_input_tokens or best_of."


def judge(spec: ServiceSpec, service: Object | None, pods: list[Object], deployments: list[Object]) -> ServiceState:
    if service is None or "deletionTimestamp" in service["metadata"]:
        raise SeatrialError(f"{spec.name} was deleted from the cluster by someone else. Redeploy or resubmit it.")
    status = service.get("status", {})
    model = status.get("modelStatus", {})
    cause = last_lines(model.get("lastFailureInfo", {}).get("message", ""))
    if model.get("transitionStatus") == "InvalidSpec":
        raise SeatrialError(f"KServe refused {spec.name}: {cause}. Check the `cluster` settings.")
    waits = [_pod_waits_for(spec, pod) for pod in pods if "deletionTimestamp" not in pod["metadata"]]
    if _is_ready(status):
        return _route(spec, status["url"])
    if waits:
        return ServiceState(waiting_for=next(filter(None, waits), "KServe to route to it"))
    for deployment in deployments:
        if refusal := _condition(deployment.get("status", {}), "ReplicaFailure").get("message"):
            if "exceeded quota" in refusal:
                return ServiceState(waiting_for="room in the namespace's quota (cluster.gpu_quota)")
            # The pod's name differs with each try, and would make each a new line.
            refusal = redact(refusal.rpartition("forbidden: ")[2])
            return ServiceState(waiting_for=f"the cluster to admit its pod ({refusal})")
    if model.get("transitionStatus") == "BlockedByFailedLoad":  # last, as under Knative a refused pod reads so too
        raise SeatrialError(f"{spec.name} failed to load. Its last lines: {cause or 'none'}")
    return ServiceState(waiting_for="KServe to make its pod")


def _is_ready(status: Object) -> bool:
    revisions = status.get("components", {}).get("predictor", {})
    return (
        _condition(status, "Ready").get("status") == "True"
        and status.get("modelStatus", {}).get("transitionStatus") == "UpToDate"
        and revisions.get("latestCreatedRevision") == revisions.get("latestReadyRevision")
        and "url" in status
    )


def _route(spec: ServiceSpec, url: str) -> ServiceState:
    waiting_for = "a request to reach it through the gateway (cluster.gateway_url, gateway_ca, ingress_namespaces)"
    if spec.cluster and spec.cluster.gateway_url:
        return ServiceState(
            waiting_for=waiting_for, url=spec.cluster.gateway_url.rstrip("/"), host=urlsplit(url).netloc
        )
    if not url.startswith("https://"):
        raise SeatrialError(
            f"KServe offers {spec.name} over plain HTTP only, which would expose its token. "
            "Set cluster.gateway_url to the gateway's https address, or KServe's urlScheme to https."
        )
    return ServiceState(waiting_for=waiting_for, url=url.rstrip("/"))


def _pod_waits_for(spec: ServiceSpec, pod: Object) -> str | None:
    status = pod.get("status", {})
    scheduled = _condition(status, "PodScheduled")
    if scheduled.get("status") == "False":
        said = scheduled.get("message", "")
        if spec.gpu and f"Insufficient {GPU}" in said:
            return f"a free GPU ({spec.gpu.count} x {spec.gpu.name})"
        reasons = re.findall(r"Insufficient [\w-]+|untolerated taint|node affinity/selector|no nodes available", said)
        return f"a node that can take it ({', '.join(sorted(set(reasons))) or 'none fits'})"
    if status.get("phase") == "Failed":
        return f"a new pod, since the last one ended ({status.get('reason', 'no reason given')})"
    container = next((found for found in status.get("containerStatuses", ()) if found["name"] == CONTAINER), None)
    if container is None:
        return "its pod to start"
    return None if container.get("ready") else _container_waits_for(spec.name, container)


def _container_waits_for(name: str, container: Object) -> str:
    state = container.get("state", {})
    reason, said = (state.get("waiting", {}).get(key, "") for key in ("reason", "message"))
    pulling = reason in ("ErrImagePull", "ImagePullBackOff")
    if reason in ("InvalidImageName", "ErrImageNeverPull") or (pulling and _NO_SUCH_IMAGE.search(said)):
        raise SeatrialError(
            f"The predictor's image cannot be pulled ({reason}): it does not exist, or the nodes may not read it. "
            "Correct cluster.image."
        )
    if pulling:
        return "the image, whose pull failed and is being tried again"
    if reason == "CreateContainerConfigError" and "not found" in said:
        raise SeatrialError(f"The container of {name} cannot be made: {redact(said)}. Redeploy or resubmit it.")
    ended = state.get("terminated") or container.get("lastState", {}).get("terminated")
    if not ended:
        return "the model to load" if "running" in state else "the image to be pulled"
    lines = last_lines(ended.get("message", ""))
    words = f" Its last lines: {lines}" if lines else ""
    if ended.get("reason") == "OOMKilled" or "out of memory" in lines.lower():
        raise SeatrialError(f"{name} ran out of memory while it loaded. {_SMALLER}{words}")
    crashes = container.get("restartCount", 0) + ("running" not in state)
    if crashes > CRASHES_ALLOWED:
        raise SeatrialError(f"{name} is in a crash loop, last with exit status {ended.get('exitCode')}.{words}")
    return "the model to load again, after a crash"


def _condition(status: Object, kind: str) -> Object:
    return next((condition for condition in status.get("conditions", ()) if condition["type"] == kind), {})
