import asyncio
import gc
from contextlib import ExitStack

from functions.web.limits import bursts, pacing, right_of_way
from functions.web.limits.right_of_way import RightOfWay


async def assert_waits_until_a_request_ends(way):
    with way.taken():
        waiting = asyncio.create_task(way.give_way("eager", "requests"))
        await asyncio.sleep(3 * right_of_way.POLL_SECONDS)
        assert not waiting.done()
    await asyncio.wait_for(waiting, 60)


def test_it_is_taken_until_each_request_has_ended_or_turned_out_to_be_slow(monkeypatch):
    now = 100.0
    monkeypatch.setattr(right_of_way, "monotonic", lambda: now)
    way = RightOfWay()
    assert not way.is_taken()
    with way.taken():
        with way.taken():
            assert way.is_taken()
        assert way.is_taken()
        now += right_of_way.HELD_SECONDS
        assert not way.is_taken()
        with way.taken():
            assert way.is_taken()
        assert not way.is_taken()


def test_one_who_gives_way_goes_on_when_the_other_request_ends(monkeypatch):
    monkeypatch.setattr(right_of_way, "monotonic", lambda: 0)
    monkeypatch.setattr(right_of_way, "MAX_WAIT_SECONDS", 3600)
    asyncio.run(assert_waits_until_a_request_ends(RightOfWay()))


def test_a_server_that_is_always_busy_starves_nobody(monkeypatch):
    monkeypatch.setattr(right_of_way, "HELD_SECONDS", 3600)
    way = RightOfWay()
    with way.taken():
        asyncio.run(asyncio.wait_for(way.give_way("eager", "requests"), 60))
        assert way.is_taken()


def test_long_work_pauses_only_beside_a_request_and_only_briefly(monkeypatch):
    slept = []
    monkeypatch.setattr(right_of_way, "monotonic", lambda: 0)
    monkeypatch.setattr(right_of_way, "sleep", slept.append)
    way = RightOfWay()
    way.pause()
    assert not slept
    with way.taken():
        way.pause()
    assert sum(slept) == right_of_way.MAX_PAUSE_SECONDS


def test_they_start_one_at_a_time_and_a_crowd_holds_up_only_its_own_line(monkeypatch):
    now = 0
    monkeypatch.setattr(right_of_way, "monotonic", lambda: now)
    monkeypatch.setattr(right_of_way, "MAX_LINE_SECONDS", 3600)
    monkeypatch.setattr(right_of_way, "MAX_WAIT_SECONDS", 3600)
    way, started = RightOfWay(), []
    crowd, others = [("eager", "replies")] * 10, [("eager", "requests"), ("calm", "replies")]

    async def start(line):
        await way.give_way(*line)
        started.append(line)

    async def let_time_pass():
        nonlocal now
        waiting = [asyncio.create_task(start(line)) for line in crowd + others]
        await asyncio.sleep(0)
        assert len(started) == 1
        now += right_of_way.TURN_SECONDS
        while len(started) < 2:
            await asyncio.sleep(right_of_way.POLL_SECONDS)
        await asyncio.sleep(3 * right_of_way.POLL_SECONDS)
        assert len(started) == 2
        while not all(task.done() for task in waiting[len(crowd) :]):
            now += right_of_way.TURN_SECONDS
            await asyncio.sleep(right_of_way.POLL_SECONDS)
        assert started.count(crowd[0]) <= 3

    asyncio.run(asyncio.wait_for(let_time_pass(), 60))


def test_one_whose_patience_has_run_out_needs_no_turn_and_still_waits_for_a_gap(monkeypatch):
    monkeypatch.setattr(right_of_way, "monotonic", lambda: 0)
    monkeypatch.setattr(right_of_way, "MAX_LINE_SECONDS", 0)
    monkeypatch.setattr(right_of_way, "MAX_WAIT_SECONDS", 3600)

    async def wait_during_a_turn():
        way = RightOfWay()
        await way.give_way("eager", "requests")  # The clock stands still, so this turn never ends.
        await assert_waits_until_a_request_ends(way)

    asyncio.run(wait_during_a_turn())


def test_the_back_of_a_long_line_goes_on_in_the_end_and_the_line_is_forgotten(monkeypatch):
    monkeypatch.setattr(right_of_way, "monotonic", lambda: 0)
    monkeypatch.setattr(right_of_way, "MAX_LINE_SECONDS", 0.05)
    way = RightOfWay()

    async def crowd():
        await asyncio.gather(*(way.give_way("eager", "replies") for _ in range(50)))

    with way.taken():
        asyncio.run(asyncio.wait_for(crowd(), 60))
    gc.collect()
    assert not way._lines


def test_a_request_that_waited_in_a_burst_gives_way_in_its_lanes_line(serve, monkeypatch):
    lines, waits = [], iter([0, 0.001])

    async def give_way(_, *line):
        lines.append(line)

    monkeypatch.setattr(RightOfWay, "give_way", give_way)
    monkeypatch.setattr(bursts.Bursts, "take_turn", lambda *_: next(waits))
    eager = serve().client("eager")
    assert [eager.get("/models/").status_code for _ in range(2)] == [200, 200]
    assert lines == [("developer eager", "requests")]


def test_only_a_caller_who_is_being_slowed_gives_way(serve, monkeypatch):
    monkeypatch.setattr(pacing, "monotonic", lambda: 0)
    monkeypatch.setattr(pacing, "MAX_WAIT_SECONDS", 0.01)
    turns = []

    async def give_way(*_):
        turns.append("gave way")

    monkeypatch.setattr(RightOfWay, "give_way", give_way)
    monkeypatch.setattr(RightOfWay, "taken", lambda _: turns.append("took it") or ExitStack())
    server = serve()
    eager, calm = server.client("eager"), server.client("calm")
    assert eager.post("/models/none/chat", json={"memory": "x" * 20_000, "chat_history": 0}).status_code == 400
    turns.clear()
    assert [client.get("/models/").status_code for client in (eager, calm)] == [200, 200]
    assert turns == ["gave way", "took it"]
