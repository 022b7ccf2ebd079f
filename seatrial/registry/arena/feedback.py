"""Thumbs and comments."""

import time

import sqlalchemy as sa

from seatrial.registry.sql.database import Database
from seatrial.registry.sql.tables import feedback, tallies, thumbs_given
from seatrial.votes import Comment, Feedback


class FeedbackBook:
    def __init__(self, database: Database) -> None:
        self._db = database

    def add(self, submission_id: str, author: str, given: Feedback, limit: int | None = None) -> bool:
        """An author's first word on a conversation counts, until they have given this submission `limit` thumbs.

        What does not count is not stored. The author's total outlives the comments, which are deleted in time.
        """
        key = {"submission_id": submission_id, "author": author}
        with self._db.write():
            self._db.add(thumbs_given, key, thumbs=0)  # This locks the row, so that two requests cannot both pass.
            so_far = self._db.row(sa.select(thumbs_given.c.thumbs).filter_by(**key)).thumbs
            if limit is not None and so_far >= limit:
                return False
            if not self._db.insert_new(feedback, **key, at=time.time(), **given.model_dump(mode="json")):
                return False
            self._db.add(thumbs_given, key, thumbs=1)
            self._db.add(tallies, {"submission_id": submission_id}, **{_THUMB[given.thumbs_up]: 1})
            return True

    def thumbs_since(self, submission_id: str, since: float) -> tuple[int, int]:
        """Up, and down."""
        query = sa.select(feedback.c.thumbs_up, sa.func.count()).filter_by(submission_id=submission_id)
        counts = dict(self._db.rows(query.where(feedback.c.at >= since).group_by(feedback.c.thumbs_up)))
        return counts.get(True, 0), counts.get(False, 0)

    def latest(self, submission_id: str, limit: int = 200) -> list[Comment]:
        query = sa.select(*(feedback.c[name] for name in Comment.model_fields)).filter_by(submission_id=submission_id)
        rows = self._db.rows(query.order_by(feedback.c.at.desc()).limit(limit))
        return [Comment.model_validate(row._asdict()) for row in rows]

    def forget(self, before: float) -> int:
        return self._db.run(feedback.delete().where(feedback.c.at < before))


_THUMB = {True: "thumbs_up", False: "thumbs_down"}
