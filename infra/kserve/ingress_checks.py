"""What `seatrial doctor` asks of the way from the gateway to a predictor."""

import json
import ssl
from typing import Any

import httpx

from infra.checks import NotChecked
from infra.kserve.api import ClusterApi
from seatrial.config.settings import Cluster
from seatrial.errors import Forbidden, SeatrialError


def gateway_answers(cluster: Cluster) -> str:
    """Any answer will do, since no route has this host name."""
    if cluster.gateway_url is None:
        raise NotChecked("without cluster.gateway_url, each service has an address of its own.")
    try:
        httpx.get(cluster.gateway_url, verify=ssl.create_default_context(cadata=cluster.gateway_ca), timeout=10)
    except httpx.TransportError as error:
        raise SeatrialError(f"{cluster.gateway_url} cannot be reached: {error}") from None
    return f"{cluster.gateway_url} answers, with a trusted certificate"


def ingress_settings(cluster: Cluster, api: ClusterApi) -> str:
    try:
        found = api.request("GET", "/api/v1/configmaps", field_selector="metadata.name=inferenceservice-config")
        if not (found and found["items"]):
            raise NotChecked("the cluster has no ConfigMap inferenceservice-config.")
        return judge_ingress(cluster, json.loads(found["items"][0].get("data", {}).get("ingress", "{}")), api)
    except Forbidden:
        raise NotChecked("this login may not read KServe's settings. An administrator's can.") from None
    except ValueError:
        raise SeatrialError("`ingress` in KServe's settings is not JSON.") from None


def judge_ingress(cluster: Cluster, ingress: dict[str, Any], api: ClusterApi) -> str:
    if cluster.gateway_url is None and ingress.get("urlScheme") != "https":
        raise SeatrialError("KServe's urlScheme is not https, and cluster.gateway_url is not set.")
    if cluster.mode == "Knative":
        return "Knative routes to the predictors"
    if ingress.get("disableIngressCreation") or ingress.get("ingressDomain") == "svc.cluster.local":
        raise SeatrialError("KServe makes no routes, because of its disableIngressCreation or ingressDomain.")
    if ingress.get("enableGatewayApi"):
        return _gateway_admits(cluster, ingress.get("kserveIngressGateway", ""), api)
    name = ingress.get("ingressClassName")
    if name and api.request("GET", f"/apis/networking.k8s.io/v1/ingressclasses/{name}") is None:
        raise SeatrialError(f"KServe's enableGatewayApi is off, and its ingressClassName {name} does not exist.")
    return f"KServe makes Ingresses of the class {name or 'that is the default'}"


def _gateway_admits(cluster: Cluster, gateway: str, api: ClusterApi) -> str:
    namespace, _, name = gateway.partition("/")
    found = api.request("GET", f"/apis/gateway.networking.k8s.io/v1/namespaces/{namespace}/gateways/{name}")
    if not name or found is None:
        raise SeatrialError(f"KServe's kserveIngressGateway is {gateway or 'empty'}, and there is no such Gateway.")
    listeners = found["spec"]["listeners"]
    admitted = {each.get("allowedRoutes", {}).get("namespaces", {}).get("from", "Same") for each in listeners}
    if admitted == {"Same"} and namespace != cluster.namespace:
        raise SeatrialError(f"No listener of the Gateway {gateway} admits routes from {cluster.namespace}.")
    return f"KServe attaches its routes to the Gateway {gateway}"
