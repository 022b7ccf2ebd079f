"""API keys, stored as digests, and what each has spent of its rate limits."""

import re
import secrets
import time

import sqlalchemy as sa

from seatrial.callers import OPERATOR, Caller, digest
from seatrial.errors import Busy, InvalidInput, NotFound
from seatrial.registry.database import Database
from seatrial.registry.logs import storable
from seatrial.registry.tables import keys, rates


class Keys:
    def __init__(self, database: Database) -> None:
        self._db = database

    def create(self, name: str, *, admin: bool = False) -> str:
        if not re.fullmatch(r"[A-Za-z0-9][\w.@-]{0,62}", name, re.ASCII):
            raise InvalidInput(f"{name[:100]!a} cannot name a key. Use up to 63 letters, digits and . _ @ -.")
        if name == OPERATOR.name and not admin:
            raise InvalidInput("`operator` owns what is submitted from the command line. Add --admin, or rename it.")
        key = f"st_{secrets.token_urlsafe(32)}"
        self._db.run(keys.insert().values(digest=digest(key), name=name, admin=admin, created_at=time.time()))
        return key

    def revoke(self, name: str) -> int:
        """Revokes every key of that name, and counts them."""
        named = keys.c.name == storable(name)
        if not self._db.row(sa.select(keys.c.name).where(named)):
            raise NotFound(f"There is no key named {name[:100]!a}.")
        return self._db.run(keys.update().where(named, keys.c.revoked_at.is_(None)).values(revoked_at=time.time()))

    def caller(self, key_digest: str) -> Caller | None:
        row = self._db.row(sa.select(keys).where(keys.c.digest == key_digest, keys.c.revoked_at.is_(None)))
        return Caller(name=row.name, admin=row.admin, key=row.digest) if row else None

    def spend(self, what: str, who: str, per_minute: int) -> None:
        """Counted here and not in memory, since any number of functions may serve one developer."""
        minute, second = divmod(int(time.time()), 60)
        key = {"subject": f"{what}:{who}", "minute": minute}
        with self._db.write():
            self._db.add(rates, key, requests=1)
            spent = self._db.row(sa.select(rates.c.requests).filter_by(**key)).requests
        if spent > per_minute:
            raise Busy(f"The limit is {per_minute} {what} a minute. Try again in {60 - second} s.", 60 - second)

    def forget_old_rates(self) -> None:
        self._db.run(rates.delete().where(rates.c.minute < int(time.time()) // 60 - 1))
