"""The middleware that each request passes before any route: who sent it, is its body in bounds, and is there room."""

from cachetools import TTLCache
from fastapi import Request
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from functions.context import Platform
from functions.web.console.visit import ROOT
from functions.web.failures import error_response
from functions.web.limits import bodies
from functions.web.limits.lanes import Lane, Lanes
from functions.web.limits.pacing import BURST_SECONDS, CALLERS, Pacer
from functions.web.limits.right_of_way import RightOfWay
from functions.web.limits.senders import Sender, Senders, has_credentials
from seatrial.errors import Busy, SeatrialError
from seatrial.serving.body_limit import check_size, declared_size, read_body, replaying

SIGN_IN_BYTES = 16 * 1024
"""The largest body that the console takes from a browser that has not signed in."""
MALFORMED_SECONDS = 30
"""For this long after a large body that was malformed, a caller who is being slowed has no other one parsed."""
_READS = ("GET", "HEAD", "OPTIONS")


class _Answer:
    """Passes a response on, but keeps a refusal back. That is sent last, when the request's slot is free again."""

    def __init__(self, send: Send) -> None:
        self._send = send
        self.status = 0
        self.bytes_read = self.bytes_sent = 0
        self.refusal: list[Message] = []

    async def send(self, message: Message) -> None:
        if message["type"] == "http.response.start":
            self.status, self.refusal = message["status"], []
        if 400 <= self.status < 500 or self.status == 503:
            self.refusal.append(message)
        else:
            self.bytes_sent += len(message.get("body", b""))
            await self._send(message)


class Admission:
    def __init__(self, app: ASGIApp, platform: Platform, lanes: Lanes, right_of_way: RightOfWay) -> None:
        self._app, self._lanes, self._right_of_way = app, lanes, right_of_way
        self._body_bytes = platform.settings.limits.body_bytes
        self._senders = Senders(platform)
        self._memory = bodies.BodyMemory(self._body_bytes)
        self._refusals, self._exports = Pacer(), Pacer()
        self._sent_malformed: TTLCache[str, bool] = TTLCache(CALLERS, MALFORMED_SECONDS)
        """For each such caller, whether it went on sending large bodies while it was being slowed."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"] == "/health":
            await self._app(scope, receive, send)
            return
        request = Request(scope, receive)
        lane = self._lanes.of(request.method, scope["path"])
        is_in_burst = await self._senders.wait_for_turn(request, lane)
        likely_sender = self._senders.likely_name(request)
        if is_in_burst or self._refusals.is_slowed(likely_sender) or self._exports.is_slowed(likely_sender):
            await self._right_of_way.give_way(likely_sender, lane.name)
            await self._admit(request, lane, send)
        else:
            with self._right_of_way.taken():
                await self._admit(request, lane, send)

    async def _admit(self, request: Request, lane: Lane, send: Send) -> None:
        scope, receive, answer = request.scope, request.receive, _Answer(send)
        sender = await self._senders.of(request)
        request.state.caller, request.state.refusal = sender.caller, sender.refusal
        try:
            await self._serve(request, sender, lane, answer)
        except ClientDisconnect:
            return
        except SeatrialError as refusal:
            if answer.status:
                raise
            await error_response(request, refusal)(scope, receive, answer.send)
        except Exception:
            await _send_all(answer.refusal, send)
            raise
        if answer.status == 401 and has_credentials(request) and (busy := self._senders.count_wrong_key(request)):
            await error_response(request, busy)(scope, receive, answer.send)
        if answer.status in (400, 413) and answer.bytes_read > bodies.SMALL_BYTES:
            self._sent_malformed[sender.name] = False
            self._refusals.use_up_burst(sender.name)  # A dozen such bodies in a row would hold up everyone else.
        if answer.refusal:
            size = answer.bytes_read or min(declared_size(request), self._body_bytes)
            self._refusals.charge(sender.name, size, answer.status)
            if await self._refusals.wait(sender.name):
                # Its next request follows this answer at once.
                await self._right_of_way.give_way(sender.name, "refusals")
            await _send_all(answer.refusal, send)

    async def _serve(self, request: Request, sender: Sender, lane: Lane, answer: _Answer) -> None:
        path, limit = request.scope["path"], self._body_bytes
        if path.startswith(f"{ROOT}/sign-") and not sender.signed_in:
            limit = min(limit, SIGN_IN_BYTES)
        check_size(declared_size(request), limit)
        # A route would parse the body before it asked for the key. Webhooks carry a proof of their own.
        if sender.refusal and request.method not in _READS and not path.startswith("/webhooks/"):
            raise sender.refusal
        self._refuse_if_suspect(sender, declared_size(request))
        with self._memory.account(sender.name) as grow_to:
            grow_to(declared_size(request))
            body = await read_body(request, limit, grow_to)
            answer.bytes_read = len(body)
            self._refuse_if_suspect(sender, len(body))  # Another of its bodies may have been refused meanwhile.
            bodies.check_shape(body, request.headers.get("content-type", ""))
            is_export = lane is self._lanes.exports
            async with lane.slot(sender.name):
                if is_export and await self._exports.wait(sender.name):
                    await self._right_of_way.give_way(sender.name, lane.name)
                await self._app(request.scope, replaying(body, request.receive), answer.send)
                if is_export:
                    self._exports.charge(sender.name, answer.bytes_sent)

    def _refuse_if_suspect(self, sender: Sender, size: int) -> None:
        went_on = self._sent_malformed.get(sender.name)
        if size <= bodies.SMALL_BYTES or went_on is None:
            return
        # Time spent giving way pays off some debt, and that must not pass for a pause of the caller's own.
        if self._refusals.is_slowed(sender.name) or (went_on and self._refusals.is_in_debt(sender.name)):
            self._sent_malformed[sender.name] = True
            message = "Too many of your bodies were refused just now, so this one was not read. Slow down."
            raise Busy(message, BURST_SECONDS)


async def _send_all(messages: list[Message], send: Send) -> None:
    for message in messages:
        await send(message)
