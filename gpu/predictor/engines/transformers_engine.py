"""The engine for a CPU: one prefill, shared by all candidates, which leave the batch as they finish."""

import inspect
from collections.abc import Generator
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from gpu.models.weights import load_language_model
from gpu.predictor.engines.engine import MIN_LOGPROB, Generation, ScoredToken
from gpu.predictor.engines.sampling import penalize_repeats, pick
from seatrial.errors import SeatrialError

MAX_LOGITS = 2**26
"""Bounds the memory that scoring a prompt takes: this many are 256 MiB."""

_CACHE_NAMES = ("cache", "past_key_values", "cache_params")  # by version of transformers, and by architecture


class TransformersEngine:
    def __init__(self, folder: Path) -> None:
        self._model, self._arithmetic = load_language_model(folder)
        accepted = inspect.signature(self._model.forward).parameters
        self._can_skip_logits = "logits_to_keep" in accepted
        self._cache_name = next((name for name in _CACHE_NAMES if name in accepted), "cache")

    def __str__(self) -> str:
        return f"transformers, {self._arithmetic}"

    def watch(self) -> None:
        return

    @torch.inference_mode()
    def run(self, generation: Generation) -> Generator[None]:
        params, prompt = generation.params, torch.tensor([generation.prompt])
        generator = torch.Generator().manual_seed(generation.seed)
        logits, cache = self._score_prompt(generation) if generation.score_prompt else self._forward(prompt, None)
        writing = [draft for draft in generation.drafts if not draft.finish_reason]
        rows = torch.zeros(len(writing), dtype=torch.long)  # each draft's row in the cache
        written = torch.empty((len(writing), 0), dtype=torch.long)
        while writing:
            adjusted = own = logits[:, -1].expand(len(writing), -1)
            if generation.repetition_penalty != 1:
                adjusted = penalize_repeats(own, _after(prompt, written), generation.repetition_penalty)
            tokens = pick(adjusted, written, params, generator)
            for draft, scored in zip(writing, _scored(own, tokens, generation.top_logprobs), strict=True):
                draft.add(scored)
            yield
            going = [index for index, draft in enumerate(writing) if not draft.finish_reason]
            if not going:
                return
            if cache is not None and (written.shape[1] == 0 or len(going) < len(writing)):
                cache.reorder_cache(rows[going])
            writing, rows = [writing[index] for index in going], torch.arange(len(going))
            written = torch.cat([written, tokens], 1)[going]
            if cache is None:  # an architecture that keeps no cache reads everything again
                logits, _ = self._forward(_after(prompt, written), None)
            else:
                logits, cache = self._forward(written[:, -1:], cache)

    def _score_prompt(self, generation: Generation) -> tuple[Tensor, Any]:
        """Reads the prompt as `_forward` does. A long one is read in several passes, each of which scores a part."""
        prompt = torch.tensor([generation.prompt])
        length = prompt.shape[1]
        step = max(MAX_LOGITS // self._model.config.get_text_config().vocab_size, 1)
        for start in range(0, length, step):
            end = min(start + step, length)
            logits, cache = self._forward(prompt[:, :end], None, positions=end - start)
            following = prompt[0, start + 1 : end + 1, None]
            generation.prompt_scores += _scored(logits[0, : len(following)], following, generation.top_logprobs)
        return logits, cache

    def _forward(self, tokens: Tensor, cache: Any, positions: int = 1) -> tuple[Tensor, Any]:
        """The logits of the last `positions` tokens of each row, and the cache."""
        options = {} if cache is None else {self._cache_name: cache}
        if self._can_skip_logits:
            options["logits_to_keep"] = positions
        output = self._model(input_ids=tokens, use_cache=True, **options)
        logits = output.logits[:, -positions:].float()
        if not logits.amax(-1).isfinite().all():
            raise SeatrialError("The model's output is not a number. Check its weights, or try another scheme.")
        return logits, output.get(self._cache_name)


def _after(prompt: Tensor, written: Tensor) -> Tensor:
    return torch.cat([prompt.expand(len(written), -1), written], 1)


def _scored(logits: Tensor, tokens: Tensor, top: int) -> list[ScoredToken]:
    """One for each row, given the token that was taken in it."""
    logprobs = logits.log_softmax(-1).clamp_(min=MIN_LOGPROB)
    taken = logprobs.gather(1, tokens)[:, 0].tolist()
    best, best_tokens = logprobs.topk(min(top, logprobs.shape[-1]))
    tops = [dict(zip(*row, strict=True)) for row in zip(best_tokens.tolist(), best.tolist(), strict=True)]
    return [ScoredToken(*row) for row in zip(tokens[:, 0].tolist(), taken, tops, strict=True)]
