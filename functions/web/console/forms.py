"""What is wrong with a form, in words that say what to change."""

from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import ValidationError

from seatrial.errors import InvalidInput
from seatrial.values import Input

Form = TypeVar("Form", bound=Input)

_ADVICE = {
    "missing": "Fill this in.",
    "string_too_short": "Fill this in.",
    "string_too_long": "Shorten this to {max_length} characters.",
    "too_long": "Give at most {max_length} of these.",
    "int_parsing": "Enter a whole number, without commas.",
    "int_parsing_size": "Enter a smaller number.",
    "float_parsing": "Enter a number, with a point for decimals.",
    "finite_number": "Enter an ordinary number, such as 0.5.",
    "greater_than": "Enter a number above {gt}.",
    "greater_than_equal": "Enter {ge} or more.",
    "less_than": "Enter a number below {lt}.",
    "less_than_equal": "Enter {le} or less.",
    "literal_error": "Choose {expected}.",
    "enum": "Choose {expected}.",
}


def parse(kind: type[Form], data: object) -> Form:
    """Raises the first problem, with the field that it belongs beside."""
    try:
        return kind.model_validate(data)
    except ValidationError as error:
        raise advice(error.errors()[0]) from None


def advice(problem: Mapping[str, Any]) -> InvalidInput:
    field = ".".join(map(str, problem["loc"])) or None
    if problem["type"] == "value_error":  # One of our own checks wrote this, to follow the field's name.
        words = str(problem["ctx"]["error"])
        is_predicate = words.startswith(("must ", "needs ", "has "))
        words = f"This {words}" if is_predicate else words[:1].upper() + words[1:]
        return InvalidInput(words if words.endswith((".", "?")) else f"{words}.", field)
    kind = problem["type"]
    if kind in ("too_short", "too_long") and isinstance(problem["input"], str):
        kind = f"string_{kind}"  # After a check of our own, pydantic measures a text as it would a list.
    limits = {name: _spelled(value) for name, value in problem.get("ctx", {}).items()}
    return InvalidInput(_ADVICE.get(kind, "This cannot be used. Change it.").format(**limits), field)


def _spelled(limit: object) -> str:
    return f"{limit:.15g}" if isinstance(limit, int | float) else str(limit)
