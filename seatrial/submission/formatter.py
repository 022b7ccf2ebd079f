"""Conversations, and the templates that turn one into a prompt."""

import re
from typing import Annotated, Any, Self

from pydantic import FailFast, Field, ValidationInfo, field_validator, model_validator

from seatrial.values import Input, Text, unknown

USER = "user"
TEMPLATE_LENGTH = 8192

_NAMES = ("bot_name", "user_name")
_PLACEHOLDERS = {
    "memory_template": (*_NAMES, "memory"),
    "prompt_template": (*_NAMES, "prompt"),
    "bot_template": (*_NAMES, "message"),
    "user_template": (*_NAMES, "message"),
    "response_template": _NAMES,
}
_FIELD = re.compile(r"\{\{|\}\}|\{([^{}]*)\}|[{}]")

Name = Annotated[Text, Field(max_length=100)]
Template = Annotated[Text, Field(max_length=TEMPLATE_LENGTH)]


class Message(Input):
    sender: Name
    message: Text


class Conversation(Input):
    memory: Text = ""
    prompt: Text = ""
    chat_history: Annotated[tuple[Message, ...], Field(max_length=2000), FailFast()] = ()
    bot_name: Name = "Assistant"
    user_name: Name = "User"

    def then(self, sender: str, message: str) -> Self:
        return self.replace(chat_history=(*self.chat_history, Message(sender=sender, message=message)))


class Formatter(Input):
    """Five templates, concatenated as memory, prompt, each message, response. A preset's name stands for all five."""

    memory_template: Template = "{bot_name}'s Persona: {memory}\n####\n"
    prompt_template: Template = "{prompt}\n<START>\n"
    bot_template: Template = "{bot_name}: {message}\n"
    user_template: Template = "{user_name}: {message}\n"
    response_template: Template = "{bot_name}:"
    truncate_by_message: bool = False

    @model_validator(mode="before")
    @classmethod
    def _preset(cls, data: Any) -> Any:
        if not isinstance(data, str):
            return data
        if data.lower() not in PRESETS:
            raise ValueError(unknown("preset", data, PRESETS))
        return PRESETS[data.lower()]

    @field_validator(*_PLACEHOLDERS)
    @classmethod
    def _plain_placeholders(cls, template: str, info: ValidationInfo) -> str:
        allowed = _PLACEHOLDERS[str(info.field_name)]
        found = [match for match in _FIELD.finditer(template) if match[0] not in ("{{", "}}")]
        for match in found:
            if match[1] not in allowed:
                names = ", ".join(f"{{{name}}}" for name in allowed)
                raise ValueError(f"{match[0][:60]} is not a placeholder. Use {names}, or double a brace to keep it.")
        if "message" in allowed and not any(match[1] == "message" for match in found):
            raise ValueError("needs the {message} placeholder, or the model would never see the conversation.")
        if len(found) > 32:
            raise ValueError("has more than 32 placeholders. Use fewer.")
        return template

    def persona(self, conversation: Conversation) -> str:
        memory = _fill(self.memory_template, conversation, memory=conversation.memory)
        return memory + _fill(self.prompt_template, conversation, prompt=conversation.prompt)

    def turn(self, conversation: Conversation, turn: Message) -> str:
        template = self.user_template if turn.sender == USER else self.bot_template
        return _fill(template, conversation, message=turn.message)

    def response(self, conversation: Conversation) -> str:
        return _fill(self.response_template, conversation)

    def render(self, conversation: Conversation) -> str:
        turns = "".join(self.turn(conversation, turn) for turn in conversation.chat_history)
        return self.persona(conversation) + turns + self.response(conversation)


def _fill(template: str, conversation: Conversation, **values: str) -> str:
    # One pass, so that braces in a value are never read as placeholders.
    values |= {"bot_name": conversation.bot_name, "user_name": conversation.user_name}
    return _FIELD.sub(lambda match: values[match[1]] if match[1] else match[0][0], template)


PRESETS: dict[str, dict[str, str]] = {
    "default": {},
    "vicuna": {
        "memory_template": "### Instruction:\n{memory}\n",
        "prompt_template": "### Input:\n{prompt}\n",
        "response_template": "### Response:\n{bot_name}:",
    },
    "chatml": {
        "memory_template": "<|im_start|>system\n{memory}<|im_end|>\n",
        "prompt_template": "<|im_start|>user\n{prompt}<|im_end|>\n",
        "bot_template": "<|im_start|>assistant\n{bot_name}: {message}<|im_end|>\n",
        "user_template": "<|im_start|>user\n{user_name}: {message}<|im_end|>\n",
        "response_template": "<|im_start|>assistant\n{bot_name}:",
    },
}
