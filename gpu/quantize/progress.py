"""One progress figure for work on several threads, which is also where they learn to stop."""

import threading
import time

from seatrial.streams import Stopped
from seatrial.work.in_child import Reporter

SECONDS_BETWEEN_REPORTS = 0.25


class Progress:
    """Counts in stored bytes, the one size that every model knows before it starts."""

    def __init__(self, reporter: Reporter, total: int) -> None:
        self.stop = threading.Event()
        self._reporter, self._total = reporter, max(total, 1)
        self._done, self._next_report = 0.0, 0.0
        self._lock = threading.Lock()

    def check(self) -> None:
        if self.stop.is_set():
            raise Stopped

    def advance(self, amount: float) -> None:
        self.check()
        with self._lock:
            self._done += amount
            if (now := time.monotonic()) >= self._next_report:
                self._next_report = now + SECONDS_BETWEEN_REPORTS
                self._reporter.progress(min(int(self._done), self._total - 1), self._total)

    def finish(self) -> None:
        self._reporter.progress(self._total, self._total)
