"""A model's tokenizer, as far as its files show it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from seatrial.checkpoint.repos.files import Files
from seatrial.checkpoint.side_files import LIMITS
from seatrial.checkpoint.tokenizer.pipeline import check_growth, outline
from seatrial.errors import BadModel

MAX_TOKEN_CHARACTERS = 4096

_SENTENCEPIECE = ("tokenizer.model", "spiece.model", "spm.model", "sentencepiece.bpe.model")
_OTHER_FORMATS = re.compile(r"tekken\.json|[\w.-]*tiktoken[\w.-]*|tokenizer\.model\.v\w+", re.ASCII)
# Gemma 3's text-only models list this token one past their last row. They never produce it.
_WITHOUT_A_ROW = "<image_soft_token>"


@dataclass(frozen=True)
class Tokenizer:
    rows: int
    """How many embedding rows it needs."""
    ids: dict[str, int]
    """Of a SentencePiece model, only the added tokens."""
    outline: str | None
    """The kind of tokenizer that tokenizer.json holds, if there is one."""


def read_tokenizer(files: Files) -> Tokenizer:
    def load(name: str) -> dict[str, Any]:
        return files.read_json(name, LIMITS[name]) if name in files.sizes else {}

    ids: dict[str, int] = {}
    rows, pipeline = 0, None
    try:
        if "tokenizer.json" in files.sizes:
            whole = load("tokenizer.json")
            ids = whole["model"]["vocab"]
            if isinstance(ids, list):
                rows, ids = len(ids), {piece[0]: number for number, piece in enumerate(ids)}
            ids |= {token["content"]: token["id"] for token in whole.get("added_tokens") or ()}
            check_growth(whole)
            pipeline = outline(whole)
        elif {"vocab.json", "merges.txt"} <= files.sizes.keys():
            ids = load("vocab.json")
        elif "vocab.txt" in files.sizes:
            rows = files.read("vocab.txt", LIMITS["vocab.txt"]).removesuffix(b"\n").count(b"\n") + 1
        elif name := next((name for name in _SENTENCEPIECE if name in files.sizes), None):
            rows = _pieces(files.read(name, LIMITS[name]), name)
        else:
            raise _no_tokenizer(files)
        if not (rows := max(rows, _rows(ids.items()))):
            raise ValueError
        listed = load("tokenizer_config.json").get("added_tokens_decoder") or {}
        added = load("added_tokens.json") | {token["content"]: int(number) for number, token in listed.items()}
        return Tokenizer(max(rows, _rows(added.items())), ids | added, pipeline)
    except (LookupError, TypeError, ValueError, AttributeError):
        raise BadModel("its tokenizer files are damaged. Save them again with `tokenizer.save_pretrained`.") from None


def _no_tokenizer(files: Files) -> BadModel:
    if other := next((name for name in sorted(files.sizes) if _OTHER_FORMATS.fullmatch(name)), None):
        return _other_format(other)
    return BadModel("it has no tokenizer. Save one beside the model with `tokenizer.save_pretrained`.")


def _other_format(name: str) -> BadModel:
    return BadModel(
        f"its tokenizer is only in {name}, a format that is not served. "
        "Add a tokenizer.json: its base model's, or one from `tokenizer.save_pretrained`."
    )


def _rows(tokens: Iterable[tuple[str, object]]) -> int:
    rows = 0
    for text, number in tokens:
        if type(number) is not int or not 0 <= number < 2**32:
            raise ValueError
        if len(text) > MAX_TOKEN_CHARACTERS:
            raise BadModel(
                f"its tokenizer has a token of over {MAX_TOKEN_CHARACTERS:,} characters. Use the model's own."
            )
        if number >= rows and text != _WITHOUT_A_ROW:
            rows = number + 1
    return rows


def _pieces(data: bytes, name: str) -> int:
    """A SentencePiece model is a protobuf that opens with one length-prefixed field 1 for each piece."""
    if re.match(rb"[A-Za-z0-9+/=]+ 0\r?\n", data):  # Llama 3's own file has this name, and is tiktoken's
        raise _other_format(name)
    at = count = 0
    while at < len(data) and data[at] == 0x0A:
        length, at = data[at + 1], at + 2
        if length >= 0x80:
            length, at = length - 0x80 + (data[at] << 7), at + 1
        at, count = at + length, count + 1
    return count
