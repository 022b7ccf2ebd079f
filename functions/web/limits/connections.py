"""Deadlines on connections, which uvicorn does not have. On Modal, its own proxy stands where this does."""

import asyncio
import random
from typing import Any, ClassVar

import h11
from uvicorn.protocols.http.h11_impl import H11Protocol

from seatrial.serving.body_limit import BODY_SECONDS

REQUEST_SECONDS = BODY_SECONDS + 15
"""For a request's headers and body together. It is later than the body's own deadline, which answers with a 408."""
STALLED_SECONDS = 45
"""For a caller that has stopped reading its answer."""
MAX_UNFINISHED = 1000
FREE_PIECES = 4096
BYTES_PER_PIECE = 128


class _CountingParser(h11.Connection):
    """Each piece of a body costs the same to handle, so one sent a byte at a time costs seconds."""

    _allowance: float = FREE_PIECES

    def next_event(self) -> h11.Event | type[h11.NEED_DATA] | type[h11.PAUSED]:
        event = super().next_event()
        if isinstance(event, h11.Request):
            self._allowance = FREE_PIECES
        elif isinstance(event, h11.Data):
            self._allowance += len(event.data) / BYTES_PER_PIECE - 1
            if self._allowance < 0:
                raise h11.RemoteProtocolError("the body comes in too many small pieces")
        return event


class BoundedConnection(H11Protocol):
    _unfinished: ClassVar[dict["BoundedConnection", asyncio.TimerHandle]] = {}
    """The connections whose request has not fully arrived, oldest first, each with the timer that drops it."""
    _stalled: asyncio.TimerHandle | None = None

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self.conn = _CountingParser(h11.SERVER)
        self._start_deadline()

    def data_received(self, data: bytes) -> None:
        self._start_deadline()
        super().data_received(data)

    def handle_events(self) -> None:
        super().handle_events()
        if self.conn.their_state in (h11.DONE, h11.MUST_CLOSE):
            self._end_deadline()

    def on_response_complete(self) -> None:
        self._forget_body()
        super().on_response_complete()
        if self.conn.their_state is h11.SEND_BODY:  # the next request was sent early, or this one was refused unread
            self._start_deadline()

    def send_400_response(self, msg: str) -> None:
        if self.conn.our_state in (h11.IDLE, h11.SEND_RESPONSE):
            super().send_400_response(msg)
            if self.cycle:
                self.cycle.disconnected = True  # or its route would try to answer as well
        else:
            self._drop()

    def pause_writing(self) -> None:
        super().pause_writing()
        self._stalled = self.loop.call_later(STALLED_SECONDS, self.transport.abort)

    def resume_writing(self) -> None:
        super().resume_writing()
        if self._stalled:
            self._stalled.cancel()

    def connection_lost(self, exc: Exception | None) -> None:
        self._end_deadline()
        if self._stalled:
            self._stalled.cancel()
        super().connection_lost(exc)
        self._forget_body()

    def _forget_body(self) -> None:
        """What was never read would otherwise stay in memory until Python's next full collection."""
        if self.cycle:
            self.cycle.body = bytearray()

    def _start_deadline(self) -> None:
        if self in self._unfinished:
            return
        if len(self._unfinished) >= MAX_UNFINISHED:
            # An honest request arrives in moments, so the oldest is the one to drop.
            next(iter(self._unfinished))._drop()
        # Connections that were opened together must not all be dropped, and come back, at one moment.
        seconds = REQUEST_SECONDS * random.uniform(0.75, 1)
        self._unfinished[self] = self.loop.call_later(seconds, self._drop)

    def _end_deadline(self) -> None:
        if timer := self._unfinished.pop(self, None):
            timer.cancel()

    def _drop(self) -> None:
        self._end_deadline()
        self.transport.abort()
