from types import SimpleNamespace

import pytest

from infra.kserve.ingress_checks import judge_ingress
from seatrial.config.settings import Cluster
from seatrial.errors import SeatrialError

OBJECTS = {
    "gateways/open": {"spec": {"listeners": [{"allowedRoutes": {"namespaces": {"from": "All"}}}]}},
    "gateways/closed": {"spec": {"listeners": [{}]}},
    "ingressclasses/nginx": {"spec": {}},
}
API = SimpleNamespace(request=lambda _, path: OBJECTS.get("/".join(path.split("/")[-2:])))
CLUSTER = Cluster(gateway_url="https://models.example.com")


def through(gateway):
    return {"enableGatewayApi": True, "kserveIngressGateway": f"kserve/{gateway}"}


@pytest.mark.parametrize(("ingress", "seen"), [(through("open"), "open"), ({"ingressClassName": "nginx"}, "nginx")])
def test_a_gateway_or_an_ingress_class_that_exists_passes(ingress, seen):
    assert seen in judge_ingress(CLUSTER, ingress, API)


@pytest.mark.parametrize(
    ("cluster", "ingress", "cause"),
    [
        (CLUSTER, {"enableGatewayApi": False, "ingressClassName": "istio"}, "istio does not exist"),
        (CLUSTER, through("absent"), "no such Gateway"),
        (CLUSTER, through("closed"), "admits routes from seatrial"),
        (CLUSTER, through("open") | {"disableIngressCreation": True}, "makes no routes"),
        (Cluster(), through("open") | {"urlScheme": "http"}, "urlScheme"),
    ],
)
def test_settings_under_which_no_request_would_arrive_are_named(cluster, ingress, cause):
    with pytest.raises(SeatrialError, match=cause):
        judge_ingress(cluster, ingress, API)
