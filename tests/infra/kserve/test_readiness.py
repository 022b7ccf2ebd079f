"""The states that the stand-in controller does not produce, written as KServe and the kubelet write them."""

import pytest

from infra.kserve.readiness import judge
from infra.redaction import last_lines
from seatrial.config.environment import Environment
from seatrial.config.settings import Cluster, Settings
from seatrial.errors import SeatrialError
from tests.support.pulumi.service_specs import spec_for

READY = {
    "url": "https://x-v1.models.example.com",
    "conditions": [{"type": "Ready", "status": "True"}],
    "modelStatus": {"transitionStatus": "UpToDate"},
}
CRASH = {"terminated": {"reason": "Error", "exitCode": 1, "message": "The store does not answer."}}


@pytest.fixture
def look(tmp_path):
    def look(status=None, container=None, gateway_url=None, deployments=()):
        settings = Settings(target="kserve", cluster=Cluster(image="predictor:1", gateway_url=gateway_url))
        spec = spec_for(Environment(name="staging", settings=settings, folder=tmp_path, overrides={}))
        statuses = [{"name": "queue-proxy", "ready": True}, {"name": "kserve-container", **(container or {})}]
        pods = [{"metadata": {}, "status": {"containerStatuses": statuses}}] if container else []
        return judge(spec, {"metadata": {}, "status": status or {}}, pods, deployments)

    return look


@pytest.mark.parametrize(
    ("container", "awaited"),
    [
        ({"state": {"waiting": {"reason": "ContainerCreating"}}}, "the image to be pulled"),
        ({"state": {"waiting": {"reason": "ErrImagePull", "message": "i/o timeout"}}}, "tried again"),
        ({"state": {"running": {}}}, "the model to load"),
        ({"state": CRASH}, "after a crash"),
        ({"state": {"running": {}}, "lastState": CRASH, "restartCount": 1}, "after a crash"),
        ({"ready": True}, "KServe to route"),
    ],
)
def test_what_can_heal_is_waited_for(look, container, awaited):
    state = look(container=container)
    assert awaited in state.waiting_for
    assert state.url is None


@pytest.mark.parametrize(
    ("status", "container", "cause"),
    [
        ({"modelStatus": {"transitionStatus": "InvalidSpec", "lastFailureInfo": {"message": "no"}}}, None, "refused"),
        ({"modelStatus": {"transitionStatus": "BlockedByFailedLoad"}}, None, "failed to load"),
        (READY, {"state": CRASH, "restartCount": 1}, "crash loop.*The store does not answer"),
        (None, {"state": {"terminated": {"message": "CUDA out of memory"}}}, "ran out of memory"),
        (READY | {"url": "http://x-v1.example.com"}, None, "plain HTTP.*gateway_url"),
    ],
)
def test_what_cannot_heal_fails_at_once(look, status, container, cause):
    with pytest.raises(SeatrialError, match=cause):
        look(status, container)


def test_a_full_quota_is_waited_for_although_knative_calls_it_a_failed_load(look):
    refused = {"status": {"conditions": [{"type": "ReplicaFailure", "message": "forbidden: exceeded quota: gpus"}]}}
    state = look({"modelStatus": {"transitionStatus": "BlockedByFailedLoad"}}, deployments=[refused])
    assert "cluster.gpu_quota" in state.waiting_for


def test_under_knative_the_newest_revision_must_be_the_ready_one(look):
    revisions = {"latestCreatedRevision": "x-00002", "latestReadyRevision": "x-00001"}
    assert look(READY | {"components": {"predictor": revisions}}).url is None
    assert look(READY).url == READY["url"]


def test_a_gateway_is_reached_by_the_services_host_name(look):
    state = look(READY | {"url": "http://x-v1.example.com"}, gateway_url="https://gateway.example.com/")
    assert (state.url, state.host) == ("https://gateway.example.com", "x-v1.example.com")


def test_last_lines_hold_no_traceback_account_or_address():
    output = (
        'Traceback (most recent call last):\n  File "/app/a.py", line 1, in f\n    go()\n'
        "Denied: arn:aws:sts::123456789012:role/r of 123456789012 at http://minio:9000/a via 10.0.0.1:53\n"
    )
    assert last_lines(output) == "Denied: <role> of <account> at <address> via <address>"
