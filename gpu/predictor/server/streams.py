"""Sends deltas as server-sent events. Once the status is out, a failure can only be the stream's last event."""

from collections.abc import AsyncIterator, Callable

from starlette.responses import StreamingResponse

from seatrial.errors import SeatrialError, describe
from seatrial.serving.events import EVENT_STREAM, STREAM_HEADERS
from seatrial.submission.records import Delta


def event_stream(
    deltas: AsyncIterator[Delta],
    on_delta: Callable[[Delta], str],
    on_error: Callable[[SeatrialError], str],
    on_end: Callable[[], str] | None = None,
) -> StreamingResponse:
    async def events() -> AsyncIterator[str]:
        try:
            async for delta in deltas:
                yield on_delta(delta)
        except Exception as error:
            yield on_error(as_failure(error))
        else:
            if on_end:
                yield on_end()

    return StreamingResponse(events(), media_type=EVENT_STREAM, headers=STREAM_HEADERS)


def as_failure(error: Exception) -> SeatrialError:
    if isinstance(error, SeatrialError):
        return error
    return SeatrialError(f"The model failed to reply. {describe(error)[:300]}")
