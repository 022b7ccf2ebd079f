"""Slows down a caller whose requests keep being refused.

A refusal is cheap but not free, and a caller that retries at once would spend all of the server's time on them.
"""

import asyncio
from time import monotonic

from cachetools import TTLCache

SECONDS_PER_ANSWER = 0.02
BYTES_PER_SECOND = 2 * 2**20
BURST_SECONDS = 2
MAX_WAIT_SECONDS = 2
CALLERS = 10_000


class Pacer:
    """Each answer adds to a caller's debt, which time pays off. A caller waits for whatever exceeds the burst."""

    def __init__(self) -> None:
        self._paid_at: TTLCache[str, float] = TTLCache(CALLERS, BURST_SECONDS + MAX_WAIT_SECONDS, monotonic)

    def charge(self, who: str, size: int) -> None:
        now = monotonic()
        paid_at = max(self._paid_at.get(who, now), now) + SECONDS_PER_ANSWER + size / BYTES_PER_SECOND
        self._paid_at[who] = min(paid_at, now + BURST_SECONDS + MAX_WAIT_SECONDS)

    def seconds_to_wait(self, who: str) -> float:
        return max(0, self._paid_at.get(who, 0) - monotonic() - BURST_SECONDS)

    async def wait(self, who: str) -> None:
        if seconds := self.seconds_to_wait(who):
            await asyncio.sleep(seconds)
