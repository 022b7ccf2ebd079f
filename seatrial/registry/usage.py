"""Usage and latency by the hour, as histograms, so that storage does not grow with traffic."""

import itertools
import math
import random
import time
from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from seatrial.registry.database import Database
from seatrial.registry.entry import timestamp
from seatrial.registry.logs import storable
from seatrial.registry.tables import samples, usage
from seatrial.submission.records import Hour, Reply
from seatrial.work.jobs import Exchange

GROWTH = 1.1  # each bin is a tenth wider than the last, so a percentile is within 5%
SAMPLE_SLOTS = 32
_FIRST_SECONDS = 0.001
_ERRORS = -1


class Traffic:
    """Requests counted by how long they took, from rows that have a `bin` and its `requests`."""

    def __init__(self, rows: Sequence[Any]) -> None:
        self.errors = sum(int(row.requests) for row in rows if row.bin == _ERRORS)
        self._bins = sorted(
            (_FIRST_SECONDS * GROWTH ** (row.bin + 0.5), int(row.requests)) for row in rows if row.bin != _ERRORS
        )
        self.answered = sum(count for _, count in self._bins)
        self.requests = self.answered + self.errors

    def percentile(self, share: float) -> float | None:
        reached = 0
        for seconds, count in self._bins:
            reached += count
            if reached >= share * self.answered:
                return seconds
        return None

    def slower_than(self, limit: float) -> int:
        return sum(count for seconds, count in self._bins if seconds > limit)


class Usage:
    def __init__(self, database: Database) -> None:
        self._db = database

    def answered(self, submission_id: str, seconds: float, prompt: str, reply: Reply, split: int = 0) -> None:
        width = int(math.log(max(seconds / _FIRST_SECONDS, 1), GROWTH))
        tokens = {"input_tokens": reply.input_tokens, "output_tokens": reply.output_tokens}
        sample = {"prompt": storable(prompt[-1000:]), "reply": storable(reply.model_output), "at": time.time()}
        with self._db.write():
            self._count(submission_id, width, split, **tokens)
            self._db.put(samples, submission_id=submission_id, slot=random.randrange(SAMPLE_SLOTS), **sample)

    def failed(self, submission_id: str, split: int = 0) -> int:
        """Returns the failures of this hour so far."""
        with self._db.write():
            key = self._count(submission_id, _ERRORS, split)
            return int(self._db.row(sa.select(usage.c.requests).filter_by(**key)).requests)

    def hours(self, submission_id: str, last: int = 168) -> list[Hour]:
        query = sa.select(usage).where(usage.c.submission_id == submission_id, usage.c.hour > _this_hour() - last)
        rows = self._db.rows(query.order_by(usage.c.hour, usage.c.bin))
        return [_summary(hour, list(bins)) for hour, bins in itertools.groupby(rows, lambda row: row.hour)]

    def traffic(self, submission_id: str, split: int) -> Traffic:
        """The requests that one canary has routed to the submission."""
        query = sa.select(usage.c.bin, sa.func.sum(usage.c.requests).label("requests")).group_by(usage.c.bin)
        return Traffic(self._db.rows(query.filter_by(submission_id=submission_id, split=split)))

    def live_sample(self, submission_id: str) -> tuple[Exchange, ...]:
        rows = self._db.rows(sa.select(samples).filter_by(submission_id=submission_id))
        return tuple(Exchange(prompt=row.prompt, reply=row.reply) for row in rows)

    def forget(self, hours_before: float, samples_before: float) -> None:
        self._db.run(usage.delete().where(usage.c.hour < int(hours_before // 3600)))
        self._db.run(samples.delete().where(samples.c.at < samples_before))

    def _count(self, submission_id: str, width: int, split: int, **tokens: int) -> dict[str, Any]:
        key = {"submission_id": submission_id, "hour": _this_hour(), "bin": width, "split": split}
        self._db.add(usage, key, requests=1, **tokens)
        return key


def _this_hour() -> int:
    return int(time.time() // 3600)


def _summary(hour: int, bins: Sequence[Any]) -> Hour:
    traffic = Traffic(bins)
    return Hour(
        hour=timestamp(hour * 3600),
        requests=traffic.requests,
        errors=traffic.errors,
        input_tokens=sum(row.input_tokens for row in bins),
        output_tokens=sum(row.output_tokens for row in bins),
        p50=traffic.percentile(0.5),
        p90=traffic.percentile(0.9),
        p99=traffic.percentile(0.99),
    )
