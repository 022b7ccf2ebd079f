"""A worker's hold on one submission: its lease, its heartbeat, and every write made under it."""

import contextlib
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any, Self

from functions.context import Platform
from seatrial.errors import Conflict, Superseded, Unavailable
from seatrial.registry.entry import Entry
from seatrial.registry.leases import Lease
from seatrial.submission.lifecycle import Status
from seatrial.submission.records import Stage
from seatrial.work import processes
from seatrial.work.children import RUN_MARK

WATCH_SECONDS = 0.25

OnProgress = Callable[[int, int], None]


class Hold:
    def __init__(self, platform: Platform, lease: Lease, entry: Entry, on_progress: OnProgress | None) -> None:
        self.platform, self.lease, self.entry = platform, lease, entry
        self.mark = entry.uid
        self._registry, self._on_progress = platform.registry, on_progress
        self._seconds = platform.settings.recovery.lease_seconds
        self._seen, self._renewed, self._lost = entry, time.monotonic(), False
        self._alone = entry.lease_holder is None  # until then, the next holder must find a takeover to finish
        self._done = threading.Event()
        self._heartbeat = threading.Thread(target=self._beat, daemon=True)

    def __enter__(self) -> Self:
        self._heartbeat.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        with contextlib.suppress(Superseded, Unavailable):  # released already, or it will run out
            if self._alone:
                self._registry.leases.release(self.lease)
        self._heartbeat.join(1)

    def take_over(self, left: Entry) -> None:
        """A lease fences only the registry, so whatever the last holder started must end before we touch anything."""
        if call := self.platform.worker.own_call():
            self.note_call(call)
        if left.lease_holder is None:
            return
        where, pid, _ = left.lease_holder.rsplit(" ", 2)
        if where == processes.machine() and int(pid) != os.getpid() and not processes.is_dead(left.lease_holder):
            with contextlib.suppress(ProcessLookupError):
                os.kill(int(pid), signal.SIGKILL)  # frozen past its lease: it would act on what it last saw
        ended = processes.end_marked(RUN_MARK, self.mark)
        calls = set(left.lease_calls) - {call}
        self.platform.worker.cancel(calls)
        self._alone = True
        self.log(f"The last worker stopped. Took over, and ended {ended + len(calls)} of its tasks.", "WARNING")

    def next_work(self, *, scoring: bool) -> Entry | None:
        """Releases in the same transaction that finds nothing to do, so that no request can fall in between."""
        with self._registry.leases.fenced(self.lease) as entry:
            if entry.settled and not (scoring and entry.scoring):
                self._registry.leases.release(self.lease)
                return None
            self._registry.submissions.update(entry.id, attempts=entry.attempts + 1, setback=None)
            self.entry = entry.replace(attempts=entry.attempts + 1)
            return self.entry

    @contextlib.contextmanager
    def current(self) -> Iterator[Entry]:
        """A transaction that opens only while our work is still wanted."""
        with self._registry.leases.fenced(self.lease) as entry:
            self._raise_if_newer(entry)
            yield entry
            latest = self._registry.submissions.get(entry.id)
        self.entry = latest

    def update(self, **columns: Any) -> None:
        with self.current() as entry:
            self._registry.submissions.update(entry.id, **columns)

    def become(self, status: Status, reason: str, **columns: Any) -> None:
        with self.current() as entry:
            self._registry.submissions.change(entry, status, "pipeline", reason, **columns)

    def log(self, entry: str, level: str = "INFO") -> None:
        with self._registry.leases.fenced(self.lease):
            self._registry.logs.append(self.lease.submission_id, entry, level)

    def progress(self, done: int, total: int) -> None:
        if self._on_progress:
            self._on_progress(done, total)

    def note_call(self, call_id: str) -> None:
        self._registry.leases.note_call(self.lease, call_id)

    def check(self) -> None:
        if self._lost or time.monotonic() - self._renewed > self._seconds:
            raise Superseded(f"The lease on {self.entry.id} ran out. The sweep will take the work up again.")
        self._raise_if_newer(self._seen)

    @contextlib.contextmanager
    def stage(self, name: str) -> Iterator[None]:
        with self.current():
            self._note(Stage(name=name, seconds=None), f"Stage {name} started")
        started = time.monotonic()
        try:
            yield
        except BaseException as error:
            seconds, how = time.monotonic() - started, "stopped" if isinstance(error, Superseded) else "failed"
            with contextlib.suppress(Superseded, Unavailable):
                self._note(Stage(name=name, seconds=seconds, failed=True), f"Stage {name} {how} after {seconds:.2f} s")
            raise
        seconds = time.monotonic() - started
        self._note(Stage(name=name, seconds=seconds), f"Stage {name} finished in {seconds:.2f} s")

    @contextlib.contextmanager
    def stack(self) -> Iterator[None]:
        """Around each operation on the stack: one that is cut short leaves a lock, which the next must clear."""
        with self.current() as entry:
            self._registry.submissions.update(entry.id, interrupted=True)
        if entry.interrupted:
            self.platform.services.unlock(entry.service, self)
        try:
            yield
        except Conflict:  # the lock is somebody's who runs Pulumi by hand, and is not ours to clear next time
            self._left_clean()
            raise
        self._left_clean()

    def _left_clean(self) -> None:
        with self._registry.leases.fenced(self.lease) as entry:
            self._registry.submissions.update(entry.id, interrupted=False)

    def _note(self, stage: Stage, line: str) -> None:
        with self._registry.leases.fenced(self.lease) as entry:
            stages = (*(earlier for earlier in entry.stages if earlier.name != stage.name), stage)
            self._registry.submissions.update(entry.id, stages=stages)
            self._registry.logs.append(entry.id, line, "WARNING" if stage.failed else "INFO")

    def _raise_if_newer(self, entry: Entry) -> None:
        if entry.generation > self.entry.generation:
            raise Superseded(f"{entry.id} is now {entry.status}.")

    def _beat(self) -> None:
        while not self._done.wait(WATCH_SECONDS):
            try:
                if (now := time.monotonic()) - self._renewed > self._seconds / 4:
                    self._registry.leases.renew(self.lease, self._seconds)
                    self._renewed = now
                self._seen = self._registry.submissions.get(self.lease.submission_id)
            except Unavailable:
                continue  # `check` ends the work if this lasts as long as the lease
            except Superseded:
                self._lost = True
                return
