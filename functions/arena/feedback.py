"""Thumbs and comments on a submission's replies."""

from functions.context import Platform
from functions.submissions.limits import conversation_size, spend_storage
from seatrial.callers import Caller, digest
from seatrial.values import Value
from seatrial.votes import Comment, Feedback


class FeedbackSummary(Value):
    submission_id: str
    thumbs_up: int
    thumbs_down: int
    latest: tuple[Comment, ...]
    """Each author is a pseudonym, which is the same only within one submission."""


def give_feedback(platform: Platform, caller: Caller, submission_id: str, given: Feedback) -> bool:
    """Open to every key, on any submission. Returns whether it counted."""
    registry, limits = platform.registry, platform.settings.limits
    registry.keys.spend("votes", caller.name, limits.votes_per_minute)
    # The caller chooses the conversation's id, so that alone sets no bound.
    limit = None if caller.name in limits.feedback_relays else limits.thumbs_per_caller
    size, entry = conversation_size(platform, given), registry.submissions.get(submission_id)
    with registry.transaction():
        counted = registry.feedback.add(entry.id, caller.name, given, limit)
        if counted:
            spend_storage(platform, caller, size)
    return counted


def read_feedback(platform: Platform, caller: Caller, submission_id: str, limit: int = 200) -> FeedbackSummary:
    entry = platform.visible(caller, submission_id)
    record, comments = platform.registry.listing.record(entry.id), platform.registry.feedback.latest(entry.id, limit)
    return FeedbackSummary(
        submission_id=record.submission_id,
        thumbs_up=record.thumbs_up,
        thumbs_down=record.thumbs_down,
        latest=tuple(comment.replace(author=digest(f"{entry.uid} {comment.author}")[:12]) for comment in comments),
    )
