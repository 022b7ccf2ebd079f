import asyncio
from contextlib import ExitStack

from functions.web.limits import pacing, right_of_way
from functions.web.limits.right_of_way import RightOfWay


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

    async def wait_beside_a_request():
        way = RightOfWay()
        with way.taken():
            waiting = asyncio.create_task(way.give_way())
            await asyncio.sleep(3 * right_of_way.MAX_POLL_SECONDS)
            assert not waiting.done()
        await asyncio.wait_for(waiting, 60)

    asyncio.run(wait_beside_a_request())


def test_a_server_that_is_always_busy_starves_nobody(monkeypatch):
    monkeypatch.setattr(right_of_way, "HELD_SECONDS", 3600)
    way = RightOfWay()
    with way.taken():
        asyncio.run(asyncio.wait_for(way.give_way(), 60))
        assert way.is_taken()


def test_only_a_caller_who_is_being_slowed_gives_way(serve, monkeypatch):
    monkeypatch.setattr(pacing, "monotonic", lambda: 0)
    monkeypatch.setattr(pacing, "MAX_WAIT_SECONDS", 0.01)
    turns = []

    async def give_way(_):
        turns.append("gave way")

    monkeypatch.setattr(RightOfWay, "give_way", give_way)
    monkeypatch.setattr(RightOfWay, "taken", lambda _: turns.append("took it") or ExitStack())
    server = serve()
    eager, calm = server.client("eager"), server.client("calm")
    assert eager.post("/models/none/chat", json={"memory": "x" * 20_000, "chat_history": 0}).status_code == 400
    turns.clear()
    assert [client.get("/models/").status_code for client in (eager, calm)] == [200, 200]
    assert turns == ["gave way", "took it"]
