"""What people say of replies: a vote in a blind battle, or a thumb with a comment."""

from typing import Annotated, Literal

from pydantic import FailFast, Field

from seatrial.submission.formatter import Conversation, Message
from seatrial.values import Input, Text, Value

Vote = Literal["a", "b", "tie"]


class Battle(Value):
    id: str = ""
    opener: str
    a: str
    b: str
    counts: bool
    """False when a contender's own developer opened it, unless they are an admin."""
    conversation: Conversation
    reply_a: str
    reply_b: str
    vote: Vote | None = None


class Feedback(Input):
    conversation_id: Annotated[Text, Field(min_length=1, max_length=100)]
    thumbs_up: bool
    text: Annotated[Text, Field(max_length=4000)] = ""
    messages: Annotated[tuple[Message, ...], Field(max_length=200), FailFast()] = ()
    public: bool = False


class Comment(Feedback):
    """Feedback as it was stored."""

    author: str
    at: float
