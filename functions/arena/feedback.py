"""Thumbs and comments on a submission's replies."""

from functions.context import Platform
from seatrial.callers import Caller
from seatrial.values import Value
from seatrial.votes import Feedback


class FeedbackSummary(Value):
    submission_id: str
    thumbs_up: int
    thumbs_down: int
    latest: tuple[Feedback, ...]


def give_feedback(platform: Platform, caller: Caller, submission_id: str, given: Feedback) -> bool:
    """Open to every key, on any submission. Returns whether it counted."""
    registry, limits = platform.registry, platform.settings.limits
    registry.keys.spend("votes", caller.name, limits.votes_per_minute)
    # The caller chooses the conversation's id, so that alone sets no bound.
    limit = None if caller.name in limits.feedback_relays else limits.thumbs_per_caller
    return registry.feedback.add(registry.submissions.get(submission_id).id, caller.name, given, limit)


def read_feedback(platform: Platform, caller: Caller, submission_id: str, limit: int = 200) -> FeedbackSummary:
    record = platform.registry.listing.record(platform.visible(caller, submission_id).id)
    return FeedbackSummary(
        submission_id=record.submission_id,
        thumbs_up=record.thumbs_up,
        thumbs_down=record.thumbs_down,
        latest=tuple(platform.registry.feedback.latest(record.submission_id, limit)),
    )
