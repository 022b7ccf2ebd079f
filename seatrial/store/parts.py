"""Cuts a stream of writes into equal parts and sends a few at once."""

import math
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Self

UPLOADS_AT_ONCE = 4
SMALLEST_PART = 8 * 2**20
MAX_PARTS = 10_000


def part_size(file_size: int) -> int:
    return max(SMALLEST_PART, math.ceil(file_size / MAX_PARTS))


class PartBuffer:
    """`write` blocks while every sender is busy, which is what slows the reader down to the store's speed."""

    def __init__(self, size: int, send: Callable[[int, bytes], None]) -> None:
        self._part, self._filled, self._number = memoryview(bytearray(size)), 0, 0
        self._send = send
        self._pool = ThreadPoolExecutor(UPLOADS_AT_ONCE)
        self._sending: deque[Future[None]] = deque()

    def write(self, data: bytes | memoryview) -> None:
        rest = memoryview(data)
        while rest:
            count = min(len(rest), len(self._part) - self._filled)
            self._part[self._filled : self._filled + count] = rest[:count]
            self._filled += count
            rest = rest[count:]
            if self._filled == len(self._part):
                self._flush()

    def _flush(self) -> None:
        while self._sending and (len(self._sending) > UPLOADS_AT_ONCE or self._sending[0].done()):
            self._sending.popleft().result()
        self._number += 1
        self._sending.append(self._pool.submit(self._send, self._number, bytes(self._part[: self._filled])))
        self._filled = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        try:
            if failure is None:
                if self._filled:
                    self._flush()
                for sending in self._sending:
                    sending.result()
        finally:
            # Waits, because a part that lands after the abort would be stored for ever.
            self._pool.shutdown(cancel_futures=True)
