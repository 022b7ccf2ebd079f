"""Passes a predictor's answer on to an HTTP caller, and hangs up on the predictor when that caller does."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing
from typing import Any

import anyio
from fastapi import Request
from starlette.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from functions.submissions.chat import Stream
from seatrial.errors import SeatrialError, Unavailable, to_wire
from seatrial.serving.events import EVENT_STREAM, STREAM_HEADERS, delta_event, event
from seatrial.submission.records import Delta, Reply


class EventResponse(StreamingResponse):
    """`events` is made from `stream`. Once the status is out, a failure can only be the last event."""

    def __init__(self, stream: Stream[Any], events: Iterable[str], on_error: Callable[[SeatrialError], str]) -> None:
        def guarded() -> Iterator[str]:
            try:
                yield from events
            except SeatrialError as error:
                self._failed = True
                yield on_error(error)

        super().__init__(guarded(), media_type=EVENT_STREAM, headers={**STREAM_HEADERS, **answered_by(stream)})
        self._stream, self._failed = stream, False

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        _note_first_token(Request(scope))
        try:
            await super().__call__(scope, receive, send)
        finally:
            Request(scope).state.stream_failed = self._failed
            # Starlette only drops its iterator when the caller leaves, and the model would go on writing.
            with anyio.CancelScope(shield=True):
                await anyio.to_thread.run_sync(self._stream.close)


def wants_events(request: Request) -> bool:
    return EVENT_STREAM in request.headers.get("accept", "")


def answered_by(stream: Stream[Any]) -> Mapping[str, str]:
    return {"x-seatrial-submission": stream.submission_id}


def delta_events(stream: Stream[Delta]) -> EventResponse:
    return EventResponse(stream, map(delta_event, stream), lambda error: event(to_wire(error)))


def whole_reply(request: Request, stream: Stream[Delta]) -> Reply:
    """For a route that runs on a thread. It reads a stream all the same, to stop when its caller gives up."""
    _note_first_token(request)
    with closing(stream):
        replies = []
        for delta in stream:
            if delta.reply:
                replies.append(delta.reply)
            elif anyio.from_thread.run(request.is_disconnected):
                raise Unavailable("The caller left before the reply was finished.")
    return replies[-1]


def _note_first_token(request: Request) -> None:
    """For the metrics. A `Stream` exists only once its first part has come."""
    request.state.first_token_at = time.monotonic()
