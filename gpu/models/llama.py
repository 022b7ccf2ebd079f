"""Llama, Mistral, Qwen2 and Qwen3 on a CPU, with torch alone.

Most fine-tunes are one of these. Importing transformers would take longer than all the rest of a small model's start,
and every wake from sleep is such a start. Tests hold the logits to transformers'.
"""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional

from gpu.models.language_model import Cache
from gpu.models.linears import HalfLinear
from gpu.models.llama_config import Llama3Rope, LlamaConfig, read_llama_config
from gpu.models.stored_weights import expand, linear_for, read_tensors, scheme_of, take_quantized

CACHE_STEP = 64
"""The cache grows by this many tokens at a time, since growing copies all of it."""
HEAD_ROWS = 8192

Linear = Callable[[Tensor], Tensor]

# The projections of a group read the same input, so each group runs as one product.
_GROUPS = {
    "query_key_value": ("self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"),
    "attention_out": ("self_attn.o_proj",),
    "gate_up": ("mlp.gate_proj", "mlp.up_proj"),
    "down": ("mlp.down_proj",),
}


@dataclass
class _Layer:
    attention_norm: Tensor
    mlp_norm: Tensor
    query_norm: Tensor | None
    key_norm: Tensor | None
    query_key_value: Linear
    attention_out: Linear
    gate_up: Linear
    down: Linear


class _KeysAndValues:
    """Each layer's are one tensor, 2 x batch x heads x tokens x head size, with room for tokens still to come."""

    def __init__(self) -> None:
        self.length = 0
        self._layers: dict[int, Tensor] = {}

    def extend(self, layer: int, keys: Tensor, values: Tensor) -> tuple[Tensor, Tensor]:
        """Stores them after the first `length` tokens, and returns those of all tokens so far."""
        batch, heads, tokens, size = keys.shape
        end, stored = self.length + tokens, self._layers.get(layer)
        if stored is None or stored.shape[3] < end:
            larger = keys.new_empty(2, batch, heads, end + CACHE_STEP, size)
            if stored is not None:
                larger[:, :, :, : self.length] = stored[:, :, :, : self.length]
            self._layers[layer] = stored = larger
        all_keys, all_values = stored[:, :, :, :end]
        all_keys[:, :, self.length :], all_values[:, :, self.length :] = keys, values
        return all_keys, all_values

    def reorder_cache(self, rows: Tensor, /) -> None:
        self._layers = {layer: stored[:, rows] for layer, stored in self._layers.items()}


class Llama:
    def __init__(self, config: LlamaConfig, weights: "_Weights") -> None:
        self._config, self.description = config, f"{config.model_type} in torch, {weights.arithmetic}"
        self._embedding = weights.plain["model.embed_tokens.weight"]
        self._final_norm = weights.plain["model.norm.weight"].float()
        self._head_size = weights.rows("model.layers.0.self_attn.q_proj") // config.num_attention_heads
        self._frequencies = _frequencies(config, self._head_size)
        self.vocab_size = len(self._embedding)
        with ThreadPoolExecutor(torch.get_num_threads()) as pool:  # Packing a weight uses one core.
            self._head = weights.head(config.tie_word_embeddings, pool)
            self._layers = list(pool.map(weights.layer, range(config.num_hidden_layers)))

    def forward(self, tokens: Tensor, cache: Cache | None, positions: int) -> tuple[Tensor, Cache]:
        cache = cache or _KeysAndValues()
        assert isinstance(cache, _KeysAndValues)
        angles = torch.arange(cache.length, cache.length + tokens.shape[1])[:, None].float() * self._frequencies
        rotate = partial(_rotate, torch.cat([angles.cos()] * 2, -1), torch.cat([-angles.sin(), angles.sin()], -1))
        hidden = self._embedding[tokens].float()
        for number, layer in enumerate(self._layers):
            queries, keys, values = self._project(layer, self._norm(hidden, layer.attention_norm))
            keys, values = cache.extend(number, rotate(keys), values)
            hidden = hidden + layer.attention_out(_attend(rotate(queries), keys, values))
            gate, up = layer.gate_up(self._norm(hidden, layer.mlp_norm)).chunk(2, -1)
            hidden = hidden + layer.down(functional.silu(gate) * up)
        cache.length += tokens.shape[1]
        return self._head(self._norm(hidden[:, -positions:], self._final_norm)), cache

    def _project(self, layer: _Layer, hidden: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Queries, keys and values, each as batch x heads x tokens x head size."""
        heads = layer.query_key_value(hidden).unflatten(-1, (-1, self._head_size)).transpose(1, 2)
        shared = self._config.num_key_value_heads
        queries, keys, values = heads.split([self._config.num_attention_heads, shared, shared], 1)
        if layer.query_norm is not None and layer.key_norm is not None:
            queries, keys = self._norm(queries, layer.query_norm), self._norm(keys, layer.key_norm)
        return queries, keys, values

    def _norm(self, hidden: Tensor, weight: Tensor) -> Tensor:
        return functional.rms_norm(hidden, weight.shape, weight, self._config.rms_norm_eps)


def load_llama(folder: Path) -> Llama | None:
    """None unless the config and the tensors are exactly those of such a model. transformers then loads it."""
    config = read_llama_config(folder)
    if config is None:
        return None
    scheme = scheme_of(config.quantization_config)
    if config.quantization_config and scheme is None:
        return None
    weights = _Weights(read_tensors(folder), scheme)
    return Llama(config, weights) if weights.names() == _expected_names(config) else None


class _Weights:
    def __init__(self, tensors: dict[str, Tensor], scheme: str | None) -> None:
        found = take_quantized(tensors, scheme) if scheme else ()
        self._quantized = {layer: (values, scale) for layer, values, scale in found}
        self._small_linear, self.arithmetic = linear_for(scheme) if scheme else (None, "fp32")
        self.plain = tensors

    def names(self) -> set[str]:
        return {*self.plain, *(f"{layer}.weight" for layer in self._quantized)}

    def rows(self, layer: str) -> int:
        return len(self._quantized[layer][0] if layer in self._quantized else self.plain[f"{layer}.weight"])

    def layer(self, number: int) -> _Layer:
        prefix = f"model.layers.{number}"
        norms = {name: self.plain.get(f"{prefix}.self_attn.{name}_norm.weight") for name in "qk"}
        return _Layer(
            attention_norm=self.plain[f"{prefix}.input_layernorm.weight"].float(),
            mlp_norm=self.plain[f"{prefix}.post_attention_layernorm.weight"].float(),
            query_norm=None if norms["q"] is None else norms["q"].float(),
            key_norm=None if norms["k"] is None else norms["k"].float(),
            **{group: self._linear([f"{prefix}.{name}" for name in names]) for group, names in _GROUPS.items()},
        )

    def head(self, tied: bool, pool: ThreadPoolExecutor) -> Linear:
        layer = "model.embed_tokens" if tied else "lm_head"
        if self._quantized and layer not in self._quantized and HalfLinear.is_fast():
            # It is the largest layer of all, and so it is held small too. Each core packs a share of its rows.
            shares = self.plain[f"{layer}.weight"].split(HEAD_ROWS)
            parts = list(pool.map(lambda rows: HalfLinear(rows, torch.ones(1), None).forward, shares))
            return lambda hidden: torch.cat([part(hidden) for part in parts], -1)
        return self._linear([layer])

    def _linear(self, layers: list[str]) -> Linear:
        biases = [self.plain[f"{layer}.bias"] for layer in layers if f"{layer}.bias" in self.plain]
        bias = torch.cat(biases).float() if biases else None
        if self._small_linear and all(layer in self._quantized for layer in layers):
            values, scales = zip(*(self._quantized[layer] for layer in layers), strict=True)
            return self._small_linear(torch.cat(values), torch.cat(scales), bias).forward
        weights = [
            expand(*self._quantized[layer]) if layer in self._quantized else self.plain[f"{layer}.weight"]
            for layer in layers
        ]
        return partial(functional.linear, weight=torch.cat(weights).float(), bias=bias)


def _expected_names(config: LlamaConfig) -> set[str]:
    projections = [name for names in _GROUPS.values() for name in names]
    in_layer = [f"{name}.weight" for name in (*projections, "input_layernorm", "post_attention_layernorm")]
    in_layer += [f"{name}.bias" for name in projections if config.biased(name.partition(".")[2])]
    if config.model_type == "qwen3":
        in_layer += ["self_attn.q_norm.weight", "self_attn.k_norm.weight"]
    names = {f"model.layers.{number}.{name}" for number in range(config.num_hidden_layers) for name in in_layer}
    names |= {"model.embed_tokens.weight", "model.norm.weight"}
    return names if config.tie_word_embeddings else names | {"lm_head.weight"}


def _frequencies(config: LlamaConfig, head_size: int) -> Tensor:
    rope = config.rope
    frequencies: Tensor = 1.0 / rope.rope_theta ** (torch.arange(0, head_size, 2).float() / head_size)
    if not isinstance(rope, Llama3Rope):
        return frequencies
    turns = rope.original_max_position_embeddings * frequencies / (2 * math.pi)
    unchanged = ((turns - rope.low_freq_factor) / (rope.high_freq_factor - rope.low_freq_factor)).clamp(0, 1)
    return torch.lerp(frequencies / rope.factor, frequencies, unchanged)


def _rotate(cosines: Tensor, signed_sines: Tensor, heads: Tensor) -> Tensor:
    """Turns each pair of numbers that lie half a head apart."""
    return heads * cosines + heads.roll(heads.shape[-1] // 2, -1) * signed_sines


def _attend(queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    batch, _, tokens, size = queries.shape
    if tokens > 1:
        attended = functional.scaled_dot_product_attention(queries, keys, values, is_causal=True, enable_gqa=True)
        return attended.transpose(1, 2).reshape(batch, tokens, -1)
    # One new token sees every key, so the heads that share a key head can ask together, as if they were tokens.
    grouped = queries.reshape(batch, keys.shape[1], -1, size)
    return functional.scaled_dot_product_attention(grouped, keys, values).reshape(batch, 1, -1)
