"""What a config class assumes and accepts."""

import dataclasses
import inspect
import re
import sys
import types
import typing

from scripts.architectures.probes import SOME_WIDTH, defaults
from scripts.architectures.tracing import configure, tidy

_TYPE_NAMES = {int: "int", float: "float", bool: "bool", str: "str", type(None): "null", list: "list", dict: "dict"}


def describe_config(config_class, model_class, builds):
    values = builds[0].values if builds else defaults(config_class)
    declared = {field.name: field.type for field in dataclasses.fields(config_class) if field.name in values}
    return {
        "defaults": {key: value for key, value in defaults(config_class).items() if isinstance(value, int)},
        "types": _by_type({key: _accepted(annotation) for key, annotation in declared.items()}),
        "aliases": dict(config_class.attribute_map) | _old_names(config_class, values),
        "derived": _derived(builds),
        "activations": _activations(model_class),
        "heads_divide_width": bool(builds) and _heads_divide_width(config_class, values),
    }


def _activations(model_class):
    source = inspect.getsource(sys.modules[model_class.__module__])
    return sorted(set(re.findall(r"ACT2FN\[config\.(\w+)\]", source)))


def _accepted(annotation):
    """The kinds of JSON value that the class's validation lets through, or None where we cannot tell."""
    is_union = typing.get_origin(annotation) in (typing.Union, types.UnionType)
    names = set()
    for option in typing.get_args(annotation) if is_union else [annotation]:
        origin = typing.get_origin(option) or option
        if origin is typing.Literal:
            names |= {_TYPE_NAMES[type(value)] for value in typing.get_args(option)}
        elif origin is tuple:
            names.add("list")
        elif typing.is_typeddict(origin):
            names.add("dict")
        elif origin in _TYPE_NAMES:
            names.add(_TYPE_NAMES[origin])
        else:
            return None
    return " ".join(sorted(names))


def _by_type(accepted):
    kinds = sorted(set(accepted.values()) - {None})
    return {kind: " ".join(key for key in accepted if accepted[key] == kind) for kind in kinds}


def _old_names(config_class, values):
    """Keys of older configs, which the class reads into one of its own."""
    found = {}
    for key in sorted(set(re.findall(r'kwargs\.(?:pop|get)\(\s*"(\w+)"', inspect.getsource(config_class)))):
        for number in (values.get("hidden_size"), SOME_WIDTH):
            try:
                taken = configure(config_class, values | {key: number})
            except Exception:
                continue
            holders = [name for name, value in vars(taken.config).items() if getattr(value, "formula", None) == key]
            holders += [name for name, formula in taken.derived.items() if formula == key]
            if holders and holders[0] != key:
                found[key] = holders[0]
    return found


def _derived(builds):
    """The formulas of sizes that the class works out when they are unset, if it has only one for each."""
    formulas = {}
    for made in builds:
        for key, formula in made.derived.items():
            formulas.setdefault(key, set()).add(tidy(formula))
    return {key: found.pop() for key, found in sorted(formulas.items()) if len(found) == 1}


def _heads_divide_width(config_class, values):
    if type(values.get("hidden_size")) is not int:
        return False
    try:
        configure(config_class, values | {"hidden_size": values["hidden_size"] + 1})
    except Exception as error:
        return "attention heads" in str(error) or "num_attention_heads" in str(error)
    return False
