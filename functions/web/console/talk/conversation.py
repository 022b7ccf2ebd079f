"""A conversation as the fields of a form. It travels in its page, so the server keeps none."""

import json
from collections.abc import Mapping

from functions.web.console import forms
from seatrial.errors import InvalidInput, SeatrialError
from seatrial.submission.formatter import USER, Conversation

_PERSONA = ("memory", "prompt", "bot_name", "user_name")
_BOT = "bot"  # not its name, which may itself be "user"


def posted(form: Mapping[str, str]) -> Conversation:
    """The conversation before the new message. `with_message` checks the persona, so that a fault loses nothing."""
    try:
        talk = Conversation.parse({"chat_history": json.loads(form.get("history", "[]"))})
    except (ValueError, RecursionError, InvalidInput):
        raise InvalidInput("This conversation cannot be read, or is too long. Start a new one.") from None
    return talk.model_copy(update={name: form[name] for name in _PERSONA if form.get(name)})


def with_message(talk: Conversation, message: str) -> Conversation:
    if not message.strip():
        raise InvalidInput("Write a message first.")
    turns = [*talk.chat_history, {"sender": USER, "message": message}]
    return forms.parse(Conversation, dict(talk) | {"chat_history": turns})


def with_reply(talk: Conversation, text: str) -> Conversation:
    return talk.then(_BOT, text.replace("\x00", "\ufffd"))  # a model may write what a message may not hold


def problems(error: SeatrialError | None) -> dict[str, str]:
    """An error belongs beside the message, unless it is about one of the persona's fields."""
    if error is None:
        return {}
    field = getattr(error, "field", None)
    return {field if field in _PERSONA else "message": str(error)}
