"""A language model's output layer, and a classifier's."""

from collections.abc import Iterable
from typing import Any

from seatrial.checkpoint.repos.files import MIB, Files
from seatrial.checkpoint.tensors import Tensor
from seatrial.checkpoint.weights import Weights
from seatrial.errors import BadModel

SAMPLE_BYTES = 16384
MAX_LABELS = 1000
_BLOCK_BYTES = 8 * MIB


def look_alike(files: Files, weights: Weights, first: str, second: str) -> bool:
    """Judged by the start, the middle and the end, where the rows of added tokens are."""
    size = weights.tensors[first].size
    length = min(SAMPLE_BYTES, size)
    return _agree(files, weights, first, second, {0, (size - length) // 2, size - length}, length)


def are_equal(files: Files, weights: Weights, first: str, second: str) -> bool:
    starts = range(0, weights.tensors[first].size, _BLOCK_BYTES)
    return _agree(files, weights, first, second, starts, _BLOCK_BYTES)


def _agree(files: Files, weights: Weights, first: str, second: str, starts: Iterable[int], length: int) -> bool:
    one, other = weights.tensors[first], weights.tensors[second]
    if (one.dtype, one.shape) != (other.dtype, other.shape):
        return False
    places = [weights.place_of(first), weights.place_of(second)]
    for start in starts:
        ours, theirs = (files.span(file, at + start, min(length, one.size - start)) for file, at in places)
        if ours != theirs:
            return False
    return True


def label_changes(values: dict[str, Any], scores: Tensor) -> dict[str, Any]:
    """transformers takes a config that names no labels to have two, whatever the head's size."""
    rows = scores.shape[0]
    labels = values.get("id2label")
    stated = len(labels) if isinstance(labels, dict) else values.get("num_labels")
    if isinstance(labels, dict) and labels.keys() != {str(number) for number in range(len(labels))}:
        raise BadModel("the id2label in config.json does not number its labels from 0. Correct it.")
    if not 0 < rows <= MAX_LABELS:
        raise BadModel(f"its head {scores.name} has {rows:,} rows. A reward model has 1 to {MAX_LABELS:,} labels.")
    if stated not in (None, rows):
        raise BadModel(f"its head {scores.name} has {rows:,} rows, and config.json has another number of labels.")
    if stated is not None or rows == 2:
        return {}
    return {"id2label": {str(number): f"LABEL_{number}" for number in range(rows)}, "label2id": None}
