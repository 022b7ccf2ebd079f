"""The Kubernetes objects of one submission, as plain data."""

import math
import re
from typing import Any

from infra.spec import ServiceSpec
from seatrial.serving.spec import MODULE, SPEC_VARIABLE, TOKEN_VARIABLE

API_VERSION = "serving.kserve.io/v1beta1"
CONTAINER = "kserve-container"
PORT = 8080
SERVICE_ACCOUNT = "seatrial-predictor"
STORE_SECRET = "seatrial-store"
ENVIRONMENT_LABEL = "seatrial.dev/environment"
POD_LABEL = "serving.kserve.io/inferenceservice"
GPU = "nvidia.com/gpu"

_GIB = 2**30
_PROBE_SECONDS = 5


def secret_name(service: str) -> str:
    return f"{service}-token"


def token_secret(spec: ServiceSpec, token: object) -> dict[str, Any]:
    metadata = _metadata(spec, secret_name(spec.name))
    return {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": {"token": token}}


def manifest(spec: ServiceSpec) -> dict[str, Any]:
    cluster = spec.cluster
    assert cluster is not None
    annotations: dict[str, str] = {"serving.kserve.io/deploymentMode": cluster.mode}
    predictor: dict[str, Any] = {
        "minReplicas": cluster.min_replicas,
        "maxReplicas": cluster.max_replicas,
        "timeout": min(600, math.ceil(spec.reply_seconds)),  # Knative allows no more
        "serviceAccountName": SERVICE_ACCOUNT,
        "automountServiceAccountToken": False,
        # Or each pod would learn the name of every other service, and one named `vllm` would set VLLM_PORT.
        "enableServiceLinks": False,
        "containers": [_container(spec, cluster.image)],
        "volumes": [{"name": "shm", "emptyDir": {"medium": "Memory"}}, {"name": "scratch", "emptyDir": {}}],
    }
    if cluster.mode == "Knative":
        annotations["serving.knative.dev/progress-deadline"] = f"{math.ceil(spec.ready_seconds)}s"
        # Scale-to-zero would otherwise kill a first pod that still waits for its GPU node.
        annotations["autoscaling.knative.dev/initial-scale"] = "1"
        predictor |= {"scaleMetric": "concurrency", "scaleTarget": spec.predictor.concurrency}
    else:
        # KServe's own autoscaler goes by CPU use, which says nothing of a GPU server's load.
        annotations["serving.kserve.io/autoscalerClass"] = "none"
        predictor["maxReplicas"] = cluster.min_replicas
        # Knative sets this itself, from the timeout. A rolling update would need a second set of GPUs.
        predictor["terminationGracePeriodSeconds"] = math.ceil(spec.reply_seconds) + 10
        predictor["deploymentStrategy"] = {"type": "Recreate"}
    if spec.node_selector:
        predictor["nodeSelector"] = spec.node_selector
    if spec.gpu:
        predictor["tolerations"] = [{"key": GPU, "operator": "Exists", "effect": "NoSchedule"}]
    return {
        "apiVersion": API_VERSION,
        "kind": "InferenceService",
        "metadata": _metadata(spec, spec.name) | {"annotations": annotations},
        "spec": {"predictor": predictor},
    }


def _container(spec: ServiceSpec, image: str) -> dict[str, Any]:
    def probe(path: str, failures: int) -> dict[str, Any]:
        check = {"path": path, "port": PORT}
        return {"httpGet": check, "periodSeconds": _PROBE_SECONDS, "timeoutSeconds": 4, "failureThreshold": failures}

    token = {"secretKeyRef": {"name": secret_name(spec.name), "key": "token"}}
    arguments = ["--host", "0.0.0.0", "--port", str(PORT), "--scratch", "/scratch"]
    return {
        "name": CONTAINER,
        "image": image,
        "command": ["python3", "-P", "-m", MODULE, *arguments],
        "ports": [{"containerPort": PORT, "protocol": "TCP"}],
        "env": [
            {"name": SPEC_VARIABLE, "value": spec.predictor.as_variable()},
            {"name": TOKEN_VARIABLE, "valueFrom": token},
        ],
        "envFrom": [{"secretRef": {"name": STORE_SECRET, "optional": True}}],  # absent where IRSA gives the access
        "resources": _resources(spec),
        "startupProbe": probe("/v2/health/ready", math.ceil(spec.ready_seconds / _PROBE_SECONDS)),
        "readinessProbe": probe("/v2/health/ready", 3),
        "livenessProbe": probe("/v2/health/live", 12),
        "volumeMounts": [{"name": "shm", "mountPath": "/dev/shm"}, {"name": "scratch", "mountPath": "/scratch"}],
        "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
        "terminationMessagePolicy": "FallbackToLogsOnError",
    }


def _resources(spec: ServiceSpec) -> dict[str, dict[str, str]]:
    """KServe's defaults, 1 CPU and 2 GiB, fit no model."""
    stored, reward = spec.stored_bytes / _GIB, spec.reward_bytes / _GIB
    if spec.gpu:
        # vLLM maps the weights straight to the GPU, so the host holds its workers and at most the reward model.
        cpus, memory = 1 + 2 * spec.gpu.count, 4 + 6 * spec.gpu.count + 2 * reward
    else:
        cpus, memory = 2, 2 + 5 * stored  # int8 weights are widened to fp32
    wanted = {"cpu": str(cpus), "memory": f"{math.ceil(memory)}Gi"} | ({GPU: str(spec.gpu.count)} if spec.gpu else {})
    return {"requests": wanted | {"ephemeral-storage": f"{math.ceil(stored) + 1}Gi"}, "limits": wanted}


def _metadata(spec: ServiceSpec, name: str) -> dict[str, Any]:
    assert spec.cluster is not None
    labels = {
        "app.kubernetes.io/part-of": "seatrial",
        ENVIRONMENT_LABEL: label_value(spec.environment),
        "seatrial.dev/submission": label_value(spec.submission_id),
        "seatrial.dev/developer": label_value(spec.developer),
    }
    return {"name": name, "namespace": spec.cluster.namespace, "labels": labels}


def label_value(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9_.-]", "-", text)[:63].strip("_.-")
