"""Slows down a caller whose requests keep being refused.

A refusal is cheap but not free, and a caller that retries at once would spend all of the server's time on them.
"""

import asyncio
import random
from collections import Counter
from time import monotonic

from cachetools import TTLCache

from functions.web.limits.lanes import subtract

SECONDS_PER_ANSWER = 0.02
SECONDS_PER_RETRY_LATER = 0.2
"""A 429 or 503 costs more, since it has told its caller when to come back."""
BYTES_PER_SECOND = 2 * 2**20
BURST_SECONDS = 2
MAX_WAIT_SECONDS = 2
SECONDS_PER_WAITER = 0.25
MAX_CROWD_SECONDS = 10
CALLERS = 10_000


class Pacer:
    """Each answer adds to a caller's debt, which time pays off. A caller waits for whatever exceeds the burst."""

    def __init__(self) -> None:
        self._paid_at: TTLCache[str, float] = TTLCache(CALLERS, BURST_SECONDS + MAX_WAIT_SECONDS, monotonic)
        self._waiting: Counter[str] = Counter()

    def charge(self, who: str, size: int, status: int = 200) -> None:
        now, seconds = monotonic(), SECONDS_PER_RETRY_LATER if status in (429, 503) else SECONDS_PER_ANSWER
        paid_at = max(self._paid_at.get(who, now), now) + seconds + size / BYTES_PER_SECOND
        self._paid_at[who] = min(paid_at, now + BURST_SECONDS + MAX_WAIT_SECONDS)

    def use_up_burst(self, who: str) -> None:
        self._paid_at[who] = max(self._paid_at.get(who, 0), monotonic() + BURST_SECONDS)

    def seconds_to_wait(self, who: str) -> float:
        debt = self._paid_at.get(who, 0) - monotonic() - BURST_SECONDS
        # Many connections must not buy more answers than one. The jitter keeps them from all coming back at once.
        crowd = min(self._waiting[who] * SECONDS_PER_WAITER, MAX_CROWD_SECONDS) * random.uniform(0.5, 1)
        return max(debt, crowd)

    def is_slowed(self, who: str) -> bool:
        return self.seconds_to_wait(who) > 0

    def is_in_debt(self, who: str) -> bool:
        return self._paid_at.get(who, 0) > monotonic()

    async def wait(self, who: str) -> bool:
        """Returns whether there was anything to wait for."""
        if seconds := self.seconds_to_wait(who):
            self._waiting[who] += 1
            try:
                await asyncio.sleep(seconds)
            finally:
                subtract(self._waiting, who, 1)
        return seconds > 0
