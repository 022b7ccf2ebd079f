"""How many embedding rows a model's tokenizer needs."""

from collections.abc import Iterable
from typing import Any

from seatrial.checkpoint.files import Files
from seatrial.checkpoint.side_files import LIMITS
from seatrial.errors import BadModel

_SENTENCEPIECE = ("tokenizer.model", "spiece.model", "spm.model", "sentencepiece.bpe.model")
# Gemma 3's text-only models list this token one past their last row. They never produce it.
_WITHOUT_A_ROW = "<image_soft_token>"


def rows_needed(files: Files) -> int:
    def load(name: str) -> dict[str, Any]:
        return files.read_json(name, LIMITS[name]) if name in files.sizes else {}

    try:
        if "tokenizer.json" in files.sizes:
            whole = load("tokenizer.json")
            vocabulary = whole["model"]["vocab"]
            rows = len(vocabulary) if isinstance(vocabulary, list) else _rows(vocabulary.items())
            rows = max(rows, _rows((token["content"], token["id"]) for token in whole.get("added_tokens") or ()))
        elif {"vocab.json", "merges.txt"} <= files.sizes.keys():
            rows = _rows(load("vocab.json").items())
        elif "vocab.txt" in files.sizes:
            rows = len(files.read("vocab.txt", LIMITS["vocab.txt"]).removesuffix(b"\n").split(b"\n"))
        elif name := next((name for name in _SENTENCEPIECE if name in files.sizes), None):
            rows = _pieces(files.read(name, LIMITS[name]))
        else:
            raise BadModel("it has no tokenizer. Save one beside the model with `tokenizer.save_pretrained`.")
        if not rows:
            raise ValueError
        added = load("tokenizer_config.json").get("added_tokens_decoder") or {}
        listed = ((token["content"], int(number)) for number, token in added.items())
        return max(rows, _rows(listed), _rows(load("added_tokens.json").items()))
    except (KeyError, IndexError, TypeError, ValueError, AttributeError):
        raise BadModel("its tokenizer files are damaged. Save them again with `tokenizer.save_pretrained`.") from None


def _rows(tokens: Iterable[tuple[object, object]]) -> int:
    rows = 0
    for text, number in tokens:
        if type(number) is not int or not 0 <= number < 2**32:
            raise ValueError
        if number >= rows and text != _WITHOUT_A_ROW:
            rows = number + 1
    return rows


def _pieces(data: bytes) -> int:
    """A SentencePiece model is a protobuf that opens with one length-prefixed field 1 for each piece."""
    at = count = 0
    while at < len(data) and data[at] == 0x0A:
        length, at = data[at + 1], at + 2
        if length >= 0x80:
            length, at = length - 0x80 + (data[at] << 7), at + 1
        at, count = at + length, count + 1
    return count
