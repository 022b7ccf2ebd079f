"""Fits a conversation into a number of tokens, at a cost that depends on that number and not on the conversation."""

from bisect import bisect_left
from collections.abc import Callable
from typing import Protocol

from seatrial.errors import InvalidInput
from seatrial.submission.formatter import Conversation, Formatter, Message

CHARACTERS_PER_TOKEN = 16
"""Text further back than this many characters for each token allowed is never read. Prose has about four."""


class Tokenizer(Protocol):
    def encode(self, text: str) -> list[int]: ...

    def prompt(self, text: str) -> list[int]: ...


def fit(conversation: Conversation, formatter: Formatter, tokenizer: Tokenizer, limit: int) -> tuple[str, list[int]]:
    """The prompt and its tokens. Old messages go first, then the persona's end; the response template stays whole."""
    conversation = recent(conversation, formatter, limit)
    text = formatter.render(conversation)
    if len(tokens := tokenizer.prompt(text)) <= limit:
        return text, tokens
    response = formatter.response(conversation)
    room = limit - len(tokenizer.prompt(response))
    if room < 0:
        raise InvalidInput(f"The response template alone is over {limit} tokens. Shorten it, or the names in it.")
    parts = _Parts(conversation, formatter, tokenizer)
    while True:
        text = parts.within(room) + response
        if len(tokens := tokenizer.prompt(text)) <= limit:
            return text, tokens
        room -= len(tokens) - limit  # joined, the parts can take more tokens than they did apart


def fit_text(text: str, tokenizer: Tokenizer, limit: int) -> tuple[str, list[int]]:
    """A prompt that came formatted keeps its end."""
    text = text[-limit * CHARACTERS_PER_TOKEN :]
    if len(tokens := tokenizer.prompt(text)) <= limit:
        return text, tokens
    text = _longest(lambda size: _end(text, size), len(text), lambda end: len(tokenizer.prompt(end)) <= limit) or ""
    return text, tokenizer.prompt(text)


def recent(conversation: Conversation, formatter: Formatter, limit: int) -> Conversation:
    """Without what could never fit in `limit` tokens."""
    reach = left = limit * CHARACTERS_PER_TOKEN
    turns: list[Message] = []
    for turn in reversed(conversation.chat_history):
        if left <= 0 or (turns and formatter.truncate_by_message and len(turn.message) > reach):
            break
        turns.append(turn.replace(message=turn.message[-reach:]))
        left -= len(formatter.turn(conversation, turns[-1]))
    memory, prompt = conversation.memory[:reach], conversation.prompt[:reach]
    return conversation.replace(memory=memory, prompt=prompt, chat_history=tuple(reversed(turns)))


class _Parts:
    """Text is cut inside its template, so that markup such as ChatML's stays balanced."""

    def __init__(self, conversation: Conversation, formatter: Formatter, tokenizer: Tokenizer) -> None:
        self._conversation, self._formatter, self._tokenizer = conversation, formatter, tokenizer

    def within(self, room: int) -> str:
        if room <= 0:
            return ""
        newest = sum(self._count(self._turn(turn)) for turn in self._conversation.chat_history[-1:])
        persona = self._persona(room - min(newest, room // 2))
        return persona + self._history(room - self._count(persona))

    def _persona(self, room: int) -> str:
        whole = self._conversation

        def start(size: int) -> str:
            return self._formatter.persona(whole.replace(memory=whole.memory[:size], prompt=whole.prompt[:size]))

        def fits(text: str) -> bool:
            return self._count(text) <= room

        persona = _longest(start, max(len(whole.memory), len(whole.prompt)), fits)
        if persona is None:  # the templates' own words are too many
            bare = start(0)
            persona = _longest(lambda size: bare[:size], len(bare), fits)
        return persona or ""

    def _history(self, room: int) -> str:
        kept: list[str] = []
        for turn in reversed(self._conversation.chat_history):
            text = self._turn(turn)
            if (size := self._count(text)) > room:
                # The newest message is cut even with truncate_by_message: without it there is nothing to answer.
                if not (kept and self._formatter.truncate_by_message):
                    kept.append(self._cut(turn, room))
                break
            kept.append(text)
            room -= size
        return "".join(reversed(kept))

    def _cut(self, turn: Message, room: int) -> str:
        def end(size: int) -> str:
            return self._turn(turn.replace(message=_end(turn.message, size))) if size else ""

        return _longest(end, len(turn.message), lambda text: self._count(text) <= room) or ""

    def _turn(self, turn: Message) -> str:
        return self._formatter.turn(self._conversation, turn)

    def _count(self, text: str) -> int:
        return len(self._tokenizer.encode(text))


def _longest(cut: Callable[[int], str], most: int, fits: Callable[[str], bool]) -> str | None:
    if fits(whole := cut(most)):
        return whole
    size = bisect_left(range(most), True, key=lambda size: not fits(cut(size)))
    return cut(size - 1) if size else None


def _end(text: str, size: int) -> str:
    return text[len(text) - size :]
