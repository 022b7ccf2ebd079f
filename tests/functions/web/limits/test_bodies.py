import json
import select
import socket
from contextlib import ExitStack, suppress
from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from functions.web import failures
from functions.web.limits import bodies, connections
from seatrial.errors import InvalidInput, TooLarge
from seatrial.serving import body_limit
from seatrial.submission.file import parse_submission
from tests.support.tools import until

AWKWARD_TEXT = st.text('"\\[]{},:∀≢ x', max_size=6)  # In UTF-16, the two symbols hold the byte of a quote.
DOCUMENTS = st.recursive(
    st.none() | st.integers() | AWKWARD_TEXT,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(AWKWARD_TEXT, inner, max_size=4),
)


def parts_of(value):
    if isinstance(value, dict):
        return 1 + len(value) + sum(map(parts_of, value.values()))
    return 1 + sum(map(parts_of, value)) if isinstance(value, list) else isinstance(value, str)


@given(DOCUMENTS, st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"]), st.booleans())
def test_a_documents_parts_are_counted_exactly_whatever_its_strings_hold(document, encoding, escaped):
    body = (json.dumps([document], ensure_ascii=escaped) + " " * 1000).encode(encoding)
    with mock.patch.object(bodies, "MAX_JSON_PARTS", parts_of([document])):
        bodies.check_shape(body, "application/json")
    with mock.patch.object(bodies, "MAX_JSON_PARTS", parts_of([document]) - 1), pytest.raises(TooLarge):
        bodies.check_shape(body, "application/json")


def test_a_long_list_is_refused_unparsed_and_a_long_text_or_prompt_is_not(serve):
    client = serve().client("dev")

    def status(path, body):
        content = json.dumps(body, separators=(",", ":"))
        return client.post(path, content=content, headers={"content-type": "application/json"}).status_code

    assert status("/models/none/chat", {"chat_history": [{}] * 250_000}) == 413
    assert status("/v1/chat/completions", {"model": "none", "messages": [0] * 330_000}) == 413
    assert (
        client.post(
            "/console/chat", content="a&" * 5000, headers={"content-type": "application/x-www-form-urlencoded"}
        ).status_code
        == 413
    )
    assert client.post("/console/sign-in", data={"key": "x" * 20_000}).status_code == 413
    # These get as far as looking for the model.
    assert status("/models/none/chat", {"memory": '{"a":[0],' * 80_000}) == 404
    assert status("/v1/completions", {"model": "none", "prompt": [1] * 131_072}) == 404
    assert (
        status("/v1/chat/completions", {"model": "none", "messages": [{"role": "user", "content": "hi"}] * 10_000})
        == 404
    )


@pytest.mark.parametrize(("value", "refusal"), [("[" * 5000, "nested over 32"), ("[" + "0," * 5000, "more than 2,000")])
def test_pasted_yaml_is_refused_before_it_takes_long_to_read(value, refusal):
    with pytest.raises(InvalidInput, match=refusal):
        parse_submission(f"model_repo: {value}")


def lists_in(schema, components):
    """For each list in a schema, a document that holds 100 bad items there."""
    if "$ref" in schema:
        name = schema["$ref"].rpartition("/")[2]
        yield from lists_in(components.get(name, {}), {key: one for key, one in components.items() if key != name})
    for choice in schema.get("anyOf", ()):
        yield from lists_in(choice, components)
    for name, field in schema.get("properties", {}).items():
        yield from ({name: bad} for bad in lists_in(field, components))
    if "items" in schema:
        yield [[None]] * 100
        yield from ([bad] for bad in lists_in(schema["items"], components))


def test_every_list_of_every_route_stops_at_its_first_bad_item(serve, monkeypatch):
    client, complaints, explain = serve().client("boss", admin=True), [], failures.explain
    monkeypatch.setattr(failures, "explain", lambda problems: complaints.append(len(problems)) or explain(problems))
    api = client.get("/openapi.json").json()
    for path, methods in api["paths"].items():
        for method, operation in methods.items():
            schema = operation.get("requestBody", {}).get("content", {}).get("application/json", {}).get("schema", {})
            for body in lists_in(schema, api["components"]["schemas"]):
                assert client.request(method, path, json=body).status_code == 400
                assert complaints[-1] < 20, (path, str(body)[:80])
    assert len(complaints) >= 10


def send(server, stack, text):
    connection = stack.enter_context(socket.create_connection(("127.0.0.1", server.port), timeout=60))
    connection.sendall(text.encode())
    return connection


def all_that_comes(connection):
    received = b""
    with suppress(ConnectionError):
        while piece := connection.recv(65536):
            received += piece
    return received


def post(client, headers):
    key = client.headers.get("authorization", "")
    return f"POST /models/plan HTTP/1.1\r\nhost: x\r\nauthorization: {key}\r\n{headers}\r\n\r\n"


def test_a_body_that_stops_gets_a_408(serve, monkeypatch):
    monkeypatch.setattr(body_limit, "BODY_SECONDS", 0.2)
    server = serve()
    with ExitStack() as stack:
        stopped = send(server, stack, post(server.client("dev"), "content-length: 100") + "{")
        assert all_that_comes(stopped).startswith(b"HTTP/1.1 408")


def test_a_connection_that_never_finishes_a_request_is_dropped_and_a_kept_one_is_not(serve, monkeypatch):
    monkeypatch.setattr(connections, "REQUEST_SECONDS", 0.5)
    server = serve()
    with ExitStack() as stack:
        kept = send(server, stack, "GET /health HTTP/1.1\r\nhost: x\r\n\r\n")
        for text in ("", "GET /models/ HT"):
            assert all_that_comes(send(server, stack, text)) == b""
        kept.sendall(b"GET /health HTTP/1.1\r\nhost: x\r\nconnection: close\r\n\r\n")
        assert all_that_comes(kept).count(b"200 OK") == 2


def test_the_oldest_unfinished_request_makes_room_for_a_new_one(serve, monkeypatch):
    monkeypatch.setattr(connections, "MAX_UNFINISHED", 3)
    monkeypatch.setattr(connections, "REQUEST_SECONDS", 600)
    server = serve()
    with ExitStack() as stack:
        oldest, *_ = (send(server, stack, "GET /") for _ in range(3))
        assert server.client().get("/health").status_code == 200
        assert all_that_comes(oldest) == b""


def test_a_body_is_not_read_without_a_key_nor_a_byte_at_a_time_nor_past_a_callers_memory(serve):
    server = serve(limits={"body_bytes": 100_000})
    hog, large = server.client("hog"), {"memory": "x" * 90_000}
    with ExitStack() as stack:
        assert send(server, stack, post(server.client(), "content-length: 100")).recv(12) == b"HTTP/1.1 401"
        crumbs = send(server, stack, post(hog, "transfer-encoding: chunked") + "1\r\n \r\n" * 5000)
        assert crumbs.recv(12) == b"HTTP/1.1 400"
        begun = post(hog, "content-length: 100000") + "{"
        held = [send(server, stack, begun) for _ in range(bodies.BODIES_PER_CALLER + 1)]
        (refused,) = select.select(held, [], [], 60)[0]
        assert refused.recv(12) == b"HTTP/1.1 429"
        assert hog.post("/models/none/chat", json={}).status_code == 404
        assert server.client("dev").post("/models/none/chat", json=large).status_code == 404
    until(lambda: hog.post("/models/none/chat", json=large).status_code == 404)
