"""Values in config.json that transformers would stop at."""

from typing import Any

from seatrial.checkpoint.architectures.catalog import ConfigClass
from seatrial.checkpoint.architectures.formulas import Sizes
from seatrial.checkpoint.repos.files import quoted
from seatrial.errors import BadModel

_JSON_KINDS = {bool: "bool", int: "int", float: "float", str: "str", list: "list", dict: "dict", type(None): "null"}
_IN_WORDS = {
    "bool": "true or false",
    "int": "a whole number",
    "float": "a number",
    "str": "a string",
    "list": "a list",
    "dict": "an object",
    "null": "null",
}
_DTYPES = (None, "bfloat16", "float16", "float32")
_MAX_EXACT = 2**53


def repair_values(values: dict[str, Any], config_class: ConfigClass) -> tuple[dict[str, Any], list[str]]:
    """The values as they are to be stored, and notes. A value of the wrong type with no one meaning is refused."""
    accepted = {key: kinds.split() for kinds, keys in config_class["types"].items() for key in keys.split()}
    changes, notes = {}, []
    for key, value in values.items():
        kinds = accepted.get(config_class["aliases"].get(key, key))
        if kinds and _kind(value) not in kinds:
            changes[key] = _converted(key, value, kinds)
    if changes:
        notes.append(f"These keys of config.json get the type that transformers asks for: {', '.join(changes)}.")
    for key in ("dtype", "torch_dtype"):
        if values.get(key) not in _DTYPES:
            changes[key] = None
            notes.append(f"config.json sets {key} to {quoted(values[key])}, so the weights' own type is used.")
    sizes = Sizes(values | changes, config_class)
    padding, rows = sizes.one("pad_token_id"), sizes.one("vocab_size")
    if padding is not None and rows and not -rows <= padding < rows:
        if "null" not in accepted.get("pad_token_id", ["null"]):
            raise BadModel(f"config.json has a pad_token_id past its {quoted(rows)} embedding rows. Correct it.")
        changes["pad_token_id"] = None
        notes.append("The pad_token_id in config.json is past the last embedding row, so it is unset.")
    return values | changes, notes


def _kind(value: object) -> str:
    if isinstance(value, dict) and value.keys() == {"__float__"}:  # how transformers writes infinity
        return "float"
    return _JSON_KINDS[type(value)]


def _converted(key: str, value: Any, kinds: list[str]) -> object:
    """JavaScript writes 1.0 as 1, and other tools write 1 as 1.0, or true as 1."""
    if type(value) in (int, float) and abs(value) <= _MAX_EXACT:
        if "float" in kinds:
            return float(value)
        if "int" in kinds and value == int(value):
            return int(value)
        if "bool" in kinds and value in (0, 1):
            return bool(value)
    wanted = " or ".join(_IN_WORDS[kind] for kind in kinds)
    raise BadModel(f"config.json sets {key} to {quoted(value)}, and transformers takes only {wanted}. Correct it.")
