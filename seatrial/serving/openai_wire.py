"""OpenAI's request and response shapes, for the predictor and the gateway alike."""

import json
import re
import time
import uuid
from collections.abc import Iterable, Iterator, Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import ConfigDict, Field, model_validator

from seatrial.errors import Busy, InvalidInput, NotFound, SeatrialError, Unauthorized
from seatrial.serving.predictor_client import ChatRequest
from seatrial.submission.formatter import USER, Conversation
from seatrial.submission.records import Reply
from seatrial.values import Text, Value

_PARAMETERS = {"temperature", "top_p", "top_k", "min_p", "presence_penalty", "frequency_penalty", "best_of"}
_UNSUPPORTED = ("tools", "functions", "logprobs", "top_logprobs", "logit_bias", "echo", "suffix", "audio")
_DONE = "data: [DONE]\n\n"


class StreamOptions(Value):
    include_usage: bool = False


class _Request(Value):
    """A field that would change the answer and that we cannot honour is refused. Other unknown ones are ignored."""

    model_config = ConfigDict(allow_inf_nan=False)

    model: Annotated[Text, Field(max_length=200)]
    stream: bool | None = False
    stream_options: StreamOptions | None = None
    temperature: float | None = None
    top_p: float | None = None
    top_k: int | None = None
    min_p: float | None = None
    presence_penalty: float | None = None
    frequency_penalty: float | None = None
    best_of: int | None = None
    max_tokens: int | None = None
    max_completion_tokens: int | None = None
    stop: Text | tuple[Text, ...] | None = None
    seed: int | None = None
    n: int | None = None

    @model_validator(mode="before")
    @classmethod
    def _supported(cls, data: Any) -> Any:
        if isinstance(data, dict):
            for key in _UNSUPPORTED:
                if data.get(key):
                    raise ValueError(f"{key} is not supported. Leave it out.")
            if data.get("response_format") not in (None, {"type": "text"}):
                raise ValueError("response_format is not supported. Leave it out.")
        return data

    @model_validator(mode="after")
    def _one_choice(self) -> Self:
        if self.n not in (None, 1):
            raise ValueError("n must be 1: the candidates are ranked, and only the best is returned.")
        return self

    def overrides(self) -> dict[str, object]:
        tokens = self.max_tokens if self.max_completion_tokens is None else self.max_completion_tokens
        given = self.model_dump(include=_PARAMETERS) | {"max_output_tokens": tokens, "stopping_words": self.stop}
        return {name: value for name, value in given.items() if value is not None}

    @property
    def wants_usage(self) -> bool:
        return self.stream_options is not None and self.stream_options.include_usage


class TextPart(Value):
    type: Literal["text"]
    text: Text


class ChatMessage(Value):
    role: Literal["system", "developer", "user", "assistant"]
    content: Text | tuple[TextPart, ...]
    name: Text | None = None

    @property
    def text(self) -> str:
        return self.content if isinstance(self.content, str) else "".join(part.text for part in self.content)


class ChatCompletionRequest(_Request):
    messages: Annotated[tuple[ChatMessage, ...], Field(min_length=1)]

    def chat_request(self) -> ChatRequest:
        """System messages become the persona, and a message's `name` names its side."""
        turns = [message for message in self.messages if message.role in ("user", "assistant")]
        names = {"user_name" if turn.role == "user" else "bot_name": turn.name for turn in turns if turn.name}
        conversation = {
            "memory": "\n".join(message.text for message in self.messages if message.role in ("system", "developer")),
            "chat_history": [
                {"sender": USER if turn.role == "user" else "bot", "message": turn.text} for turn in turns
            ],
        }
        return ChatRequest(
            conversation=Conversation.parse(conversation | names), overrides=self.overrides(), seed=self.seed
        )


class CompletionRequest(_Request):
    prompt: Text | Annotated[tuple[Text, ...], Field(min_length=1)]

    @property
    def prompts(self) -> tuple[str, ...]:
        return (self.prompt,) if isinstance(self.prompt, str) else self.prompt


def chat_completion(reply: Reply, model: str) -> dict[str, Any]:
    choice = _choice(0, reply.finish_reason, message={"role": "assistant", "content": reply.model_output})
    return _head("chatcmpl", "chat.completion", model) | {"choices": [choice], "usage": _usage([reply])}


def chat_chunks(reply: Reply, request: ChatCompletionRequest) -> Iterator[str]:
    choices = [
        _choice(0, None, delta={"role": "assistant", "content": ""}),
        *(_choice(0, None, delta={"content": word}) for word in _words(reply.model_output)),
        _choice(0, reply.finish_reason, delta={}),
    ]
    return _events(_head("chatcmpl", "chat.completion.chunk", request.model), choices, [reply], request)


def completion(replies: Sequence[Reply], model: str) -> dict[str, Any]:
    choices = [_choice(index, reply.finish_reason, text=reply.model_output) for index, reply in enumerate(replies)]
    return _head("cmpl", "text_completion", model) | {"choices": choices, "usage": _usage(replies)}


def completion_chunks(replies: Sequence[Reply], request: CompletionRequest) -> Iterator[str]:
    choices = []
    for index, reply in enumerate(replies):
        choices += [_choice(index, None, text=word) for word in _words(reply.model_output)]
        choices.append(_choice(index, reply.finish_reason, text=""))
    return _events(_head("cmpl", "text_completion", request.model), choices, replies, request)


def error_body(error: SeatrialError) -> dict[str, Any]:
    codes = {NotFound: "model_not_found", Unauthorized: "invalid_api_key", Busy: "rate_limit_exceeded"}
    kind = "rate_limit_error" if isinstance(error, Busy) else "invalid_request_error"
    return {
        "error": {
            "message": str(error),
            "type": kind if error.http_status < 500 else "server_error",
            "param": error.field if isinstance(error, InvalidInput) else None,
            "code": codes.get(type(error)),
        }
    }


def _head(prefix: str, kind: str, model: str) -> dict[str, Any]:
    return {"id": f"{prefix}-{uuid.uuid4().hex}", "object": kind, "created": int(time.time()), "model": model}


def _choice(index: int, finish_reason: str | None, **content: object) -> dict[str, object]:
    return {"index": index, **content, "logprobs": None, "finish_reason": finish_reason}


def _usage(replies: Sequence[Reply]) -> dict[str, int]:
    read, written = sum(reply.input_tokens for reply in replies), sum(reply.output_tokens for reply in replies)
    return {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}


def _words(text: str) -> list[str]:
    return re.findall(r"\s*\S+|\s+", text)


def _events(
    head: dict[str, Any], choices: Iterable[object], replies: Sequence[Reply], request: _Request
) -> Iterator[str]:
    bodies = [head | {"choices": [choice]} for choice in choices]
    if request.wants_usage:
        bodies.append(head | {"choices": [], "usage": _usage(replies)})
    yield from (f"data: {json.dumps(body)}\n\n" for body in bodies)
    yield _DONE
