"""Chat and the arena. A conversation travels in its page's form, so the server keeps none."""

import json
from collections.abc import Mapping

from fastapi import APIRouter, Request, Response

from functions.arena import battles, leaderboard
from functions.submissions import queries
from functions.submissions.chat import stream_chat
from functions.web.api.judging import VoteRequest
from functions.web.console.rendering.pages import page
from functions.web.console.visit import TheForm, TheVisit, Visit
from functions.web.streaming import EventResponse, wants_events, whole_reply
from seatrial.errors import InvalidInput, SeatrialError
from seatrial.serving.events import delta_event, event
from seatrial.serving.predictor_client import ChatRequest
from seatrial.submission.formatter import USER, Conversation
from seatrial.submission.lifecycle import Status
from seatrial.submission.records import Delta, Reply
from seatrial.submission.selection import Selection
from seatrial.votes import Battle

_PERSONA = ("memory", "prompt", "bot_name", "user_name")
_BOT = "bot"  # not its name, which may itself be "user"

router = APIRouter()


@router.get("/chat")
def new_chat(visit: TheVisit, model: str = "") -> Response:
    return _chat_page(visit, model, Conversation())


@router.post("/chat")
def say(visit: TheVisit, form: TheForm, request: Request) -> Response:
    """The page's script asks for events: the reply as it is written, and then the page that a plain post gets."""
    model, talk, message = form.get("model", ""), _conversation(form), form.get("message", "")

    def answered(reply: Reply) -> Response:
        return _chat_page(visit, model, _with_reply(asked, reply.model_output), reply)

    def failed(error: SeatrialError) -> Response:
        return _chat_page(visit, model, talk, error=error, message=message)

    def as_event(delta: Delta) -> str:
        return _page_event(answered(delta.reply)) if delta.reply else delta_event(delta)

    try:
        asked = _with_message(talk, message)
        stream = stream_chat(visit.platform, visit.caller, model, ChatRequest(conversation=asked))
        if wants_events(request):
            return EventResponse(stream, map(as_event, stream), lambda error: _page_event(failed(error)))
        return answered(whole_reply(request, stream))
    except SeatrialError as error:
        return failed(error)


@router.get("/arena")
def new_arena(visit: TheVisit) -> Response:
    return _arena_page(visit, Conversation())


@router.post("/arena")
def open_battle(visit: TheVisit, form: TheForm) -> Response:
    talk, message = _conversation(form), form.get("message", "")
    try:
        battle = battles.open_battle(visit.platform, visit.caller, _with_message(talk, message))
    except SeatrialError as error:
        return _arena_page(visit, talk, error=error, message=message)
    # The template is given nothing that could tell the contenders apart.
    return page("talk/battle", visit, talk=battle.conversation, battle_id=battle.id, a=battle.reply_a, b=battle.reply_b)


@router.post("/arena/{battle_id}")
def vote(visit: TheVisit, form: TheForm, battle_id: str) -> Response:
    battle = battles.vote(visit.platform, visit.caller, battle_id, VoteRequest.parse(form).vote)
    talk = _with_reply(battle.conversation, battle.reply_b if battle.vote == "b" else battle.reply_a)
    return _arena_page(visit, talk, battle)


def _page_event(response: Response) -> str:
    return event({"page": bytes(response.body).decode()})


def _conversation(form: Mapping[str, str]) -> Conversation:
    try:
        history = json.loads(form.get("history", "[]"))
    except (ValueError, RecursionError):
        raise InvalidInput("This conversation cannot be read. Start a new one.") from None
    return Conversation.parse({name: form[name] for name in _PERSONA if form.get(name)} | {"chat_history": history})


def _with_message(talk: Conversation, message: str) -> Conversation:
    if not message.strip():
        raise InvalidInput("Write a message first.")
    turns = [*talk.chat_history, {"sender": USER, "message": message}]
    return Conversation.parse(dict(talk) | {"chat_history": turns})


def _with_reply(talk: Conversation, text: str) -> Conversation:
    return talk.then(_BOT, text.replace("\x00", "\ufffd"))  # a model may write what a message may not hold


def _chat_page(
    visit: Visit,
    model: str,
    talk: Conversation,
    reply: Reply | None = None,
    error: SeatrialError | None = None,
    message: str = "",
) -> Response:
    models = queries.model_names(visit.platform, visit.caller)
    if model and model not in models:
        models.insert(0, model)  # so that a message meant for it never goes to another
    code = error.http_status if error else 200
    return page(
        "talk/chat", visit, code, models=models, model=model, talk=talk, reply=reply, error=error, message=message
    )


def _arena_page(
    visit: Visit,
    talk: Conversation,
    battle: Battle | None = None,
    error: SeatrialError | None = None,
    message: str = "",
) -> Response:
    contenders = (battle.a, battle.b) if battle else ()
    return page(
        "talk/arena",
        visit,
        error.http_status if error else 200,
        deployed=leaderboard.count(visit.platform, Selection(statuses=frozenset({Status.DEPLOYED}))),
        names={side: leaderboard.standing(visit.platform, side).display_name for side in contenders},
        talk=talk,
        battle=battle,
        error=error,
        message=message,
    )
