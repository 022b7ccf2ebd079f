"""One prompt of a comparison."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from seatrial.serving.messages import ChatMessage
from seatrial.values import Input, Text

MAX_CHARACTERS = 100_000


class Prompt(Input):
    """It may be given as plain text, or with `prompt` in place of `messages`, and with one `expected` or several."""

    messages: Annotated[tuple[ChatMessage, ...], Field(min_length=1, max_length=200, fail_fast=True)]
    expected: Annotated[tuple[Text, ...], Field(max_length=100, fail_fast=True)] = ()
    """Any one of these is a right answer. Without them, a judge decides."""

    @model_validator(mode="before")
    @classmethod
    def _short_forms(cls, data: Any) -> Any:
        if isinstance(data, str):
            data = {"prompt": data}
        if not isinstance(data, Mapping):
            return data
        fields = {key: value for key, value in data.items() if value not in (None, "")}
        if ("prompt" in fields) == ("messages" in fields):
            raise ValueError("give either a prompt or messages.")
        if "prompt" in fields:
            prompt = fields.pop("prompt")
            fields["messages"] = prompt if isinstance(prompt, list) else [{"role": "user", "content": prompt}]
        if isinstance(fields["messages"], list):
            fields["messages"] = [_with_plain_role(message) for message in fields["messages"]]
        expected = fields.get("expected", ())
        answers = expected if isinstance(expected, list | tuple) else [expected]
        fields["expected"] = [str(answer).lower() if isinstance(answer, bool) else answer for answer in answers]
        return fields

    @model_validator(mode="after")
    def _answerable(self) -> Self:
        last = self.messages[-1]
        if last.role != "user":
            raise ValueError("the last message must be the user's. Move a reference answer to `expected`.")
        if not last.content.strip() or not all(answer.strip() for answer in self.expected):
            raise ValueError("the prompt or an expected answer is blank. Fill it in, or take it out.")
        length = sum(len(message.content) for message in self.messages) + sum(map(len, self.expected))
        if length > MAX_CHARACTERS:
            raise ValueError(f"it has {length:,} characters, and a prompt may have {MAX_CHARACTERS:,}. Shorten it.")
        return self

    @property
    def text(self) -> str:
        """For reading. The roles are shown only where there is more than one message."""
        if len(self.messages) == 1:
            return self.messages[0].content
        return "\n".join(f"{message.role}: {message.content}" for message in self.messages)


def _with_plain_role(message: object) -> object:
    if isinstance(message, dict) and isinstance(message.get("role"), str):
        return message | {"role": message["role"].strip().lower()}
    return message
