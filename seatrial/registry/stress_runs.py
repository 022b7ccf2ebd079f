"""The latest stress check that was asked for on each submission. Its report goes into the submission's record."""

import time

import sqlalchemy as sa

from seatrial.registry.logs import storable
from seatrial.registry.sql.database import Database
from seatrial.registry.sql.tables import stress_runs
from seatrial.values import Value

LOST_SECONDS = 180
"""A run that has given no sign of life for this long is taken to be dead. A container may need a while to start."""


class StressRun(Value):
    number: int
    alive_at: float
    finished: bool
    error: dict[str, str] | None

    @property
    def is_running(self) -> bool:
        return not self.finished and time.time() - self.alive_at < LOST_SECONDS


class StressRuns:
    def __init__(self, database: Database) -> None:
        self._db = database

    def latest(self, submission_id: str) -> StressRun | None:
        row = self._db.row(sa.select(stress_runs).filter_by(submission_id=storable(submission_id)))
        return StressRun.model_validate(row._asdict()) if row else None

    def begin(self, submission_id: str) -> int | None:
        """The new run's number, or None while another is running."""
        with self._db.write():
            self._db.serialize(f"stress {submission_id}")
            last = self.latest(submission_id)
            if last and last.is_running:
                return None
            run = StressRun(number=last.number + 1 if last else 1, alive_at=time.time(), finished=False, error=None)
            self._db.put(stress_runs, submission_id=submission_id, **run.model_dump())
            return run.number

    def note_alive(self, submission_id: str, number: int) -> None:
        self._db.run(self._update(submission_id, number).values(alive_at=time.time()))

    def finish(self, submission_id: str, number: int, error: dict[str, str] | None) -> None:
        self._db.run(self._update(submission_id, number).values(finished=True, error=error))

    def _update(self, submission_id: str, number: int) -> sa.Update:
        return stress_runs.update().filter_by(submission_id=submission_id, number=number)
