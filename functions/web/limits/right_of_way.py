"""Makes work that can wait do so while another caller's quick request is under way.

One process runs one request's Python at a time, so any work that starts slows the requests that are under way.
"""

import asyncio
import math
import random
from collections.abc import Iterator
from contextlib import contextmanager
from time import monotonic

HELD_SECONDS = 0.1
"""A request that takes longer than this is waiting for a model or for the Hub, and no longer needs the server."""
MAX_WAIT_SECONDS = 0.2
MAX_POLL_SECONDS = 0.04


class RightOfWay:
    def __init__(self) -> None:
        self._held_until: dict[object, float] = {}
        self._free_at = -math.inf  # This is kept apart because other threads read it while the dict changes.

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
        return monotonic() < self._free_at

    async def give_way(self) -> None:
        deadline = monotonic() + MAX_WAIT_SECONDS
        while self.is_taken() and (left := deadline - monotonic()) > 0:
            # Each looks again at a moment of its own, so that those who waited do not all start together.
            await asyncio.sleep(min(random.uniform(0, MAX_POLL_SECONDS), left))
