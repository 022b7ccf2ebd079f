"""The states that the stand-in controller does not produce, written as KServe and the kubelet write them."""

from types import SimpleNamespace

import pytest

from infra import services
from infra.engine.operation import explain
from infra.kserve.readiness import judge
from infra.redaction import last_lines
from infra.target import ServiceState
from seatrial.config.environment import Environment
from seatrial.config.settings import Cluster, Settings
from seatrial.errors import SeatrialError, Unavailable
from seatrial.serving.spec import PLATFORM_FAULT
from tests.support.pulumi.service_specs import spec_for
from tests.support.tools import Recorder

READY = {
    "url": "https://x-v1.models.example.com",
    "conditions": [{"type": "Ready", "status": "True"}],
    "modelStatus": {"transitionStatus": "UpToDate"},
}
CRASH = {"terminated": {"reason": "Error", "exitCode": 1, "message": "The store does not answer."}}
RUNNING = {"state": {"running": {}}}
EVICTED = {"metadata": {}, "status": {"phase": "Failed", "reason": "Evicted", "message": "Low on disk. Threshold: 1."}}
OVER_QUOTA = {"status": {"conditions": [{"type": "ReplicaFailure", "message": "forbidden: exceeded quota: gpus"}]}}


@pytest.fixture
def look(tmp_path):
    def look(status=None, container=None, gateway_url=None, deployments=(), others=()):
        settings = Settings(target="kserve", cluster=Cluster(image="predictor:1", gateway_url=gateway_url))
        spec = spec_for(Environment(name="staging", settings=settings, folder=tmp_path, overrides={}))
        statuses = [{"name": "queue-proxy", "ready": True}, {"name": "kserve-container", **(container or {})}]
        pods = [{"metadata": {}, "status": {"containerStatuses": statuses}}] if container else []
        return judge(spec, {"metadata": {}, "status": status or {}}, [*others, *pods], deployments)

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
    state = look({"modelStatus": {"transitionStatus": "BlockedByFailedLoad"}}, deployments=[OVER_QUOTA])
    assert "cluster.gpu_quota" in state.waiting_for


@pytest.mark.parametrize("first_replica", [RUNNING, {"ready": True}])
def test_a_quota_that_admits_one_replica_of_two_is_the_cause(look, first_replica):
    state = look(container=first_replica, deployments=[OVER_QUOTA])
    assert state.waiting_for == "room in the namespace's quota (cluster.gpu_quota), which admits only 1 of its replicas"


@pytest.mark.parametrize(
    ("reason", "message", "awaited"),
    [
        ("NotAllowedByListeners", "Predictor No listener admits it.", "(NotAllowedByListeners: Predictor No listener"),
        ("ParentStatusNotAvailable", "Predictor HttpRouteNotReady", "kserveIngressGateway"),
    ],
)
def test_a_route_that_the_gateway_does_not_accept_is_the_cause(look, reason, message, awaited):
    ingress = {"type": "IngressReady", "status": "False", "reason": reason, "message": message}
    status = {"conditions": [{"type": "PredictorReady", "status": "True"}, ingress]}
    assert awaited in look(status, {"ready": True}).waiting_for


def test_an_evicted_pod_does_not_mask_its_replacement(look):
    assert look(container=RUNNING, others=[EVICTED]).waiting_for == "the model to load"
    assert look(container={"ready": True}, others=[EVICTED]).waiting_for == "KServe to route to it"
    assert look(others=[EVICTED]).waiting_for == "a new pod, since the last one ended (Evicted: Low on disk)"
    assert "Evicted: Low on disk" in look(container=RUNNING, others=[EVICTED, EVICTED]).waiting_for


def test_a_predictor_that_ended_because_the_store_was_away_is_in_no_crash_loop(look):
    away = {"terminated": {"exitCode": 1, "message": f"{PLATFORM_FAULT} The store answered 503."}}
    with pytest.raises(Unavailable, match="The store answered 503"):
        look(container={"state": {"waiting": {"reason": "CrashLoopBackOff"}}, "lastState": away, "restartCount": 5})
    assert look(container=RUNNING | {"lastState": away, "restartCount": 6}).waiting_for == "the model to load"


def test_a_service_without_a_status_waits_for_the_controller(look):
    assert "KServe's controller" in look().waiting_for


def test_a_webhook_that_does_not_answer_is_a_fault_of_the_platform():
    said = 'error: Internal error occurred: failed calling webhook "inferenceservice": no endpoints available'
    assert explain(said).transient


def test_the_deployments_progress_deadline_does_not_fail_a_model_that_still_loads(look):
    late = {"status": "False", "reason": "ProgressDeadlineExceeded", "message": "timed out progressing"}
    status = {"conditions": [late | {"type": kind} for kind in ("PredictorReady", "IngressReady", "Ready")]}
    state = look(status, RUNNING, deployments=[{"status": {"conditions": [late | {"type": "Progressing"}]}}])
    assert (state.waiting_for, state.loading) == ("the model to load", True)


def test_the_load_gets_its_whole_time_however_long_the_node_took(tmp_path, monkeypatch):
    clock = SimpleNamespace(now=0, monotonic=lambda: clock.now, sleep=lambda _: setattr(clock, "now", clock.now + 10))
    monkeypatch.setattr(services, "time", clock)
    environment = Environment(name="local", settings=Settings(), folder=tmp_path, overrides={})
    waiting = services.Services(environment)
    waiting.observe = lambda _: ServiceState(waiting_for="it", loading=clock.now >= 500)
    with pytest.raises(SeatrialError, match="not ready"):
        waiting.wait_ready(spec_for(environment).replace(ready_seconds=600), Recorder())
    assert clock.now == 1110


def test_under_knative_the_newest_revision_must_be_the_ready_one(look):
    revisions = {"latestCreatedRevision": "x-00002", "latestReadyRevision": "x-00001"}
    assert look(READY | {"components": {"predictor": revisions}}).url is None
    assert look(READY).url == READY["url"]


def test_a_gateway_is_reached_by_the_services_host_name(look):
    state = look(READY | {"url": "http://x-v1.example.com"}, gateway_url="https://gateway.example.com/")
    assert (state.url, state.host) == ("https://gateway.example.com", "x-v1.example.com")
    state = look(READY | {"url": "http://example.com/serving/x-v1"}, gateway_url="https://gateway.example.com")
    assert (state.url, state.host) == ("https://gateway.example.com/serving/x-v1", "example.com")


def test_last_lines_hold_no_traceback_account_or_address():
    output = (
        'Traceback (most recent call last):\n  File "/app/a.py", line 1, in f\n    go()\n'
        "Denied: arn:aws:sts::123456789012:role/r of 123456789012 at http://minio:9000/a via 10.0.0.1:53\n"
    )
    assert last_lines(output) == "Denied: <role> of <account> at <address> via <address>"
