"""Tells from config.json whether `llama.py` computes exactly what transformers would."""

import json
from pathlib import Path
from typing import Any, Literal

from pydantic import PositiveFloat, PositiveInt, ValidationError

from seatrial.values import Value


class Rope(Value):
    rope_theta: PositiveFloat
    rope_type: Literal["default"] = "default"
    type: Literal["default"] = "default"
    partial_rotary_factor: Literal[1] = 1


class Llama3Rope(Value):
    """Llama 3 slows the lowest frequencies down, to reach a longer context than it was first trained on."""

    rope_theta: PositiveFloat
    rope_type: Literal["llama3"]
    partial_rotary_factor: Literal[1] = 1
    factor: PositiveFloat
    low_freq_factor: PositiveFloat
    high_freq_factor: PositiveFloat
    original_max_position_embeddings: PositiveInt


class LlamaConfig(Value):
    """A key with no default here has another default in each family, so a config without it goes to transformers."""

    model_type: Literal["llama", "mistral", "qwen2", "qwen3"]
    num_hidden_layers: PositiveInt
    num_attention_heads: PositiveInt
    num_key_value_heads: PositiveInt
    rms_norm_eps: PositiveFloat
    rope: Llama3Rope | Rope
    hidden_act: Literal["silu"] = "silu"
    attention_bias: bool = False
    mlp_bias: bool = False
    tie_word_embeddings: bool = False
    quantization_config: dict[str, Any] | None = None

    sliding_window: None = None
    use_sliding_window: Literal[False] = False
    layer_types: tuple[Literal["full_attention"], ...] = ()
    is_causal: Literal[True] = True
    partial_rotary_factor: Literal[1] = 1

    def biased(self, projection: str) -> bool:
        if self.model_type == "qwen2":
            return projection in ("q_proj", "k_proj", "v_proj")
        if projection in ("gate_proj", "up_proj", "down_proj"):
            return self.mlp_bias and self.model_type == "llama"
        return self.attention_bias and self.model_type != "mistral"


def read_llama_config(folder: Path) -> LlamaConfig | None:
    """None for any other architecture, and for any setting that `llama.py` does not have."""
    config = json.loads((folder / "config.json").read_bytes())
    if config.get("model_type") == "mistral":
        config.setdefault("sliding_window", 4096)
    elif not config.get("use_sliding_window"):
        config.pop("sliding_window", None)  # Qwen states a window that it does not use.
    rope = config.get("rope_scaling") or config.get("rope_parameters") or {}
    try:
        return LlamaConfig.model_validate(config | {"rope": {"rope_theta": config.get("rope_theta"), **rope}})
    except ValidationError:
        return None
