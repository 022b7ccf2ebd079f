"""A config.json that contradicts itself, or asks for what no loader has."""

from typing import Any

from seatrial.checkpoint.architectures.catalog import ConfigClass, catalog
from seatrial.checkpoint.architectures.formulas import Sizes
from seatrial.checkpoint.repos.files import quoted
from seatrial.errors import BadModel

MAX_NUMBER = 2**26

_POSITIVE = ("hidden_size", "num_hidden_layers", "num_attention_heads", "num_key_value_heads", "vocab_size")
_EXPERT_COUNTS = ("num_experts", "num_local_experts", "n_routed_experts", "moe_num_experts")
_OLD_ROPE_TYPES = ("su", "xdrope", "mrope")
_ROPE_NUMBERS = {
    "linear": ("factor",),
    "dynamic": ("factor",),
    "llama3": ("factor", "low_freq_factor", "high_freq_factor"),
}


def check_config(values: dict[str, Any], config_class: ConfigClass) -> None:
    sizes = Sizes(values, config_class)
    for key, value in values.items():
        is_count = key in _POSITIVE or config_class["aliases"].get(key) in _POSITIVE
        if type(value) is int and (abs(value) >= 2**63 or (is_count and not 0 < value <= MAX_NUMBER)):
            raise BadModel(f"config.json sets {quoted(key)} to {quoted(value)}. Set it to a sound whole number.")
    _check_heads(sizes, config_class["heads_divide_width"])
    _check_layer_lists(values, sizes)
    experts = next(filter(None, map(sizes.one, _EXPERT_COUNTS)), None)
    if experts and experts > 1 and (chosen := sizes.one("num_experts_per_tok") or 0) > experts:
        raise _contradiction(f"num_experts_per_tok is {chosen}, and there are only {experts} experts")
    for key in config_class["activations"]:
        if isinstance(values.get(key), str) and values[key] not in catalog()["words"]["activations"]:
            raise BadModel(f"config.json sets {key} to {quoted(values[key])}, which transformers lacks. Correct it.")
    for rope in rope_settings(values):
        _check_rope(rope)


def rope_settings(values: dict[str, Any]) -> list[dict[str, Any]]:
    """One for the whole model, or one for each type of layer."""
    rope = values.get("rope_scaling") or values.get("rope_parameters")
    if not isinstance(rope, dict):
        return []
    return [each for each in rope.values() if isinstance(each, dict)] or [rope]


def rope_type(rope: dict[str, Any]) -> object:
    return rope.get("rope_type") or rope.get("type") or "default"


def _check_heads(sizes: Sizes, heads_divide_width: bool) -> None:
    width, heads, kv_heads = map(sizes.one, ("hidden_size", "num_attention_heads", "num_key_value_heads"))
    if heads and kv_heads and heads % kv_heads:
        raise _contradiction(f"num_key_value_heads ({kv_heads}) does not divide num_attention_heads ({heads})")
    if heads_divide_width and width and heads and width % heads:
        raise _contradiction(f"num_attention_heads ({heads}) does not divide hidden_size ({width})")


def _check_layer_lists(values: dict[str, Any], sizes: Sizes) -> None:
    """Tools that prune or stack layers change the number, and forget the lists."""
    layers = sizes.one("num_hidden_layers")
    for key in ("layer_types", "mlp_layer_types"):
        listed = values.get(key)
        if layers and isinstance(listed, list) and len(listed) != layers:
            raise _contradiction(f"num_hidden_layers is {layers}, and {key} lists {len(listed)} layers")


def _check_rope(rope: dict[str, Any]) -> None:
    kind = rope_type(rope)
    if kind not in (*catalog()["words"]["rope_types"], *_OLD_ROPE_TYPES):
        raise BadModel(f"config.json has the rope type {quoted(kind)}, which transformers lacks. Correct it.")
    for key in _ROPE_NUMBERS.get(str(kind), ()):
        if type(rope.get(key)) not in (int, float) or not 0 < rope[key] <= MAX_NUMBER:
            raise _contradiction(f"the rope type {kind} needs a positive {key}")


def _contradiction(what: str) -> BadModel:
    return BadModel(f"config.json contradicts itself: {what}. Correct it, or save the model again.")
