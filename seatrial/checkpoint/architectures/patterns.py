"""Tensor names without their numbers: `model.layers.3.mlp.up_proj.weight` is `model.layers.*.mlp.up_proj.weight`."""

from collections.abc import Iterable


def split_name(name: str) -> tuple[str, tuple[int, ...]]:
    """The name's pattern, and the numbers that were in it."""
    parts, numbers = name.split("."), []
    for position, part in enumerate(parts):
        if part.isascii() and part.isdigit() and (part == "0" or part[0] != "0"):
            numbers.append(int(part))
            parts[position] = "*"
    return ".".join(parts), tuple(numbers)


def join_name(pattern: str, numbers: Iterable[int]) -> str:
    for number in numbers:
        pattern = pattern.replace("*", str(number), 1)
    return pattern
