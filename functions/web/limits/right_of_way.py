"""Makes work that can wait do so while another caller's quick request is under way.

One process runs one request's Python at a time, so any work that starts slows the requests that are under way.
"""

import asyncio
import math
import random
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from time import monotonic, sleep
from weakref import WeakValueDictionary

HELD_SECONDS = 0.1
"""A request that takes longer than this is waiting for a model or for the Hub, and no longer needs the server."""
TURN_SECONDS = 0.015
"""Those who give way start this far apart, or a short lull would let in more than the server can finish in it."""
MAX_WAIT_SECONDS = 0.2
"""For a turn, and then again for a gap. So each caller still makes progress on a server that is never idle."""
MAX_LINE_SECONDS = 10
MAX_PAUSE_SECONDS = 0.01
"""Between two small steps of long work. On a server that is never idle, such work gets about a tenth of the time."""
POLL_SECONDS = 0.005


class RightOfWay:
    def __init__(self) -> None:
        self._held_until: dict[object, float] = {}
        self._free_at = -math.inf  # This is kept apart because other threads read it while the dict changes.
        self._turn_ends_at = -math.inf
        self._lines: WeakValueDictionary[tuple[str, str], asyncio.Lock] = WeakValueDictionary()
        # Each look at the clock interrupts the request that is under way, so only the holders of these two look.
        self._heads_of_lines, self._overdue = asyncio.Lock(), asyncio.Lock()

    @contextmanager
    def taken(self) -> Iterator[None]:
        request = object()
        self._free_at = self._held_until[request] = monotonic() + HELD_SECONDS
        try:
            yield
        finally:
            del self._held_until[request]
            self._free_at = next(reversed(self._held_until.values()), -math.inf)

    def is_taken(self) -> bool:
        """By a quick request, or by one that gave way and has just had its turn."""
        return monotonic() < max(self._free_at, self._turn_ends_at)

    def pause(self) -> None:
        """For a thread that does long work in steps of a millisecond or two. Call it between steps."""
        for _ in range(round(MAX_PAUSE_SECONDS / POLL_SECONDS)):
            if self.is_taken():
                sleep(POLL_SECONDS)

    async def give_way(self, who: str, kind: str) -> None:
        """Each caller has a line for each kind of work, so a crowd holds up only those who are part of it."""
        line = self._lines.setdefault((who, kind), asyncio.Lock())
        patience = MAX_LINE_SECONDS * random.uniform(0.5, 1)  # Those who came together must not all leave together.
        try:
            async with asyncio.timeout(patience), line, asyncio.timeout(MAX_WAIT_SECONDS), self._heads_of_lines:
                while self.is_taken():
                    await asyncio.sleep(POLL_SECONDS)
        except TimeoutError:
            # There are more who wait than turns. They can still start between two quick requests, and not during one.
            with suppress(TimeoutError):
                async with asyncio.timeout(MAX_WAIT_SECONDS), self._overdue:
                    while monotonic() < self._free_at:
                        await asyncio.sleep(POLL_SECONDS)
        self._turn_ends_at = monotonic() + TURN_SECONDS
