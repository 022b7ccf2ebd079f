"""Routes for battles, feedback and the leaderboard."""

from datetime import UTC, date, datetime, time
from typing import Any

from fastapi import APIRouter, Request
from fastapi.responses import StreamingResponse

from functions.arena import battles, feedback
from functions.arena.leaderboard import public_leaderboard
from functions.web.api.access import TheCaller, ThePlatform
from seatrial.submission.formatter import Conversation
from seatrial.submission.selection import Selection
from seatrial.values import Input, Text, Value
from seatrial.votes import Feedback, Vote

DAY = 86400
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
    comments = {
        f"{summary.submission_id}_{number}": given.model_dump() | {"model_name": summary.submission_id}
        for number, given in enumerate(summary.latest)
    }
    return {"thumbs_up": summary.thumbs_up, "thumbs_down": summary.thumbs_down, "feedback": comments}


@router.get("/leaderboard")
def read_leaderboard(
    platform: ThePlatform, request: Request, start_date: date | None = None, end_date: date | None = None
) -> dict[str, dict[str, Any]]:
    """Needs no key. The dates, in UTC and both inclusive, select by the day of submission."""
    address = request.client.host if request.client else "unknown"
    selection = Selection(
        created_from=_midnight(start_date) if start_date else None,
        created_before=_midnight(end_date) + DAY if end_date else None,
        order="rating",
        descending=True,
    )
    return public_leaderboard(platform, address, selection)


@router.get("/competitions")
def competitions() -> list[dict[str, str]]:
    """For older clients. There is one standing competition, which is the leaderboard."""
    return [{"id": "Default", "type": "default"}]


@router.get("/models/{submission_id}/preferences", response_class=StreamingResponse)
def preferences_of_one(platform: ThePlatform, caller: TheCaller, submission_id: str) -> StreamingResponse:
    return StreamingResponse(battles.preferences(platform, caller, submission_id), media_type=JSON_LINES)


@router.get("/preferences", response_class=StreamingResponse)
def preferences_of_all(platform: ThePlatform, caller: TheCaller) -> StreamingResponse:
    return StreamingResponse(battles.preferences(platform, caller), media_type=JSON_LINES)


def _midnight(day: date) -> float:
    return datetime.combine(day, time(), UTC).timestamp()
