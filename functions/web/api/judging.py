"""Routes for battles and feedback."""

from datetime import UTC, datetime
from typing import Any

from fastapi import APIRouter
from fastapi.responses import StreamingResponse

from functions.arena import battles, feedback
from functions.web.api.access import TheCaller, ThePlatform
from seatrial.submission.formatter import Conversation
from seatrial.values import Input, Text, Value
from seatrial.votes import Comment, Feedback, Vote

JSON_LINES = "application/x-ndjson"

router = APIRouter(tags=["judging"])


class OpenBattle(Value):
    battle_id: str
    a: str
    b: str


class VoteRequest(Input):
    vote: Vote


class DecidedBattle(Value):
    battle_id: str
    vote: Vote
    counted: bool
    a: str
    b: str


class FeedbackRequest(Feedback):
    submission_id: Text


@router.post("/battles")
def open_battle(platform: ThePlatform, caller: TheCaller, body: Conversation) -> OpenBattle:
    """`a` and `b` are two replies, blind and in random order."""
    battle = battles.open_battle(platform, caller, body)
    return OpenBattle(battle_id=battle.id, a=battle.reply_a, b=battle.reply_b)


@router.post("/battles/{battle_id}/vote")
def vote(platform: ThePlatform, caller: TheCaller, battle_id: str, body: VoteRequest) -> DecidedBattle:
    """`a` and `b` are now the contenders' ids."""
    battle = battles.vote(platform, caller, battle_id, body.vote)
    return DecidedBattle(battle_id=battle.id, vote=body.vote, counted=battle.counts, a=battle.a, b=battle.b)


@router.post("/feedback")
def give_feedback(platform: ThePlatform, caller: TheCaller, body: FeedbackRequest) -> dict[str, bool]:
    """Open to every key, on any submission. The first word on a conversation counts."""
    given = Feedback.model_validate(body.model_dump(exclude={"submission_id"}))
    return {"counted": feedback.give_feedback(platform, caller, body.submission_id, given)}


@router.get("/feedback/{submission_id}")
def read_feedback(platform: ThePlatform, caller: TheCaller, submission_id: str) -> dict[str, Any]:
    """The totals, and the latest 200 comments."""
    summary = feedback.read_feedback(platform, caller, submission_id)
    # Older clients split the key at `_`, and take the first three parts for the bot and the fourth for the user.
    bot = f"_bot_{summary.submission_id.replace('_', '-')}"
    comments = {
        f"{bot}_{comment.author}_{number}": _comment(comment) | {"model_name": summary.submission_id}
        for number, comment in enumerate(summary.latest)
    }
    return {"thumbs_up": summary.thumbs_up, "thumbs_down": summary.thumbs_down, "feedback": comments}


@router.get("/models/{submission_id}/preferences", response_class=StreamingResponse)
def preferences_of_one(platform: ThePlatform, caller: TheCaller, submission_id: str) -> StreamingResponse:
    return StreamingResponse(battles.preferences(platform, caller, submission_id), media_type=JSON_LINES)


@router.get("/preferences", response_class=StreamingResponse)
def preferences_of_all(platform: ThePlatform, caller: TheCaller) -> StreamingResponse:
    return StreamingResponse(battles.preferences(platform, caller), media_type=JSON_LINES)


def _comment(comment: Comment) -> dict[str, Any]:
    """Older clients sort messages by their dates. We have only the feedback's, so each is a microsecond later."""
    given_at = datetime.fromtimestamp(int(comment.at), UTC)
    messages = [
        {
            "sender": {"name": message.sender},
            "message": message.message,
            "content": message.message,
            "sent_date": given_at.replace(microsecond=number).isoformat(timespec="microseconds"),
            "deleted": False,
        }
        for number, message in enumerate(comment.messages)
    ]
    return comment.model_dump(exclude={"author", "at"}) | {"messages": messages}
