import time

import httpx
import pytest
import sqlalchemy as sa

from functions.capacity import gate
from seatrial.registry import Registry
from seatrial.registry.sql import tables
from seatrial.registry.traffic import usage
from tests.support.databases import new_database
from tests.support.predictors import answering, said
from tests.support.stand_ins.dripping import dripping
from tests.support.stand_ins.relay import relay
from tests.support.tools import until

TALK = {"chat_history": [{"sender": "user", "message": "hi"}]}


@pytest.fixture
def link(postgres):
    """A database behind a relay, which sees each round trip whatever it holds: BEGIN, COMMIT or a ping."""
    url = httpx.URL(new_database(postgres))
    with relay(url.port) as link:
        link.url = str(url.copy_with(port=link.port))
        yield link


def test_a_chat_makes_three_round_trips_and_the_third_is_shared(serve, link, monkeypatch):
    monkeypatch.setattr(usage, "FLUSH_SECONDS", 600)
    # The pool's threads read by the clock, however many chats there are, so they are kept out of the count.
    monkeypatch.setattr(gate._Gate, "_repeat", lambda *_: None)
    server = serve({"SEATRIAL_DATABASE_URL": link.url}, recovery={"lease_seconds": 600})
    registry, client = server.platform.registry, server.client("dev")
    with answering(lambda *_: said("Hello")) as endpoint:
        current, canary = server.model(endpoint.url), server.model(endpoint.url)
        registry.aliases.move("live", current)
        registry.aliases.start_canary("live", canary, 50, "test", "")
        for name in (current, canary):  # A process's first request to a model also notes that it is in use.
            client.post(f"/models/{name}/chat", json=TALK).raise_for_status()
        registry.usage.flush()

        for name in (current, "live"):
            before = link.round_trips
            for _ in range(10):
                assert client.post(f"/models/{name}/chat", json=TALK).json()["model_output"] == "Hello"
            registry.usage.flush()
            assert link.round_trips - before == 10 * 2 + 1
    assert sum(hour.requests for name in (current, canary) for hour in registry.usage.hours(name)) == 22


def test_a_revoked_key_and_a_moved_alias_act_on_the_next_request(serve, database_url):
    server = serve({"SEATRIAL_DATABASE_URL": database_url})
    client, ask = server.client("app", scope="chat"), {"model": "live", "messages": [{"role": "user", "content": "hi"}]}
    elsewhere = Registry(database_url)
    with dripping([{"content": "Hello"}]) as predictor:
        predictor.finish.set()
        for name in (server.model(predictor.url), server.model(predictor.url)):
            elsewhere.aliases.move("live", name)
            assert client.post("/v1/chat/completions", json=ask).headers["x-seatrial-submission"] == name
        elsewhere.keys.revoke("app")
        assert client.post("/v1/chat/completions", json=ask).status_code == 401
    until(lambda: elsewhere.usage.hours(name))  # written with nobody asking the server for it
    elsewhere.close()


def test_a_connection_that_the_database_closed_is_replaced_without_a_failure(postgres):
    url = new_database(postgres)
    registry, other = Registry(url), Registry(url)
    ours = registry.database.row(sa.select(sa.func.pg_backend_pid()))[0]
    other.database.row(sa.select(sa.func.pg_terminate_backend(ours, 60_000)))
    registry.keys.create("dev")
    assert [key.name for key in other.keys.all()] == ["dev"]
    registry.close()
    other.close()


def test_a_transaction_that_fails_leaves_nothing(registry):
    with pytest.raises(ZeroDivisionError), registry.transaction():  # noqa: PT012
        registry.keys.create("dev")
        registry.database.put(tables.facts, name="note", value=time.time())
        raise ZeroDivisionError
    assert (registry.keys.all(), registry.database.rows(sa.select(tables.facts))) == ([], [])
