"""A worker's hold on one submission: its lease, its heartbeat, and every write made under it."""

import contextlib
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Self, Unpack

from functions.context import Platform
from seatrial.errors import Conflict, Superseded, Unavailable
from seatrial.registry.changes import Changes
from seatrial.registry.entry import Entry
from seatrial.registry.leases import Lease
from seatrial.submission.lifecycle import Status
from seatrial.submission.records import Stage
from seatrial.work import processes
from seatrial.work.children import RUN_MARK

if TYPE_CHECKING:
    from infra.services import Services

WATCH_SECONDS = 0.25

OnProgress = Callable[[int, int], None]


class Hold:
    def __init__(
        self, platform: Platform, lease: Lease, entry: Entry, attended: bool, on_progress: OnProgress | None
    ) -> None:
        self.platform, self.lease, self.entry = platform, lease, entry
        self.attended = attended
        self.environment = platform.environment_of(entry)
        self.mark = entry.uid
        self._registry, self._on_progress = platform.registry, on_progress
        self._seconds = platform.settings.recovery.lease_seconds
        self._seen, self._renewed, self._lost = entry, time.monotonic(), False
        # Until a takeover is finished the lease is not released, so that the next holder finishes it.
        self._taken_over = entry.lease.holder is None
        self._done = threading.Event()
        self._heartbeat = threading.Thread(target=self._beat, daemon=True)

    @property
    def services(self) -> "Services":
        return self.platform.services_of(self.entry)

    def __enter__(self) -> Self:
        self._heartbeat.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        with contextlib.suppress(Superseded, Unavailable):  # released already, or it will run out
            if self._taken_over:
                self._registry.leases.release(self.lease)
        self._heartbeat.join(1)

    def take_over(self, left: Entry) -> None:
        """A lease fences only the registry, so whatever the last holder started must end before we touch anything."""
        if call := self.platform.worker.own_call():
            self.note_call(call)
        if left.lease.holder is None:
            return
        where, pid, _ = left.lease.holder.rsplit(" ", 2)
        if where == processes.machine() and int(pid) != os.getpid() and not processes.is_dead(left.lease.holder):
            with contextlib.suppress(ProcessLookupError):
                os.kill(int(pid), signal.SIGKILL)  # frozen past its lease: it would act on what it last saw
        ended = processes.end_marked(RUN_MARK, self.mark)
        calls = set(left.lease.calls) - {call}
        self.platform.worker.cancel(calls)
        self._taken_over = True
        self.log(f"The last worker stopped. Took over, and ended {ended + len(calls)} of its tasks.", "WARNING")

    def next_work(self) -> bool:
        """Releases in the same transaction that finds nothing to do, so that no request can fall in between."""
        with self._registry.leases.fenced(self.lease) as entry:
            runs_scorers = entry.work.scoring and not self.attended
            if (entry.work.settled and not runs_scorers) or self._registry.queue.holds_back(entry):
                self._registry.leases.release(self.lease)
                return False
            self._registry.submissions.update(entry.id, attempts=entry.work.attempts + 1, setback=None)
            self.entry = self._registry.submissions.get(entry.id)
            return True

    @contextlib.contextmanager
    def current(self) -> Iterator[Entry]:
        """A transaction that opens only while our work is still wanted."""
        with self._registry.leases.fenced(self.lease) as entry:
            self._raise_if_newer(entry)
            yield entry
            latest = self._registry.submissions.get(entry.id)
        self.entry = latest

    def update(self, **changes: Unpack[Changes]) -> None:
        with self.current() as entry:
            self._registry.submissions.update(entry.id, **changes)

    def become(self, status: Status, reason: str, **changes: Unpack[Changes]) -> None:
        with self.current() as entry:
            self._registry.submissions.change(entry, status, "pipeline", reason, **changes)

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

    def sleep(self, seconds: float) -> None:
        """Ends early, by raising, when the work is no longer wanted."""
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0:
            self.check()
            time.sleep(min(left, WATCH_SECONDS))

    @contextlib.contextmanager
    def stage(self, name: str) -> Iterator[None]:
        with self.current():
            self._note(Stage(name=name, seconds=None), f"Stage {name} started")
        started = time.monotonic()
        try:
            yield
        except BaseException as error:
            seconds, cancelled = time.monotonic() - started, isinstance(error, Superseded)
            stage = Stage(name=name, seconds=seconds, failed=True, cancelled=cancelled)
            with contextlib.suppress(Superseded, Unavailable):
                self._note(stage, f"Stage {name} {'stopped' if cancelled else 'failed'} after {seconds:.2f} s")
            raise
        seconds = time.monotonic() - started
        self._note(Stage(name=name, seconds=seconds), f"Stage {name} finished in {seconds:.2f} s")

    @contextlib.contextmanager
    def stack(self) -> Iterator[None]:
        """Around each operation on the stack: one that is cut short leaves a lock, which the next must clear."""
        with self.current() as entry:
            self._registry.submissions.update(entry.id, interrupted=True)
        if entry.work.interrupted:
            self.services.unlock(entry.service, self)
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
            stages = (*(earlier for earlier in entry.results.stages if earlier.name != stage.name), stage)
            self._registry.submissions.update(entry.id, stages=stages)
            self._registry.logs.append(entry.id, line, "WARNING" if stage.failed else "INFO")

    def _raise_if_newer(self, entry: Entry) -> None:
        if entry.work.generation > self.entry.work.generation:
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
