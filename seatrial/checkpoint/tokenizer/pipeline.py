"""The steps in tokenizer.json that a text goes through."""

import base64
from collections.abc import Iterator
from typing import Any

from seatrial.errors import BadModel

MAX_STEPS = 64
MAX_GROWTH = 256
"""How many times longer a text may become, at worst. Published tokenizers stay under 100."""
MAX_ADDED_TOKENS = 64
"""Around each text."""
MAX_PADDING = 2**18

_SEQUENCES = ("normalizers", "pretokenizers", "decoders", "processors")
_OWN_TOKENIZER = "Use the tokenizer that the model was trained with."


def outline(tokenizer: dict[str, Any]) -> str:
    """The kind of tokenizer. One kind makes nonsense of another's vocabulary, as by losing every space."""
    model = tokenizer["model"]
    kind = model.get("type") or ("BPE" if "merges" in model else "unstated")
    if any(step["type"] == "ByteLevel" for step in _steps(tokenizer.get("pre_tokenizer"))):
        return f"{kind} of bytes"
    decoders = {step["type"] for step in _steps(tokenizer.get("decoder"))}
    return f"{kind} of words" if decoders & {"Metaspace", "Replace"} else f"{kind} of characters"


def check_growth(tokenizer: dict[str, Any]) -> None:
    """A few steps that each double a text would turn one short prompt into gigabytes."""
    for parts in (("normalizer", "pre_tokenizer"), ("decoder",)):
        growth = 1.0
        for step in (step for part in parts for step in _steps(tokenizer.get(part))):
            growth *= _growth(step)
            if growth > MAX_GROWTH:
                raise BadModel(
                    f"the {parts[0]} in tokenizer.json can make a text more than {MAX_GROWTH} times as long. "
                    + _OWN_TOKENIZER
                )
    copies, added = 1, 0
    for step in _steps(tokenizer.get("post_processor")):
        for template in (step.get("single", ()), step.get("pair", ())):
            marks = [piece["SpecialToken"]["id"] for piece in template if "SpecialToken" in piece]
            added += sum(len(step["special_tokens"][mark]["ids"]) for mark in marks)
            copies *= max(len(template) - len(marks), 1)
    padding = tokenizer.get("padding") or {}
    fixed = padding["strategy"]["Fixed"] if isinstance(padding.get("strategy"), dict) else 0
    if copies > 4 or added > MAX_ADDED_TOKENS or max(fixed, padding.get("pad_to_multiple_of") or 0) > MAX_PADDING:
        raise BadModel(f"tokenizer.json repeats each text, or pads it with too many tokens. {_OWN_TOKENIZER}")


def _steps(part: dict[str, Any] | None) -> Iterator[dict[str, Any]]:
    waiting = [part] if part else []
    for _ in range(MAX_STEPS + 1):
        if not waiting:
            return
        step = waiting.pop()
        if inner := next((step[key] for key in _SEQUENCES if key in step), None):
            waiting += reversed(inner)
        else:
            yield step
    raise BadModel(f"tokenizer.json has more than {MAX_STEPS} steps in one part. {_OWN_TOKENIZER}")


def _growth(step: dict[str, Any]) -> float:
    """The most by which the step multiplies a text's length in characters."""
    match step["type"]:
        case "Replace":
            if literal := step["pattern"].get("String"):
                return max(len(step["content"]) / len(literal), 1)
            return len(step["content"]) + 1  # a regular expression can match between every two characters
        case "Prepend":
            return len(step["prepend"]) + 1
        case "ByteLevel" | "BertNormalizer":
            return 2
        case "Precompiled":
            # The table is a trie, whose length comes first, and then the replacements, each ended by a zero byte.
            table = base64.b64decode(step["precompiled_charsmap"] or "")
            replacements = table[4 + int.from_bytes(table[:4], "little") :].split(b"\0")
            return max(1, *(len(text.decode(errors="replace")) for text in replacements))
        case _:
            return 1
