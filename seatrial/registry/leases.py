"""One worker holds a submission at a time. docs/operating.md says who holds what."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from seatrial.errors import Superseded
from seatrial.registry.database import Database
from seatrial.registry.entry import Entry
from seatrial.registry.submissions import Submissions
from seatrial.values import Value
from seatrial.work import processes


class Lease(Value):
    submission_id: str
    number: int


def is_held(entry: Entry) -> bool:
    holder = entry.lease_holder
    return holder is not None and entry.lease_expires > time.time() and not processes.is_dead(holder)


class Leases:
    def __init__(self, database: Database, submissions: Submissions) -> None:
        self._db, self._submissions = database, submissions

    def acquire(self, submission_id: str, seconds: float) -> tuple[Lease, Entry] | None:
        """The lease, and the record as its last holder left it. None if it is held, or there is nothing to do."""
        with self._db.write():
            entry = self._submissions.get(submission_id, lock=True)
            if is_held(entry) or not entry.has_work:
                return None
            lease = Lease(submission_id=submission_id, number=entry.lease_number + 1)
            self._submissions.update(
                submission_id,
                lease_number=lease.number,
                lease_holder=processes.identity(),
                lease_expires=time.time() + seconds,
                interrupted=entry.interrupted or entry.lease_holder is not None,
            )
            return lease, entry

    @contextmanager
    def fenced(self, lease: Lease) -> Iterator[Entry]:
        """A transaction that only the lease's holder can open."""
        with self._db.write():
            entry = self._submissions.get(lease.submission_id, lock=True)
            if entry.lease_number != lease.number or entry.lease_holder is None:
                raise Superseded(f"Another worker has taken over {lease.submission_id}.")
            yield entry

    def renew(self, lease: Lease, seconds: float) -> None:
        with self.fenced(lease):
            self._submissions.update(lease.submission_id, lease_expires=time.time() + seconds)

    def note_call(self, lease: Lease, call_id: str) -> int:
        """Record a remote call for a takeover to cancel. Returns how often it has been noted."""
        with self.fenced(lease) as entry:
            self._submissions.update(entry.id, lease_calls=(*entry.lease_calls, call_id))
            return entry.lease_calls.count(call_id) + 1

    def release(self, lease: Lease) -> None:
        with self.fenced(lease):
            self._submissions.update(lease.submission_id, lease_holder=None, lease_expires=time.time(), lease_calls=())
