"""Works out the catalog's formulas for one config.

A formula is arithmetic on the config's keys, with `A if key else B`, `not key`, and `A | B` for "either". Whatever
rests on the name `unknown`, or on a key that holds no whole number, is unknown too. That is never held against a model.
"""

import ast
import functools
import operator
from collections.abc import Callable, Mapping
from typing import Any

from seatrial.checkpoint.architectures.catalog import ConfigClass

_ARITHMETIC: dict[type, Callable[[int, int], int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
}
_UNKNOWN: frozenset[int] = frozenset()


class Sizes:
    """A config as its class reads it: with old names understood, and with defaults where it is silent."""

    def __init__(self, values: Mapping[str, Any], config_class: ConfigClass) -> None:
        self._aliases = config_class["aliases"]
        # A size that is only ever taken from its own old name has no formula.
        self._derived = {key: text for key, text in config_class["derived"].items() if self._aliases.get(text) != key}
        renamed = {key: values[alias] for alias, key in self._aliases.items() if values.get(alias) is not None}
        self._values = config_class["defaults"] | dict(values) | renamed
        layers = values.get("per_layer_config")
        for overrides in layers.values() if isinstance(layers, dict) else ():
            self._values |= dict.fromkeys(overrides if isinstance(overrides, dict) else (), "by layer")

    def value(self, key: str) -> Any:
        key = self._aliases.get(key, key)
        if self._values.get(key) is None and key in self._derived:
            return self.one(self._derived[key])
        return self._values.get(key)

    def options(self, formula: str) -> frozenset[int]:
        """The sizes that the formula allows. None at all means that it is unknown."""
        return self._evaluate(_parse(formula))

    def one(self, formula: str) -> int | None:
        options = self.options(formula)
        return min(options) if len(options) == 1 else None

    def count(self, key: str) -> int | None:
        """Some configs give the number of layers only as the length of a list."""
        listed = self._values.get(key)
        return len(listed) if isinstance(listed, list) and "layer" in key else self.one(key)

    def holds(self, condition: str) -> bool | None:
        key = condition.removeprefix("not ")
        if key == "unknown":
            return None
        return bool(self._values.get(key)) == (key == condition)

    def _evaluate(self, node: ast.expr) -> frozenset[int]:
        match node:
            case ast.Constant(int(number)):
                return frozenset({number})
            case ast.Name(key):
                value = self.value(key)
                return frozenset({value}) if type(value) is int else _UNKNOWN
            case ast.IfExp(ast.Name(key), when_set, when_unset):
                return self._evaluate(when_set if self.holds(key) else when_unset)
            case ast.BinOp(left, sign, right):
                lefts, rights = self._evaluate(left), self._evaluate(right)
                if isinstance(sign, ast.BitOr):
                    return lefts | rights if lefts and rights else _UNKNOWN
                if isinstance(sign, ast.FloorDiv) and 0 in rights:
                    return _UNKNOWN
                return frozenset(_ARITHMETIC[type(sign)](a, b) for a in lefts for b in rights)
            case _:
                return _UNKNOWN


@functools.cache
def _parse(formula: str) -> ast.expr:
    return ast.parse(formula, mode="eval").body
