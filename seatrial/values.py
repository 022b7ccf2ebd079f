"""The base of every value that crosses a border, and plain words for what is wrong with one."""

import difflib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Annotated, Any, ClassVar, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator

from seatrial.errors import InvalidInput


def _storable(text: str) -> str:
    if "\x00" in text:
        raise ValueError("must not contain a NUL character")
    try:
        text.encode()
    except UnicodeEncodeError:
        raise ValueError("must be valid Unicode, without lone surrogates") from None
    return text


def _no_boolean(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("must be a number")
    return value


Text = Annotated[str, AfterValidator(_storable)]
"""A string that every database and tokenizer takes."""

NotBoolean = BeforeValidator(_no_boolean)


class Value(BaseModel):
    """Frozen and typed. Unknown keys are ignored, so that what a newer version wrote still opens."""

    model_config = ConfigDict(frozen=True, defer_build=True, protected_namespaces=())

    def replace(self, **changes: object) -> Self:
        return self.model_copy(update=changes)


class Input(Value):
    """A value that a person typed: an unknown key is refused with the nearest right one."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)
    hints: ClassVar[Mapping[str, str]] = {}
    """Advice for keys that other tools use, where the nearest spelling would mislead."""

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        if isinstance(data, Mapping):
            fields = cls.model_fields
            for key in data:
                if key not in fields and key in cls.hints:
                    raise ValueError(f"unknown key {key!r}. {cls.hints[key]}")
                if key not in fields:
                    raise ValueError(unknown("key", str(key), fields))
        return data

    @classmethod
    def parse(cls, data: object, origin: str = "") -> Self:
        try:
            return cls.model_validate(data)
        except ValidationError as error:
            raise explain(error.errors(), origin) from None
        except ValueError:  # pydantic lets this through when it makes a text of such a number
            raise InvalidInput(f"{origin or 'The input'} has a number of thousands of digits. Shorten it.") from None


def unknown(kind: str, word: str, known: Iterable[str]) -> str:
    choices = sorted(known)
    nearest = difflib.get_close_matches(word[:100].lower(), choices, n=1)
    advice = f"Did you mean {nearest[0]!r}?" if nearest else f"Use one of: {', '.join(choices)}."
    return f"unknown {kind} {word[:100]!r}. {advice}"


def explain(problems: Iterable[Mapping[str, Any]], origin: str = "") -> InvalidInput:
    """Turn pydantic's first complaint into one sentence that starts with the field."""
    problem = next(iter(problems))
    field = ".".join(str(part) for part in problem["loc"] if part != "body")
    message = str(problem["msg"]).removeprefix("Value error, ").replace("Input should", "should")
    given = problem.get("input")
    if problem["type"] != "value_error" and isinstance(given, int | float | str) and "token" not in field.split("_"):
        with suppress(ValueError):  # Python refuses to spell a number of thousands of digits
            message += f", not {ascii(given)[:60]}"
    text = ": ".join(part for part in (origin, field, message) if part)
    text = text.encode(errors="replace").decode()
    return InvalidInput(text if text.endswith((".", "?")) else text + ".", field or None)
