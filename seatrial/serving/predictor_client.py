"""Asks a predictor for a reply."""

import atexit
import functools
import ssl

import httpx

from seatrial.errors import Busy, InvalidInput, NoAnswer, SeatrialError, Unavailable
from seatrial.retry import retry_after
from seatrial.serving.spec import Endpoint
from seatrial.submission.formatter import Conversation
from seatrial.submission.records import Reply
from seatrial.values import Input


class ChatRequest(Input):
    """The body of a predictor's POST /chat. `overrides` may name any of the generation parameters."""

    conversation: Conversation
    overrides: dict[str, object] = {}  # noqa: RUF012 (pydantic copies defaults)
    seed: int | None = None


def chat(endpoint: Endpoint, request: ChatRequest) -> Reply:
    response = _send(endpoint, "POST", "/chat", request.model_dump_json(), endpoint.timeout)
    if response.status_code == 200:
        try:
            return Reply.model_validate_json(response.content)
        except ValueError:
            raise SeatrialError(f"What answers for {endpoint.name} is not its predictor. Redeploy it.") from None
    cause = _cause(response)
    if response.status_code == 429:
        raise Busy(f"{endpoint.name} is busy. Try again shortly.", retry_after(response.headers.get("retry-after")))
    if response.status_code in (400, 413):
        raise InvalidInput(cause)
    kind = Unavailable if response.status_code in (404, 502, 503, 504) else SeatrialError
    raise kind(f"{endpoint.name} answered {response.status_code}: {cause}")


def is_ready(endpoint: Endpoint) -> bool:
    try:
        return _send(endpoint, "GET", f"/v1/models/{endpoint.name}", None, 5).status_code == 200
    except Unavailable:
        return False


def _send(endpoint: Endpoint, method: str, path: str, body: str | None, timeout: float) -> httpx.Response:
    headers = {"authorization": f"Bearer {endpoint.token}", "content-type": "application/json"}
    if endpoint.host:
        headers["host"] = endpoint.host
    client = _client(endpoint.ca, endpoint.url.startswith("https:"))
    try:
        return client.request(method, endpoint.url + path, content=body, headers=headers, timeout=timeout)
    except httpx.TimeoutException:
        raise NoAnswer(f"{endpoint.name} did not answer within {timeout:g} s.") from None
    except httpx.TransportError as error:
        # The URL stays out of the message, which submitters read.
        cause = "its certificate is not trusted" if "CERTIFICATE" in str(error) else type(error).__name__
        raise NoAnswer(f"{endpoint.name} cannot be reached ({cause}).") from None


@functools.cache
def _client(ca: str | None, tls: bool) -> httpx.Client:
    # Plain HTTP is for loopback only, and skips both the proxy variables and the slow load of every authority.
    verify = ssl.create_default_context(cadata=ca) if tls else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    client = httpx.Client(verify=verify, trust_env=tls, limits=httpx.Limits(max_connections=None, keepalive_expiry=2))
    atexit.register(client.close)
    return client


def _cause(response: httpx.Response) -> str:
    try:
        return str(response.json()["error"])[:500]
    except (ValueError, KeyError, TypeError):
        return response.reason_phrase
