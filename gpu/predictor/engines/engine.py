"""What an engine does, and the candidate that it writes token by token."""

from collections.abc import Sequence
from typing import Literal, Protocol

from gpu.models.vocabulary import Vocabulary
from seatrial.submission.fields import GenerationParams

COLDEST = 1e-5
"""Below this temperature, dividing by it overflows, and sampling is greedy in all but name."""


class Draft:
    """One candidate. Both engines feed it, so they end a reply by the same rules."""

    def __init__(self, vocabulary: Vocabulary, prompt: Sequence[int], params: GenerationParams) -> None:
        self._vocabulary, self._params = vocabulary, params
        # Decoded alone, the first token would lose its leading space in a SentencePiece vocabulary.
        self._context = list(prompt[-4:])
        self._skip = len(vocabulary.decode(self._context))
        self._reach = 2 + max((len(word.encode()) for word in params.stopping_words), default=0)
        self._tokens: list[int] = []
        self._log_probability = 0.0
        self.length = 0
        self.finish_reason: Literal["stop", "length"] | None = None

    def add(self, token: int, log_probability: float) -> None:
        self.length += 1
        self._log_probability += log_probability
        if token in self._vocabulary.end_tokens:
            self.finish_reason = "stop"
            return
        self._tokens.append(token)
        # The short tail keeps a long reply linear. It may reach into the prompt, so the whole text has the last word.
        tail = self._vocabulary.decode((self._context + self._tokens[-self._reach :])[-self._reach :])
        if self._stop(tail) is not None and self._stop(self._decoded()) is not None:
            self.finish_reason = "stop"
        elif self.length >= self._params.max_output_tokens:
            self.finish_reason = "length"

    @property
    def text(self) -> str:
        text = self._decoded()
        # The token limit can fall inside a character.
        return self._vocabulary.plain(text[: self._stop(text)]).rstrip("\ufffd")

    @property
    def mean_log_probability(self) -> float:
        return self._log_probability / max(self.length, 1)

    def _decoded(self) -> str:
        return self._vocabulary.decode(self._context + self._tokens)[self._skip :]

    def _stop(self, text: str) -> int | None:
        return min((at for word in self._params.stopping_words if (at := text.find(word)) >= 0), default=None)


class Engine(Protocol):
    def sample(self, prompt: list[int], params: GenerationParams, seed: int) -> list[Draft]:
        """`params.best_of` finished candidates."""

    def watch(self) -> None:
        """Raises when the engine dies. Returns at once if it cannot die apart from this process."""
