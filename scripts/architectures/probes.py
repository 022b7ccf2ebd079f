"""Builds an architecture under many configs, to see which tensors each setting adds, removes or resizes."""

import dataclasses
import inspect
import random
import re
import sys

from transformers import PreTrainedConfig
from transformers.configuration_utils import ALLOWED_LAYER_TYPES

from scripts.architectures.tracing import Size, build, configure

MIXES = 4
MAX_EXPERTS = 11
FEWEST_LAYERS = 4
SOME_WIDTH = 48
EXPERT_COUNTS = ("num_experts", "num_local_experts", "n_routed_experts", "moe_num_experts")
_EVERY_CONFIG = {field.name for field in dataclasses.fields(PreTrainedConfig)}
_NO_EFFECT_ON_TENSORS = re.compile(r"_.*|.*(_token_id|dropout|_eps|_epsilon|_pdrop)|rope_.*|use_cache|per_layer_config")

# Settings without which a class cannot be built: its own defaults leave them out, or cannot be cut down.
NEEDED = {
    "gemma3n_text": {"num_hidden_layers": 10, "num_kv_shared_layers": 2},
    "lfm2_moe": {"num_hidden_layers": 6, "layer_types": ["conv", "full_attention"] * 3},
    "longcat_flash": {"num_layers": 3, "num_hidden_layers": 6},
    "zamba": {"num_hidden_layers": 8, "attn_layer_period": 2, "attn_layer_offset": 1},
    "zamba2": {"num_hidden_layers": 4, "layers_block_type": ["linear_attention", "hybrid"] * 2},
}


def defaults(config_class):
    """What the class assumes where config.json is silent, by its declarations."""
    values = {}
    for field in dataclasses.fields(config_class):
        if field.name not in _EVERY_CONFIG and field.default is not dataclasses.MISSING:
            values[field.name] = list(field.default) if isinstance(field.default, tuple) else field.default
    return values


def layers_key(config_class):
    return config_class.attribute_map.get("num_hidden_layers", "num_hidden_layers")


def first_build(model_class):
    config_class = model_class.config_class
    values = defaults(config_class) | NEEDED.get(config_class.model_type, {})
    # Experts get a width that no other size has, so that their sizes can be told apart once they are split.
    for number, key in enumerate(key for key in values if key.endswith("intermediate_size")):
        if type(values[key]) is int and values[key] > 0 and values.keys() & EXPERT_COUNTS:
            values[key] += 32 * (2 * number + 3)
    values |= {key: MAX_EXPERTS for key in EXPERT_COUNTS if (values.get(key) or 0) > MAX_EXPERTS}
    return _attempt(model_class, values) or build(model_class, configure(config_class, _filled(config_class, values)))


def explore(model_class):
    """Every build that worked. The first has the class's own defaults."""
    whole = first_build(model_class)
    base = _shortened(model_class, whole)
    builds, starts, tried = [whole, base], [base], []
    effective, idle_flags = [], {}
    for start in starts:
        for change in _changes(model_class, start):
            if change in tried or _looks_the_same(model_class, start, change):
                continue
            tried.append(change)
            changed = start.values | change
            made = (
                _attempt(model_class, changed)
                or _attempt(model_class, _filled(model_class.config_class, start.values) | change)
                or _attempt(model_class, whole.values | change)
            )
            if made is None:
                continue
            builds.append(made)
            if made.shapes != start.shapes:
                effective.append(made)
            elif all(isinstance(value, bool) for value in change.values()):
                idle_flags |= change
            if start is base and made.read - base.read:  # the change opened a branch that asks for more keys
                starts.append(made)

    # Some tensors take two settings to appear: a flag that does nothing by itself, or two changes together.
    mixes = [made.values | idle_flags for made in effective if idle_flags]
    chance = random.Random(0)
    for _ in range(MIXES if len(effective) > 2 else 0):
        chosen = chance.sample(effective, (len(effective) + 1) // 2)
        mixes.append(base.values | {key: value for made in chosen for key, value in _unlike(made, base).items()})
    return builds + [made for mix in mixes if (made := _attempt(model_class, mix))]


def _attempt(model_class, values):
    try:
        return build(model_class, configure(model_class.config_class, values))
    except Exception:  # a class may refuse a config in any way
        return None


def _filled(config_class, values):
    """With a number for each size of heads or experts that is unset."""
    unset = [
        field.name
        for field in dataclasses.fields(config_class)
        if values.get(field.name, 0) is None and str(field.type) == "int | None"
    ]
    return values | {key: _some_number(key) for key in unset if re.search("head|expert|moe", key)}


def _some_number(key):
    if key in EXPERT_COUNTS:
        return MAX_EXPERTS
    return 2 if re.search("layer|num_|^n_|top_k", key) else SOME_WIDTH


def _unlike(made, base):
    return {key: value for key, value in made.values.items() if base.values.get(key) != value}


def _looks_the_same(model_class, start, change):
    """Whether the model could not tell the changed config from the one before, so that no build is needed."""
    try:
        changed = configure(model_class.config_class, start.values | change)
    except Exception:
        return False
    return _seen(changed, start.read) == _seen(start, start.read)


def _seen(made, keys):
    values = {key: vars(made.config).get(key) for key in keys if not _NO_EFFECT_ON_TENSORS.fullmatch(key)}
    derived = {key: made.derived.get(key) for key in values}
    return {key: int(value) if isinstance(value, Size) else value for key, value in values.items()}, derived


def _shortened(model_class, whole):
    """As few layers as show every kind of layer, since the time of a build goes by its depth."""
    key = layers_key(model_class.config_class)
    depth = whole.values.get(key)
    if type(depth) is not int:
        return whole
    first_seen = {}
    for name in whole.shapes:
        if found := re.search(r"\.(\d+)\.(.*)", name):
            first_seen.setdefault(found[2], int(found[1]))
    fewer = max(FEWEST_LAYERS, max(first_seen.values(), default=0) + 1)
    cut = {
        name: value[:fewer] for name, value in whole.values.items() if isinstance(value, list) and len(value) == depth
    }
    return _attempt(model_class, whole.values | cut | {key: fewer}) or whole


def _changes(model_class, start):
    config_class = model_class.config_class
    source = inspect.getsource(sys.modules[model_class.__module__])
    declared = {field.name: str(field.type) for field in dataclasses.fields(config_class)}
    undeclared = set(re.findall(r"""(?:getattr|hasattr)\((?:self\.)?config, "(\w+)""", source)) & start.read
    depth = int(getattr(start.config, "num_hidden_layers", 0) or FEWEST_LAYERS)
    for key in sorted((declared.keys() - _EVERY_CONFIG) | undeclared):
        if _NO_EFFECT_ON_TENSORS.fullmatch(key) or key in (layers_key(config_class), "vocab_size"):
            continue
        if key not in declared and hasattr(config_class, key):
            continue
        value, kind = start.values.get(key), declared.get(key, "bool" if _is_flag(key, source) else "int")
        for other in _other_values(key, value, kind, start, source, depth):
            if other != value or type(other) is not type(value):
                yield {key: other}


def _is_flag(key, source):
    return bool(re.search(rf'"{key}", (True|False)', source))


def _other_values(key, value, kind, start, source, depth):
    settled = vars(start.config).get(key)
    if "bool" in kind and "list" not in kind:
        yield from (True, False)
    elif "list[str]" in kind and isinstance(settled, list | tuple) and len(settled) == depth:
        kinds = sorted({name for name in ALLOWED_LAYER_TYPES if f'"{name}"' in source} | set(settled))
        for shift in range(len(kinds) if len(kinds) > 1 else 0):
            yield [kinds[(shift + layer) % len(kinds)] for layer in range(depth)]
    elif "list[int]" in kind and value is None and re.search("layer|idx|ind", key):
        yield from ([1], [layer % 2 for layer in range(depth)])
    elif "str" in kind or "Literal" in kind:
        tests = re.findall(rf"\b{key} (?:[=!]=|in|not in) (.*)", source)
        yield from sorted({word for test in tests for word in re.findall(r'"(\w+)"', test)})
    elif re.search(r"(?<!\[)\bint\b", kind) and "float" not in kind and isinstance(value, int | None):
        if value is None or value <= 0:
            yield int(settled) if isinstance(settled, Size) and settled > 0 else _some_number(key)
        else:
            if "None" in kind:
                yield None
            if key in start.compared and (value <= depth or re.search("layer|expert|rank|shared|_per_", key)):
                yield from (0, 2)
