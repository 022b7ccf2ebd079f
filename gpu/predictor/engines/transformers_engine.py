"""The engine for a CPU: one prefill, shared by all candidates, which leave the batch as they finish."""

import inspect
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from gpu.models.vocabulary import Vocabulary
from gpu.models.weights import load_language_model
from gpu.predictor.engines.engine import Draft
from gpu.predictor.engines.sampling import pick
from seatrial.errors import SeatrialError
from seatrial.submission.fields import GenerationParams

_CACHE_NAMES = ("cache", "past_key_values", "cache_params")  # by version of transformers, and by architecture


class TransformersEngine:
    def __init__(self, folder: Path, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        self._model, self._arithmetic = load_language_model(folder)
        accepted = inspect.signature(self._model.forward).parameters
        self._options = {"logits_to_keep": 1} if "logits_to_keep" in accepted else {}
        self._cache_name = next((name for name in _CACHE_NAMES if name in accepted), "cache")

    def __str__(self) -> str:
        return f"transformers, {self._arithmetic}"

    def watch(self) -> None:
        return

    @torch.inference_mode()
    def sample(self, prompt: list[int], params: GenerationParams, seed: int) -> list[Draft]:
        generator = torch.Generator().manual_seed(seed)
        writing = drafts = [Draft(self._vocabulary, prompt, params) for _ in range(params.best_of)]
        logits, cache = self._forward(torch.tensor([prompt]), None)
        logits = logits.expand(len(drafts), -1)
        rows = torch.zeros(len(drafts), dtype=torch.long)  # each draft's row in the cache
        written = torch.empty((len(drafts), 0), dtype=torch.long)
        while True:
            tokens = pick(logits, written, params, generator)
            chances = logits.log_softmax(-1).gather(1, tokens)
            for draft, token, chance in zip(writing, tokens[:, 0].tolist(), chances[:, 0].tolist(), strict=True):
                draft.add(token, chance)
            going = [index for index, draft in enumerate(writing) if not draft.finish_reason]
            if not going:
                return drafts
            if cache is not None and (written.shape[1] == 0 or len(going) < len(writing)):
                cache.reorder_cache(rows[going])
            writing, rows = [writing[index] for index in going], torch.arange(len(going))
            written = torch.cat([written, tokens], 1)[going]
            if cache is None:  # an architecture that keeps no cache reads everything again
                logits, _ = self._forward(torch.cat([torch.tensor([prompt] * len(going)), written], 1), None)
            else:
                logits, cache = self._forward(written[:, -1:], cache)

    def _forward(self, tokens: Tensor, cache: Any) -> tuple[Tensor, Any]:
        past = {} if cache is None else {self._cache_name: cache}
        output = self._model(input_ids=tokens, use_cache=True, **past, **self._options)
        logits = output.logits[:, -1].float()
        if not logits.amax(-1).isfinite().all():
            raise SeatrialError("The model's output is not a number. Check its weights, or try another scheme.")
        return logits, output.get(self._cache_name)
