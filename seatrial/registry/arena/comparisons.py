"""Comparisons. Each reply and verdict is stored as it comes, so that a broken run goes on where it stopped."""

import secrets
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import sqlalchemy as sa

from seatrial.comparing.prompts import Prompt
from seatrial.comparing.records import ComparedPrompt, ComparedReply, Comparison, ComparisonStatus, Findings, Verdict
from seatrial.errors import NotFound, Superseded
from seatrial.registry.entry import timestamp
from seatrial.registry.logs import storable
from seatrial.registry.sql.database import Database
from seatrial.registry.sql.tables import comparison_prompts as prompts_table
from seatrial.registry.sql.tables import comparison_replies as replies_table
from seatrial.registry.sql.tables import comparison_verdicts as verdicts_table
from seatrial.registry.sql.tables import comparisons as table
from seatrial.submission.inspection import ModelFacts
from seatrial.values import Value
from seatrial.work import processes


class ComparisonPlan(Value):
    """What is fixed when a comparison is made."""

    title: str
    submission_ids: tuple[str, ...]
    prompts: int
    repeated_prompts: int
    judged_prompts: int
    judge: str | None = None
    """The name of the judge or of the reward model. None when every prompt has `expected`."""
    judge_url: str | None = None
    reward: ModelFacts | None = None
    operator_token: bool = False
    """Whether the operator's own Hub token may fetch the reward model."""


class StoredComparison(Value):
    id: str
    developer: str
    created_at: float
    plan: ComparisonPlan
    status: ComparisonStatus
    error: str | None
    result: Findings | None
    lease_holder: str | None
    lease_expires: float
    """With no holder, it is how long a worker that was just started is given to arrive."""
    lease_number: int
    attempts: int
    """Workers that have taken it up since one last stored something."""

    @property
    def is_held(self) -> bool:
        holder = self.lease_holder
        return holder is not None and self.lease_expires > time.time() and not processes.is_dead(holder)

    @property
    def is_abandoned(self) -> bool:
        is_awaited = self.lease_holder is None and self.lease_expires > time.time()
        return self.status == "running" and not self.is_held and not is_awaited


class ComparisonLease(NamedTuple):
    comparison_id: str
    number: int


class Comparisons:
    def __init__(self, database: Database) -> None:
        self._db = database

    def create(self, developer: str, digest: str, plan: ComparisonPlan, prompts: Sequence[Prompt]) -> StoredComparison:
        comparison_id = f"cmp_{secrets.token_hex(5)}"
        row = {"id": comparison_id, "developer": developer, "digest": digest, "plan": plan.model_dump(mode="json")}
        numbered = [
            {"comparison_id": comparison_id, "number": number, "prompt": prompt.model_dump(exclude_none=True)}
            for number, prompt in enumerate(prompts, 1)
        ]
        with self._db.write() as connection:
            connection.execute(table.insert().values(created_at=time.time(), status="running", lease_expires=0, **row))
            connection.execute(prompts_table.insert(), numbered)
            return self.get(comparison_id)

    def get(self, comparison_id: str, *, lock: bool = False) -> StoredComparison:
        query = sa.select(table).where(table.c.id == storable(comparison_id))
        row = self._db.row(query.with_for_update() if lock else query)
        if row is None:
            raise no_such_comparison(comparison_id)
        return StoredComparison(**row._asdict())

    def unfinished(self, developer: str, digest: str) -> StoredComparison | None:
        found = self._where(table.c.developer == developer, table.c.digest == digest, table.c.status != "done", limit=1)
        return found[0] if found else None

    def latest(self, developer: str | None, limit: int) -> list[StoredComparison]:
        return self._where(sa.true() if developer is None else table.c.developer == developer, limit=limit)

    def running(self) -> list[StoredComparison]:
        return self._where(table.c.status == "running")

    def counts(self, developer: str) -> dict[ComparisonStatus, int]:
        query = sa.select(table.c.status, sa.func.count()).filter_by(developer=developer).group_by(table.c.status)
        return dict(self._db.rows(query))

    def report(self, stored: StoredComparison) -> Comparison:
        plan = stored.plan
        counts = (
            sa.select(sa.func.count()).where(part.c.comparison_id == stored.id).scalar_subquery()
            for part in (replies_table, verdicts_table)
        )
        replies, verdicts = self._db.row(sa.select(*counts))
        return Comparison(
            **dict(stored.result or Findings()),
            comparison_id=stored.id,
            title=plan.title,
            developer=stored.developer,
            timestamp=timestamp(stored.created_at),
            status=stored.status,
            error=stored.error,
            submission_ids=plan.submission_ids,
            prompts=plan.prompts,
            repeated_prompts=plan.repeated_prompts,
            judged_prompts=plan.judged_prompts,
            judge=plan.judge,
            label="model-labelled" if plan.judged_prompts else None,
            replies_done=replies,
            verdicts_done=verdicts,
        )

    def rows(self, stored: StoredComparison, offset: int = 0, limit: int | None = None) -> list[ComparedPrompt]:
        """The prompts in order, each with the replies and verdicts that it has so far."""
        last = stored.plan.prompts if limit is None else min(offset + limit, stored.plan.prompts)
        if offset >= last:
            return []

        def read(part: sa.Table) -> Sequence[Any]:
            wanted = sa.select(part).where(part.c.comparison_id == stored.id, part.c.number.between(offset + 1, last))
            return self._db.rows(wanted.order_by(*part.primary_key))

        replies, verdicts = defaultdict(list), defaultdict(list)
        for row in sorted(read(replies_table), key=lambda row: stored.plan.submission_ids.index(row.submission_id)):
            replies[row.number].append(ComparedReply(**row._asdict()))
        for row in read(verdicts_table):
            verdicts[row.number].append(Verdict(**row._asdict()))
        return [
            ComparedPrompt(
                number=row.number,
                prompt=row.prompt,
                replies=tuple(replies[row.number]),
                verdicts=tuple(verdicts[row.number]),
                labelled_by="expected" if row.prompt["expected"] else f"model-labelled: {stored.plan.judge}",
            )
            for row in read(prompts_table)
        ]

    def delete(self, comparison_id: str) -> None:
        """A worker that holds it stops at its next write."""
        with self._db.write():
            self._db.run(table.delete().where(table.c.id == comparison_id))
            for part in (prompts_table, replies_table, verdicts_table):
                self._db.run(part.delete().where(part.c.comparison_id == comparison_id))

    def reopen(self, comparison_id: str) -> None:
        self._set(comparison_id, status="running", error=None, attempts=0)

    def await_worker(self, comparison_id: str, seconds: float) -> bool:
        """Notes that a worker is on its way. False if the comparison needs none."""
        with self._db.write():
            if not self.get(comparison_id, lock=True).is_abandoned:
                return False
            self._set(comparison_id, lease_holder=None, lease_expires=time.time() + seconds)
            return True

    def acquire(self, comparison_id: str, seconds: float) -> ComparisonLease | None:
        """None if another worker holds it, or it has ended."""
        with self._db.write():
            stored = self.get(comparison_id, lock=True)
            if stored.status != "running" or stored.is_held:
                return None
            lease = ComparisonLease(stored.id, stored.lease_number + 1)
            self._set(stored.id, lease_number=lease.number, attempts=stored.attempts + 1)
            self._set(stored.id, lease_holder=processes.identity(), lease_expires=time.time() + seconds)
            return lease

    def renew(self, lease: ComparisonLease, seconds: float) -> None:
        with self._fenced(lease):
            self._set(lease.comparison_id, lease_expires=time.time() + seconds)

    def release(
        self, lease: ComparisonLease, status: ComparisonStatus, result: Findings | None = None, error: str | None = None
    ) -> None:
        outcome = {"result": result.model_dump(mode="json") if result else None, "error": error and storable(error)}
        with self._fenced(lease):
            self._set(lease.comparison_id, status=status, lease_holder=None, lease_expires=0, **outcome)

    def add_reply(self, lease: ComparisonLease, number: int, reply: ComparedReply) -> None:
        reply = reply.replace(text=storable(reply.text), error=reply.error and storable(reply.error))
        with self._storing(lease):
            self._db.put(replies_table, comparison_id=lease.comparison_id, number=number, **reply.model_dump())

    def add_scores(self, lease: ComparisonLease, scores: Mapping[tuple[int, str], float]) -> None:
        """Each is under its prompt's number and its submission's id."""
        with self._storing(lease):
            for (number, submission_id), score in scores.items():
                key = {"comparison_id": lease.comparison_id, "number": number, "submission_id": submission_id}
                self._db.run(replies_table.update().filter_by(**key).values(score=score))

    def add_verdicts(self, lease: ComparisonLease, verdicts: Sequence[tuple[int, Verdict]]) -> None:
        rows = [{"comparison_id": lease.comparison_id, "number": number, **dict(one)} for number, one in verdicts]
        if rows:
            with self._storing(lease) as connection:
                connection.execute(verdicts_table.insert(), rows)

    def forget_unjudged(self, lease: ComparisonLease) -> None:
        with self._fenced(lease):
            self._db.run(verdicts_table.delete().filter_by(comparison_id=lease.comparison_id, outcome="unjudged"))

    @contextmanager
    def _storing(self, lease: ComparisonLease) -> Iterator[sa.Connection]:
        with self._fenced(lease) as connection:
            self._set(lease.comparison_id, attempts=0)
            yield connection

    @contextmanager
    def _fenced(self, lease: ComparisonLease) -> Iterator[sa.Connection]:
        """A transaction that only the lease's holder can open."""
        mine = sa.select(table.c.id).filter_by(id=lease.comparison_id, lease_number=lease.number)
        with self._db.write() as connection:
            if self._db.row(mine.where(table.c.lease_holder.is_not(None)).with_for_update()) is None:
                raise Superseded(f"{lease.comparison_id} has been deleted, or another worker has taken it over.")
            yield connection

    def _set(self, comparison_id: str, **values: object) -> None:
        self._db.run(table.update().where(table.c.id == comparison_id).values(values))

    def _where(self, *conditions: sa.ColumnElement[bool], limit: int | None = None) -> list[StoredComparison]:
        query = sa.select(table).where(*conditions).order_by(table.c.created_at.desc()).limit(limit)
        return [StoredComparison(**row._asdict()) for row in self._db.rows(query)]


def no_such_comparison(comparison_id: str) -> NotFound:
    return NotFound(f"There is no comparison {comparison_id[:100]!a}. `seatrial comparisons list` shows the ids.")
