"""What a checkpoint asks of a GPU, read from its config and headers."""

import math

from seatrial.checkpoint.config import Config
from seatrial.checkpoint.hardware import sizing
from seatrial.checkpoint.model import Checkpoint
from seatrial.checkpoint.schemes import GROUPS

IN_FLIGHT_TOKENS = 32_768
"""The most that vLLM keeps beyond a sliding window: two batches of its largest default size."""
_KEEP_ONLY_A_STATE = ("linear_attention", "mamba", "conv")


def demand_of(model: Checkpoint, reward: Checkpoint | None, cache_tokens: int) -> sizing.Demand:
    config = model.config
    hidden = config.number("hidden_size", "n_embd", "d_model", "dim") or 0
    heads, kv_heads, head_dim = _attention(config, hidden)
    shapes = set(model.linears.shapes.values())
    # Tensor parallelism cuts a layer by its input if that layer's output goes back into the hidden state.
    split_widths = {width for rows, width in shapes if rows == hidden}
    if not split_widths:
        split_widths = {heads * head_dim, config.number("intermediate_size") or 0}
    return sizing.Demand(
        weight_bytes=lambda scheme, group: model.served_bytes(model.recipe(scheme, group)),
        layers=config.number("num_hidden_layers", "n_layer", "n_layers", "num_layers") or 1,
        heads=heads,
        kv_heads=kv_heads,
        head_dim=head_dim,
        cache_tokens=cache_tokens,
        reward_bytes=reward.parameters * _loaded_width(reward) if reward else 0,
        hidden_size=hidden,
        split_widths=frozenset(split_widths),
        groups=tuple(size for size in GROUPS if all(width % size == 0 for _, width in shapes)),
        is_quantized=config.quantization is not None,
        stored_group=_stored_group(config.values.get("quantization_config")),
        has_experts=model.linears.routed,
        overflows_in_fp16=config.model_type in sizing.OVERFLOWS_IN_FP16,
    )


def context_in_cache(config: Config, context: int) -> int:
    """The tokens that one request of full length keeps, on average over the layers. Not every layer keeps them all."""
    kinds, layers = config.values.get("layer_types"), config.number("num_hidden_layers") or 1
    if kinds is None and config.model_type == "gemma3_text":
        period = config.number("sliding_window_pattern") or 6
        kinds = ["sliding_attention"] * (layers - layers // period) + ["full_attention"] * (layers // period)
    if not isinstance(kinds, list) or len(kinds) != layers:
        return context
    windows: dict[str, int] = dict.fromkeys(_KEEP_ONLY_A_STATE, 0)
    windows["sliding_attention"] = config.number("sliding_window") or context
    kept = (min(windows.get(str(kind), context) + IN_FLIGHT_TOKENS, context) for kind in kinds)
    return math.ceil(sum(kept) / layers)


def _attention(config: Config, hidden: int) -> tuple[int, int, int]:
    """Heads, key-value heads and the width of one. A model without attention has no cache of keys."""
    heads = config.number("num_attention_heads", "n_head", "n_heads")
    if not heads or not hidden:
        return 1, 1, 0
    return heads, config.number("num_key_value_heads") or heads, config.number("head_dim") or hidden // heads


def _loaded_width(reward: Checkpoint) -> int:
    """The bytes of one parameter. transformers loads in the config's dtype, or in the weights' if it names none."""
    declared = reward.config.values.get("dtype") or reward.config.values.get("torch_dtype")
    if declared:
        return 2 if declared in ("float16", "bfloat16") else 4
    is_fp32 = any(tensor.dtype == "F32" for tensor in reward.weights.tensors.values())
    return 4 if is_fp32 or reward.weights.pickles else 2


def _stored_group(quantization: object) -> int | None:
    """The largest group that a quantization_config names. Each format has its own place for it."""
    if not isinstance(quantization, dict):
        return None
    sizes = [quantization.get("group_size")]
    block = quantization.get("weight_block_size")
    if isinstance(block, list):
        sizes += block
    groups = quantization.get("config_groups")
    for group in groups.values() if isinstance(groups, dict) else ():
        if isinstance(group, dict) and isinstance(group.get("weights"), dict):
            sizes.append(group["weights"].get("group_size"))
    return max((size for size in sizes if type(size) is int and size > 0), default=None)
