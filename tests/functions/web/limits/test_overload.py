import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from functions.submissions import submit
from functions.web.limits import bursts, lanes, pacing
from functions.web.limits.lanes import Lane
from seatrial.errors import Busy, Unavailable
from seatrial.submission.lifecycle import Status
from tests.support.predictors import answering, said
from tests.support.records import add_record
from tests.support.tools import until

TALK = {"chat_history": [{"sender": "user", "message": "hi"}]}


def test_held_chats_take_only_their_share_and_control_never_waits_for_them(serve):
    server, release, arrived = serve(limits={"open_replies": 100}), threading.Event(), []
    hog, honest = server.client("hog"), server.client("dev")

    def hang(*_):
        arrived.append(1)
        release.wait()
        return said("At last")

    with answering(hang) as slow, answering(lambda *_: said("Hello")) as quick, ThreadPoolExecutor(50) as pool:
        try:
            path = f"/models/{server.model(slow.url, 'hog')}/chat"
            held = []
            for count in range(1, 51):  # more than the 40 threads that a server has by default
                held.append(pool.submit(hog.post, path, json=TALK))
                until(lambda count=count: len(arrived) == count)
            refusal = hog.post(path, json=TALK)
            assert (refusal.status_code, refusal.headers["retry-after"]) == (429, "2")
            assert hog.get("/models/").status_code == 200
            assert honest.post(f"/models/{server.model(quick.url)}/chat", json=TALK).status_code == 200
            failed = add_record(server.platform.registry, status=Status.FAILED).id
            assert honest.post(f"/models/{failed}/teardown").status_code == 200
            assert server.client().get("/console/sign-in").status_code == 200
        finally:
            release.set()
        assert {answer.result().status_code for answer in held} == {200}
        assert hog.post(path, json=TALK).status_code == 200


def test_preflights_that_hang_are_bounded_and_leave_room_for_another_developer(serve, monkeypatch):
    monkeypatch.setattr(lanes, "QUEUED_PREFLIGHTS", 1)
    server, release, running = serve(), threading.Event(), []

    def hang(submission, *_, **__):
        running.append(submission.model_repo)
        release.wait()
        raise Unavailable("The Hub does not answer.")

    monkeypatch.setattr(submit, "preflight_in_child", hang)
    hog, honest = server.client("hog"), server.client("dev")
    with ThreadPoolExecutor(5) as pool:
        try:
            asked = [pool.submit(hog.post, "/models/plan", json={"model_repo": "hog/model"}) for _ in range(4)]
            refusal = until(lambda: next((one.result() for one in asked if one.done()), None))
            assert (refusal.status_code, "retry-after" in refusal.headers) == (429, True)
            pool.submit(honest.post, "/models/submit", json={"model_repo": "dev/model"})
            until(lambda: len(running) == 3)
            assert sorted(running) == ["dev/model", "hog/model", "hog/model"]
            assert hog.get("/models/").status_code == 200
        finally:
            release.set()
    assert running.count("hog/model") == 3  # the one that waited had its turn


def test_each_further_caller_gets_half_of_what_is_left_and_a_full_lane_answers_503():
    async def fill():
        lane, shares, slots = Lane("replies", 8, per_caller=8), [], []
        for caller in "abcde":
            try:
                while True:
                    slots.append(lane.slot(caller))
                    await slots[-1].__aenter__()
            except Unavailable as refusal:
                slots.pop()
                shares.append((lane.running, isinstance(refusal, Busy)))
        for slot in slots:
            await slot.__aexit__(None, None, None)
        return shares, lane.running

    assert asyncio.run(fill()) == ([(4, True), (6, True), (7, True), (8, True), (8, False)], 0)


@pytest.mark.parametrize(
    ("method", "path", "wrong"),
    [
        ("GET", "/models/", {"headers": {"authorization": "Bearer st_wrong"}}),
        ("POST", "/webhooks/hub", {"headers": {"x-webhook-secret": "wrong"}, "json": {}}),
    ],
)
def test_an_address_that_guesses_gets_429_and_a_right_key_from_there_still_works(serve, method, path, wrong):
    server = serve(limits={"wrong_keys_per_minute": 3})
    answers = [server.client().request(method, path, **wrong) for _ in range(8)]  # enough even if a new minute starts
    assert answers[0].status_code == 401
    assert next(answer for answer in answers if answer.status_code == 429).headers["retry-after"]
    assert server.client("dev").get("/models/").status_code == 200


def test_a_key_over_its_rate_is_refused_without_asking_the_registry(serve, monkeypatch):
    server = serve(limits={"requests_per_minute": 2})
    keys, client, lookups = server.platform.registry.keys, server.client("eager"), []
    use = keys.use
    monkeypatch.setattr(keys, "use", lambda *given: lookups.append(1) or use(*given))
    statuses = [client.get("/models/").status_code for _ in range(12)]
    assert statuses.count(200) in (2, 3, 4)  # more only if a new minute starts
    assert len(lookups) <= statuses.count(200) + 2
    assert server.client("calm").get("/models/").status_code == 200


def test_only_a_caller_who_is_refused_again_and_again_is_made_to_wait(monkeypatch):
    now = 100.0
    monkeypatch.setattr(pacing, "monotonic", lambda: now)
    pacer = pacing.Pacer()
    for _ in range(50):
        pacer.charge("eager", 0)
    assert pacer.seconds_to_wait("eager") == 0
    for _ in range(50):
        pacer.charge("eager", 2**20)
    assert (pacer.seconds_to_wait("eager"), pacer.seconds_to_wait("calm")) == (pacing.MAX_WAIT_SECONDS, 0)
    now += pacing.MAX_WAIT_SECONDS
    assert pacer.seconds_to_wait("eager") == 0


def test_a_caller_who_ignores_retry_after_is_slowed_sooner(monkeypatch):
    monkeypatch.setattr(pacing, "monotonic", lambda: 0)
    pacer = pacing.Pacer()
    for status in (404, 429, 503):
        for _ in range(15):
            pacer.charge(str(status), 0, status)
    assert [pacer.seconds_to_wait(who) for who in ("404", "429", "503")] == pytest.approx([0, 1, 1])


@pytest.mark.parametrize(("per_minute", "gap"), [(2, 0.05), (6000, 0.005)])
def test_a_burst_is_paced_by_a_high_rate_and_not_by_a_low_one(monkeypatch, per_minute, gap):
    monkeypatch.setattr(bursts, "monotonic", lambda: 100.0)
    turns = bursts.Bursts(per_minute)
    assert [turns.take_turn("eager", "replies") for _ in range(9)][-1] == pytest.approx(gap)


def test_a_burst_is_let_in_at_twice_the_rate_and_holds_up_no_other_lane_or_key(monkeypatch):
    now = 100.0
    monkeypatch.setattr(bursts, "monotonic", lambda: now)
    turns = bursts.Bursts(requests_per_minute=600)
    waits = [turns.take_turn("eager", "replies") for _ in range(1000)]
    assert waits[:10] == pytest.approx([0] * 8 + [0.05, 0.1])
    assert max(waits) == bursts.MAX_WAIT_SECONDS
    assert (turns.take_turn("eager", "requests"), turns.take_turn("calm", "replies")) == (0, 0)
    now += bursts.MAX_WAIT_SECONDS
    for _ in range(1000):
        now += 60 / 600
        assert turns.take_turn("eager", "replies") == 0


def test_a_developers_requests_take_turns_and_a_known_admins_do_not(serve, monkeypatch):
    lanes_asked = []
    monkeypatch.setattr(bursts.Bursts, "take_turn", lambda _, __, lane: lanes_asked.append(lane) or 0)
    server = serve()
    developer, admin = server.client("dev"), server.client("root", admin=True)
    admin.get("/models/")
    lanes_asked.clear()
    for client in (developer, admin):
        client.get("/models/")
        client.post("/models/none/chat", json=TALK)
    assert lanes_asked == ["requests", "replies"]


def test_a_slowed_caller_has_no_large_body_read_after_a_malformed_one(serve, monkeypatch):
    monkeypatch.setattr(pacing, "monotonic", lambda: 0)
    monkeypatch.setattr(pacing, "MAX_WAIT_SECONDS", 0.01)
    server, large = serve(), {"memory": "x" * 20_000}
    eager = server.client("eager")
    sent = (large, large, large | {"chat_history": 0}, large, {})
    assert [eager.post("/models/none/chat", json=body).status_code for body in sent] == [404, 404, 400, 429, 404]
    assert server.client("calm").post("/models/none/chat", json=large).status_code == 404


def test_a_caller_who_went_on_sending_large_bodies_must_pause_as_long_as_it_is_told(serve, monkeypatch):
    now = 0
    monkeypatch.setattr(pacing, "monotonic", lambda: now)
    eager, large = serve().client("eager"), {"memory": "x" * 20_000}
    assert eager.post("/models/none/chat", json=large | {"chat_history": 0}).status_code == 400
    assert eager.post("/models/none/chat", json=large).status_code == 429
    now += 0.5  # It no longer has to wait for its debt, but has not paid it off.
    refused = eager.post("/models/none/chat", json=large)
    assert refused.status_code == 429
    now += int(refused.headers["retry-after"])
    assert eager.post("/models/none/chat", json=large).status_code == 404


def test_a_caller_who_waits_for_each_answer_can_send_a_corrected_body_at_once(serve):
    caller, large = serve().client("dev"), {"memory": "x" * 20_000}
    sent = (large | {"chat_history": 0}, large | {"chat_history": 1}, large)
    assert [caller.post("/models/none/chat", json=body).status_code for body in sent] == [400, 400, 404]
