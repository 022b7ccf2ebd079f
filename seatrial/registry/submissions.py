"""Submissions: claiming names, and changing status."""

import itertools
import secrets
import time
from collections.abc import Collection, Iterable
from typing import Any

import sqlalchemy as sa
from pydantic_core import to_jsonable_python

from seatrial.errors import Conflict, NotFound
from seatrial.registry.database import Database
from seatrial.registry.entry import Entry, timestamp
from seatrial.registry.events import Events
from seatrial.registry.logs import Logs, storable
from seatrial.registry.tables import history, reserved_names
from seatrial.registry.tables import submissions as table
from seatrial.submission import lifecycle, names
from seatrial.submission.lifecycle import Status
from seatrial.submission.records import Change

_NEW = {
    "members": (),
    "operator_token": False,
    "deploy": True,
    "status": Status.PENDING,
    "settled": False,
    "scoring": False,
    "prepared": False,
    "redeploying": False,
    "stages": (),
    "scores": {},
    "deployed_seconds": 0,
    "lease_expires": 0,
    "lease_calls": (),
    "interrupted": False,
}


class Submissions:
    def __init__(self, database: Database, logs: Logs, events: Events) -> None:
        self._db, self._logs, self._events = database, logs, events

    def get(self, submission_id: str, *, lock: bool = False) -> Entry:
        query = sa.select(table).where(table.c.id == storable(submission_id))
        if row := self._db.row(query.with_for_update() if lock else query):
            return Entry.model_validate(row._asdict())
        raise no_such(submission_id)

    def having(self, *statuses: Status) -> list[Entry]:
        return self._where(table.c.status.in_(statuses))

    def with_work(self) -> list[Entry]:
        return self._where(sa.or_(table.c.settled == sa.false(), table.c.scoring == sa.true()))

    def by_service(self, services: Collection[str]) -> dict[str, Entry]:
        ordered = sorted(services)
        batches = (ordered[start : start + 5000] for start in range(0, len(ordered), 5000))
        return {entry.service: entry for batch in batches for entry in self._where(table.c.service.in_(batch))}

    def by_idempotency_key(self, developer: str, key: str) -> Entry | None:
        return next(iter(self._where(table.c.developer == developer, table.c.idempotency_key == key)), None)

    def holding(self, column: str, reuse_key: str) -> list[str]:
        """Services whose files were made with that key, newest first."""
        query = sa.select(table.c.service).where(
            table.c[column] == reuse_key, table.c.prepared, table.c.status.in_(lifecycle.HOLDS_FILES)
        )
        return [row.service for row in self._db.rows(query.order_by(table.c.created_at.desc()).limit(3))]

    def count_active(self, developer: str) -> int:
        query = sa.select(sa.func.count()).where(table.c.developer == developer, table.c.status.in_(lifecycle.ACTIVE))
        return int(self._db.row(query)[0])

    def next_version(self, repo: str) -> int:
        """The first version whose service name, and so whose id, has never been issued or reserved."""
        last = self._db.row(sa.select(sa.func.max(table.c.version)).where(table.c.slug == names.slug(repo)))[0]
        versions = itertools.count((last or 0) + 1)
        return next(n for n in versions if not self._taken(names.service_name(names.submission_id(repo, n))))

    def claim(self, repo: str, version: int, actor: str, **columns: Any) -> Entry | None:
        """Make the pending record. None if another took the name first."""
        submission_id, now = names.submission_id(repo, version), time.time()
        identity = {
            "id": submission_id,
            "uid": secrets.token_hex(16),
            "service": names.service_name(submission_id),
            "slug": names.slug(repo),
            "version": version,
        }
        values = _NEW | identity | {"reason": "submitted", "created_at": now, "changed_at": now} | columns
        with self._db.write():
            if not self._db.insert_new(table, **to_jsonable_python(values)):
                return None
            self._record(submission_id, None, Status.PENDING, actor, "submitted")
            return self.get(submission_id)

    def reserve(self, services: Iterable[str]) -> None:
        """These names are never issued: something that we have no record of uses them."""
        for service in services:
            self._db.insert_new(reserved_names, service=storable(service), at=time.time())

    def update(self, submission_id: str, **columns: Any) -> None:
        self._db.run(table.update().where(table.c.id == submission_id).values(to_jsonable_python(columns)))

    def change(self, seen: Entry, status: Status, actor: str, reason: str, **columns: Any) -> Entry:
        """Compare and set: fails if the status has changed since `seen` was read. Leaves the record unsettled."""
        with self._db.write():
            entry = self.get(seen.id, lock=True)
            if entry.generation != seen.generation or status not in lifecycle.NEXT[entry.status]:
                raise Conflict(f"{entry.id} is {entry.status}, so it cannot become {status}.")
            reason = storable(reason)
            changed: dict[str, Any] = {"status": status, "reason": reason, "changed_at": time.time(), "scoring": False}
            changed["deployed_seconds"] = entry.hours_deployed * 3600
            if status is not Status.DEPLOYED:
                ended = {name: last for name, score in entry.scores.items() if (last := score.last_ended())}
                changed |= {"url": None, "host": None, "scores": ended}
            if status is not Status.PENDING:
                changed["hub_token"] = None
            self.request_work(entry, **(changed | columns))
            self._record(entry.id, entry.status, status, actor, reason)
            return self.get(entry.id)

    def request_work(self, entry: Entry, **columns: Any) -> None:
        """Call with the row locked. Whoever works on the submission drops that work and looks again."""
        afresh = {"generation": entry.generation + 1, "settled": False, "attempts": 0, "setback": None}
        self.update(entry.id, **(afresh | columns))

    def history(self, submission_id: str) -> list[Change]:
        query = sa.select(history).where(history.c.submission_id == submission_id).order_by(history.c.number)
        return [Change(timestamp=timestamp(row.at), **row._asdict()) for row in self._db.rows(query)]

    def _record(self, submission_id: str, previous: Status | None, status: Status, actor: str, reason: str) -> None:
        change = {"submission_id": submission_id, "previous": previous, "status": status}
        change |= {"actor": actor, "reason": reason}
        self._db.run(history.insert().values(at=time.time(), **change))
        self._logs.append(submission_id, f"Status is {status}, by {actor}: {reason}")
        self._events.announce(change)

    def _taken(self, service: str) -> bool:
        places = (sa.select(place.c.service).where(place.c.service == service) for place in (table, reserved_names))
        return self._db.row(sa.union_all(*places)) is not None

    def _where(self, *conditions: sa.ColumnElement[bool]) -> list[Entry]:
        query = sa.select(table).where(*conditions).order_by(table.c.created_at)
        return [Entry.model_validate(row._asdict()) for row in self._db.rows(query)]


def no_such(submission_id: str) -> NotFound:
    return NotFound(f"There is no submission {submission_id[:100]!a}. `seatrial list` shows the ids.")
