"""Aliases: stable names for whichever submission has been promoted."""

import re

import sqlalchemy as sa

from seatrial.errors import Conflict, InvalidInput, NotFound
from seatrial.registry.database import Database
from seatrial.registry.submissions import Submissions
from seatrial.registry.tables import aliases
from seatrial.submission.lifecycle import Status
from seatrial.values import Value

_NAME = re.compile(r"[a-z][a-z0-9.-]{0,62}")  # no underscore, which every id has


class Alias(Value):
    name: str
    current: str
    previous: str | None


def check_alias_name(name: str) -> None:
    if not _NAME.fullmatch(name):
        raise InvalidInput(f"{name[:100]!a} cannot be an alias. Use lower-case letters, digits, dots and hyphens.")


class Aliases:
    def __init__(self, database: Database, submissions: Submissions) -> None:
        self._db, self._submissions = database, submissions

    def all(self) -> list[Alias]:
        return [Alias(**row._asdict()) for row in self._db.rows(sa.select(aliases).order_by(aliases.c.name))]

    def find(self, name: str) -> Alias | None:
        row = _NAME.fullmatch(name) and self._db.row(sa.select(aliases).where(aliases.c.name == name))
        return Alias(**row._asdict()) if row else None

    def naming(self, submission_id: str) -> list[Alias]:
        return [alias for alias in self.all() if submission_id in (alias.current, alias.previous)]

    def move(self, name: str, submission_id: str) -> Alias:
        with self._db.write():
            self._db.serialize("aliases")
            entry = self._submissions.get(submission_id, lock=True)  # so that it cannot be retired meanwhile
            if entry.status is not Status.DEPLOYED:
                raise Conflict(f"{name} stays where it is, since {entry.id} is {entry.status}. Deploy it first.")
            old = self.find(name)
            if old and old.current == submission_id:
                return old
            alias = Alias(name=name, current=submission_id, previous=old.current if old else None)
            self._db.put(aliases, **alias.model_dump())
            return alias

    def roll_back(self, name: str) -> Alias:
        with self._db.write():
            self._db.serialize("aliases")
            if (alias := self.find(name)) is None:
                raise NotFound(f"There is no alias {name[:100]!a}. `seatrial aliases` lists them.")
            if alias.previous is None:
                raise Conflict(f"{name} has only ever pointed to {alias.current}, so there is nothing to go back to.")
            return self.move(name, alias.previous)
