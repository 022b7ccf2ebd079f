"""One worker holds a submission at a time. docs/operating.md says who holds what."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from seatrial.errors import Superseded
from seatrial.registry.entry import Entry, LeaseState
from seatrial.registry.sql.database import Database
from seatrial.registry.sql.tables import submissions as table
from seatrial.registry.submissions import Submissions
from seatrial.values import Value
from seatrial.work import processes


class Lease(Value):
    submission_id: str
    number: int


def is_held(entry: Entry) -> bool:
    return is_live(entry.lease.holder, entry.lease.expires)


def is_live(holder: str | None, expires: float) -> bool:
    return holder is not None and expires > time.time() and not processes.is_dead(holder)


class Leases:
    def __init__(self, database: Database, submissions: Submissions) -> None:
        self._db, self._submissions = database, submissions

    def acquire(self, submission_id: str, seconds: float) -> tuple[Lease, Entry] | None:
        """The lease, and the record as its last holder left it. None if it is held, or there is nothing to do."""
        with self._db.write():
            entry = self._submissions.get(submission_id, lock=True)
            if is_held(entry) or not entry.has_work:
                return None
            lease = Lease(submission_id=submission_id, number=entry.lease.number + 1)
            expires = time.time() + seconds
            self._store(lease, entry.lease.replace(number=lease.number, holder=processes.identity(), expires=expires))
            if entry.lease.holder is not None:
                self._submissions.update(submission_id, interrupted=True)
            return lease, entry

    @contextmanager
    def fenced(self, lease: Lease) -> Iterator[Entry]:
        """A transaction that only the lease's holder can open."""
        with self._db.write():
            entry = self._submissions.get(lease.submission_id, lock=True)
            if entry.lease.number != lease.number or entry.lease.holder is None:
                raise Superseded(f"Another worker has taken over {lease.submission_id}.")
            yield entry

    def renew(self, lease: Lease, seconds: float) -> None:
        with self.fenced(lease) as entry:
            self._store(lease, entry.lease.replace(expires=time.time() + seconds))

    def note_call(self, lease: Lease, call_id: str) -> int:
        """Record a remote call for a takeover to cancel. Returns how often it has been noted."""
        with self.fenced(lease) as entry:
            self._store(lease, entry.lease.replace(calls=(*entry.lease.calls, call_id)))
            return entry.lease.calls.count(call_id) + 1

    def forget_call(self, lease: Lease, call_id: str) -> None:
        """Take back one `note_call`, for a start that was preempted and so must not count as a crash."""
        with self.fenced(lease) as entry:
            calls = list(entry.lease.calls)
            calls.remove(call_id)
            self._store(lease, entry.lease.replace(calls=tuple(calls)))

    def release(self, lease: Lease) -> None:
        with self.fenced(lease) as entry:
            self._store(lease, entry.lease.replace(holder=None, expires=time.time(), calls=()))

    def _store(self, lease: Lease, state: LeaseState) -> None:
        self._db.run(table.update().where(table.c.id == lease.submission_id).values(state.model_dump(by_alias=True)))
