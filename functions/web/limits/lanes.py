"""Each kind of request has slots of its own, so that control never waits behind traffic."""

import asyncio
import re
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from seatrial.config.settings import Limits
from seatrial.errors import Busy, Unavailable

RETRY_SECONDS = 2
QUEUED_PREFLIGHTS = 24

_REPLIES = re.compile(
    r"/v1/(chat/)?completions|/models/[^/]+/chat|/.+/(sleep|wake)|/battles|/console/(chat|arena|fleet/sweep)"
)
_STRESS = re.compile(r"/models/[^/]+/stress")
_PREFLIGHTS = re.compile(r"/models/(submit|plan)|/console/submit|/.+/resubmit|/comparisons|/console/compare")
_EXPORTS = re.compile(r"/leaderboard|/console/leaderboard\.csv|(/models/[^/]+)?/preferences|.*/export\.\w+")


class Lane:
    """A caller gets a slot only while it holds fewer than are free, so no caller can take more than half."""

    def __init__(self, name: str, slots: int, *, per_caller: int, queue: int = 0, wait_seconds: float = 0) -> None:
        self.name, self.slots = name, slots
        self._per_caller, self._queue, self._wait_seconds = per_caller, queue, wait_seconds
        self._running: Counter[str] = Counter()
        self._waiting: Counter[str] = Counter()
        self._freed = asyncio.Event()

    @property
    def running(self) -> int:
        return self._running.total()

    @property
    def waiting(self) -> int:
        return self._waiting.total()

    @asynccontextmanager
    async def slot(self, who: str) -> AsyncIterator[None]:
        if not self._has_room(who):
            await self._wait_for_room(who)
        self._running[who] += 1
        try:
            yield
        finally:
            subtract(self._running, who, 1)
            self._freed.set()
            self._freed = asyncio.Event()

    def _has_room(self, who: str) -> bool:
        return self._running[who] < min(self._per_caller, self.slots - self.running)

    async def _wait_for_room(self, who: str) -> None:
        if self._waiting[who] >= self._queue:
            raise self._refusal(who)
        self._waiting[who] += 1
        try:
            async with asyncio.timeout(self._wait_seconds):
                while not self._has_room(who):
                    await self._freed.wait()
        except TimeoutError:
            raise self._refusal(who) from None
        finally:
            subtract(self._waiting, who, 1)

    def _refusal(self, who: str) -> Unavailable:
        if held := self._running[who]:
            return Busy(
                f"You have {held} {self.name} in progress, which is your share. Try again when one has ended.",
                RETRY_SECONDS,
            )
        return Unavailable(f"The server has no room for more {self.name}. Try again shortly.", RETRY_SECONDS)


class Lanes:
    def __init__(self, limits: Limits) -> None:
        self.replies = Lane("replies", limits.open_replies, per_caller=limits.open_replies)
        self.preflights = Lane(
            "preflights", limits.preflights, per_caller=limits.preflights, queue=QUEUED_PREFLIGHTS, wait_seconds=60
        )
        self.hub_events = Lane("webhooks", 8, per_caller=4, queue=64, wait_seconds=10)
        self.exports = Lane("exports", 16, per_caller=4, queue=64, wait_seconds=30)
        self.control = Lane("requests", 64, per_caller=8, queue=256, wait_seconds=30)
        self.all = (self.replies, self.preflights, self.hub_events, self.exports, self.control)

    def of(self, method: str, path: str) -> Lane:
        """A route that waits for a model or for the Hub must be named here. Any other is taken to be quick."""
        if (method == "POST" and _REPLIES.fullmatch(path)) or _STRESS.fullmatch(path):
            return self.replies
        if method == "POST" and _PREFLIGHTS.fullmatch(path):
            return self.preflights
        if path == "/webhooks/hub":
            return self.hub_events
        if _EXPORTS.fullmatch(path):
            return self.exports
        return self.control


def subtract(counts: Counter[str], who: str, amount: int) -> None:
    """A count that reaches zero is dropped, so that memory does not grow with the callers who have come and gone."""
    counts[who] -= amount
    if not counts[who]:
        del counts[who]
