"""A sequence classifier: a reward model, or a scorer's."""

import threading
from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor
from transformers import AutoModelForSequenceClassification

from gpu.models.vocabulary import load_tokenizer
from gpu.models.weights import load_whole
from seatrial.errors import SeatrialError
from seatrial.serving.reward_labels import rewarded_label

BATCH_TOKENS = 8192
"""Bounds the memory of a batch, which on a GPU has only what vLLM leaves."""


class Classifier:
    def __init__(self, source: Path | str, device: str) -> None:
        self._tokenizer = tokenizer = load_tokenizer(source)
        dtype = "auto" if device == "cuda" else torch.float32
        self._model = load_whole(AutoModelForSequenceClassification, source, dtype=dtype).to(device)
        self._lock = threading.Lock()  # a call changes the tokenizer's settings
        # The tokenizer adds its start token itself, so a template's own is taken off the text.
        first = tokenizer.encode("a")[0]
        self._start = tokenizer.decode([first]) if first in (tokenizer.bos_token_id, tokenizer.cls_token_id) else ""
        config = self._model.config
        tokenizer.truncation_side, tokenizer.padding_side = "left", "right"
        if tokenizer.pad_token is None:  # as in GPT-2
            tokenizer.pad_token = tokenizer.eos_token
        # A decoder scores the last token that is not padding, so the two must agree on what padding is.
        config.pad_token_id, config.use_cache = tokenizer.pad_token_id, False
        self.labels: list[str] = [str(config.id2label[index]).lower() for index in range(config.num_labels)]
        # RoBERTa's positions start after its padding index.
        offset = getattr(getattr(self._model.base_model, "embeddings", None), "padding_idx", -1) + 1
        positions = getattr(config, "max_position_embeddings", 0) - offset
        self.context: int = min(tokenizer.model_max_length, positions if positions > 0 else 10**7)

    @torch.inference_mode()
    def logits(self, texts: Sequence[str], pairs: Sequence[str] | None = None, *, limit: int) -> Tensor:
        """One row for each text. What is longer than `limit` tokens loses its start."""
        limit, rows = min(limit, self.context), []
        batch = 1 if self._tokenizer.pad_token is None else max(BATCH_TOKENS // limit, 1)
        for start in range(0, len(texts), batch):
            part = slice(start, start + batch)
            with self._lock:
                inputs = self._tokenizer(
                    [text.removeprefix(self._start) or " " for text in texts[part]],
                    list(pairs[part]) if pairs else None,
                    truncation=True,
                    max_length=limit,
                    padding=batch > 1,
                    return_tensors="pt",
                )
                rows.append(self._model(**inputs.to(self._model.device)).logits.float().cpu())
        return torch.cat(rows)

    def rewards(self, texts: Sequence[str], *, limit: int) -> list[float]:
        """As a reward model: its one logit, or the probability of the better of its two labels."""
        distinct = list(dict.fromkeys(texts))
        logits = self.logits(distinct, limit=limit).double()
        if not logits.isfinite().all():
            raise SeatrialError("The reward model's output is not a number. Check its weights.")
        scores = logits.softmax(-1)[:, rewarded_label(self.labels)] if len(self.labels) == 2 else logits[:, 0]
        known = dict(zip(distinct, scores.tolist(), strict=True))
        return [known[text] for text in texts]
