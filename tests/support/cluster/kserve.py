"""Stands in for KServe's controller: a Deployment for each InferenceService, and its status as KServe writes it."""

from tests.support.cluster.control_plane import CORE, DEPLOYMENTS, NAMESPACE, SERVICES

POD_LABEL = "serving.kserve.io/inferenceservice"
_NOT_OF_THE_POD = ("minReplicas", "maxReplicas", "timeout", "scaleMetric", "scaleTarget", "deploymentStrategy")


def host_of(name):
    return f"{name}-{NAMESPACE}.example.com"


def reconcile(cluster):
    deployments = {found["metadata"]["name"]: found for found in cluster.items(DEPLOYMENTS)}
    for service in cluster.items(SERVICES):
        name = service["metadata"]["name"]
        if "deletionTimestamp" in service["metadata"]:
            continue
        wanted, found = deployment_for(service), deployments.get(f"{name}-predictor")
        if found is None:
            cluster.create(DEPLOYMENTS, wanted).raise_for_status()
        elif found["metadata"]["labels"] != wanted["metadata"]["labels"]:
            cluster.api.put(f"{DEPLOYMENTS}/{name}-predictor", json=wanted)
        status = _status(service, cluster.items(f"{CORE}/pods", f"{POD_LABEL}={name}"))
        if status != service.get("status"):
            cluster.api.put(f"{SERVICES}/{name}/status", json=service | {"status": status})


def deployment_for(service):
    metadata, predictor = service["metadata"], service["spec"]["predictor"]
    selector = {POD_LABEL: metadata["name"]}
    owner = {key: service[key] for key in ("apiVersion", "kind")} | {key: metadata[key] for key in ("name", "uid")}
    return {
        "metadata": {
            "name": f"{metadata['name']}-predictor",
            "labels": selector | {"generation": str(metadata["generation"])},
            "ownerReferences": [owner | {"controller": True, "blockOwnerDeletion": True}],
        },
        "spec": {
            "replicas": max(1, predictor["minReplicas"]),
            "strategy": predictor.get("deploymentStrategy", {}),
            "selector": {"matchLabels": selector},
            "template": {
                "metadata": {"labels": metadata["labels"] | selector},
                "spec": {key: value for key, value in predictor.items() if key not in _NOT_OF_THE_POD},
            },
        },
    }


def _status(service, pods):
    name = service["metadata"]["name"]
    containers = [container for pod in pods for container in pod["status"].get("containerStatuses", ())]
    ready = any(container["ready"] for container in containers)
    crash = next(filter(None, (container["lastState"].get("terminated") for container in containers)), None)
    # A bad image and an unschedulable pod alike stay `Pending`.
    model = {"transitionStatus": "InProgress", "states": {"activeModelState": "", "targetModelState": "Pending"}}
    if ready:
        model = {"transitionStatus": "UpToDate", "states": {"activeModelState": "Loaded", "targetModelState": "Loaded"}}
    elif crash:
        failure = {"reason": "ModelLoadFailed", "message": crash.get("message", ""), "exitCode": crash["exitCode"]}
        model |= {"transitionStatus": "BlockedByFailedLoad", "lastFailureInfo": failure}
    status = {
        "conditions": [{"type": kind, "status": str(ready)} for kind in ("PredictorReady", "IngressReady", "Ready")],
        "modelStatus": model,
        "observedGeneration": 7,  # KServe copies it from a child, so it says nothing of this object
    }
    return status | ({"url": f"http://{host_of(name)}"} if ready else {})
