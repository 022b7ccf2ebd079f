"""Thumbs and comments."""

import time

import sqlalchemy as sa

from seatrial.registry.database import Database
from seatrial.registry.tables import feedback, tallies
from seatrial.votes import Feedback


class FeedbackBook:
    def __init__(self, database: Database) -> None:
        self._db = database

    def add(self, submission_id: str, author: str, given: Feedback) -> bool:
        """An author's first word on a conversation counts. False for a later one."""
        with self._db.write():
            row = {"submission_id": submission_id, "author": author, "at": time.time()}
            if new := self._db.insert_new(feedback, **row, **given.model_dump(mode="json")):
                self._db.add(tallies, {"submission_id": submission_id}, **{_THUMB[given.thumbs_up]: 1})
            return new

    def latest(self, submission_id: str, limit: int = 200) -> list[Feedback]:
        query = sa.select(*(feedback.c[name] for name in Feedback.model_fields)).filter_by(submission_id=submission_id)
        rows = self._db.rows(query.order_by(feedback.c.at.desc()).limit(limit))
        return [Feedback.model_validate(row._asdict()) for row in rows]

    def forget(self, before: float) -> int:
        return self._db.run(feedback.delete().where(feedback.c.at < before))


_THUMB = {True: "thumbs_up", False: "thumbs_down"}
