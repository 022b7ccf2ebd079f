"""Lets one key's burst of requests in a few at a time.

Two hundred that start together are within a developer's rate, and would still keep the server busy for seconds.
"""

from time import monotonic

from cachetools import TTLCache

AT_ONCE = 8
TIMES_THE_RATE = 2
"""The rest are let in this many times as fast as the developer's rate, so steady traffic never waits."""
MIN_PER_SECOND = 20
"""The server can always take this many, and under a low rate a refusal must still come quickly."""
MAX_WAIT_SECONDS = 10
KEYS = 10_000


class Bursts:
    def __init__(self, requests_per_minute: int) -> None:
        self._gap = 1 / max(requests_per_minute / 60 * TIMES_THE_RATE, MIN_PER_SECOND)
        self._credit = (AT_ONCE - 1) * self._gap
        self._next_turn: TTLCache[tuple[str, str], float] = TTLCache(KEYS, MAX_WAIT_SECONDS + self._credit, monotonic)

    def take_turn(self, key_digest: str, lane: str) -> float:
        """Gives the seconds to wait. Each lane has its own turns, so that a teardown does not queue behind chats."""
        now = monotonic()
        turn = max(self._next_turn.get((key_digest, lane), now - self._credit), now - self._credit)
        turn = min(turn, now + MAX_WAIT_SECONDS)
        self._next_turn[key_digest, lane] = turn + self._gap
        return max(0, turn - now)
