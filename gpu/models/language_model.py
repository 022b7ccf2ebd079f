"""What the CPU engine needs of a language model. `llama.py` and `weights.py` each load one."""

from typing import Protocol

from torch import Tensor


class Cache(Protocol):
    def reorder_cache(self, rows: Tensor, /) -> None:
        """Keep these rows of the batch, in this order. A row may be named more than once."""


class LanguageModel(Protocol):
    vocab_size: int
    description: str

    def forward(self, tokens: Tensor, cache: Cache | None, positions: int) -> tuple[Tensor, Cache | None]:
        """The logits of the last `positions` tokens of each row, and the cache. With a cache, give one token a row."""
