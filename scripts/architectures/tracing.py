"""Builds a model on the meta device, and records each tensor's shape as a formula in the config's keys."""

import ast
import copy
import operator
import warnings
from dataclasses import dataclass, field

import torch
from torch.overrides import TorchFunctionMode
from transformers import PreTrainedConfig

UNKNOWN = "unknown"
MAX_CONSTANT = 8
"""A larger plain number is most likely a size that lost its formula on the way, as it does in `int(size * 0.5)`."""

_OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "//": operator.floordiv}
_compared: set[str] = set()


def _arithmetic(symbol, reflected=False):
    def apply(size, other):
        if not isinstance(other, int):
            return NotImplemented
        left, right = (other, size) if reflected else (size, other)
        value = _OPERATORS[symbol](int(left), int(right))
        if not isinstance(other, Size) and abs(other) > MAX_CONSTANT:
            return value
        return Size(value, f"({formula(left, str(int(left)))} {symbol} {formula(right, str(int(right)))})")

    return apply


def _comparison(name):
    def apply(size, *other):
        _compared.add(size.formula)
        return getattr(int, name)(size, *other)

    return apply


class Size(int):
    """A whole number that remembers how it was worked out."""

    def __new__(cls, value, formula):
        size = super().__new__(cls, value)
        size.formula = formula
        return size

    def __getnewargs__(self):
        return int(self), self.formula

    __add__, __radd__ = _arithmetic("+"), _arithmetic("+", reflected=True)
    __sub__, __rsub__ = _arithmetic("-"), _arithmetic("-", reflected=True)
    __mul__, __rmul__ = _arithmetic("*"), _arithmetic("*", reflected=True)
    __floordiv__, __rfloordiv__ = _arithmetic("//"), _arithmetic("//", reflected=True)
    __eq__, __ne__, __bool__, __rmod__ = map(_comparison, ("__eq__", "__ne__", "__bool__", "__rmod__"))
    __lt__, __le__, __gt__, __ge__ = map(_comparison, ("__lt__", "__le__", "__gt__", "__ge__"))
    __hash__ = int.__hash__


def formula(number, otherwise=UNKNOWN):
    return number.formula if isinstance(number, Size) else otherwise


def tidy(text):
    """Without needless brackets."""
    return ast.unparse(ast.parse(text, mode="eval"))


class _Shapes(TorchFunctionMode):
    """Sees the sizes that each new tensor is asked for, before torch turns them into plain numbers."""

    def __init__(self):
        super().__init__()
        self._asked = {}

    def __torch_function__(self, function, types, args=(), kwargs=None):
        result = function(*args, **(kwargs or {}))
        if function in (torch.empty, torch.zeros, torch.ones, torch.randn, torch.rand, torch.full) and args:
            sizes = args[0] if isinstance(args[0], tuple | list) else args
            self._asked[result.untyped_storage()._cdata] = (result, tuple(sizes))
        return result

    def of(self, tensor):
        _, sizes = self._asked.get(tensor.untyped_storage()._cdata, (None, None))
        return sizes if sizes is not None and tuple(map(int, sizes)) == tuple(tensor.shape) else tuple(tensor.shape)


@dataclass
class Build:
    """One model. `values` are what its config was given, and `derived` the formulas of sizes that were left unset."""

    values: dict
    config: PreTrainedConfig
    derived: dict
    model: torch.nn.Module = None
    shapes: dict = field(default_factory=dict)
    buffers: dict = field(default_factory=dict)
    read: set = field(default_factory=set)
    """The config's keys that the model asked for while it was built."""
    compared: set = field(default_factory=set)
    """The sizes that it branched on."""


def configure(config_class, values):
    _compared.clear()
    sizes = {key: Size(value, key) for key, value in values.items() if type(value) is int}
    config = config_class(**copy.deepcopy(values) | sizes)
    derived = {}
    for key, value in list(vars(config).items()):
        if isinstance(value, Size) and key not in sizes:
            derived[key] = value.formula
            vars(config)[key] = Size(value, key)
    return Build(values, config, derived, compared=set(_compared))


def build(model_class, made):
    """Fills in `made`, which `configure` gave."""
    plain_lookup = PreTrainedConfig.__getattribute__

    def recorded_lookup(config, key):
        made.read.add(type(config).attribute_map.get(key, key))
        return plain_lookup(config, key)

    PreTrainedConfig.__getattribute__ = recorded_lookup
    try:
        with warnings.catch_warnings(action="ignore"), torch.device("meta"), _Shapes() as shapes:
            made.model = model_class(made.config)
    finally:
        PreTrainedConfig.__getattribute__ = plain_lookup
    made.compared |= _compared
    made.shapes = {name: shapes.of(tensor) for name, tensor in made.model.state_dict().items()}
    made.buffers = {name: shapes.of(tensor) for name, tensor in made.model.named_buffers() if name not in made.shapes}
    return made
