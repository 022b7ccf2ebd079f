"""Reads the tensors that we store, quantized or not, with torch alone."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor

from gpu.models.linears import HalfLinear, Int8Linear

_LAYOUTS = {
    ("int-quantized", 8, "channel"): "int8",
    ("float-quantized", 8, "channel"): "fp8",
    ("pack-quantized", 8, "channel"): "int8 weights",
    ("pack-quantized", 4, "group"): "int4",
}


def read_tensors(folder: Path) -> dict[str, Tensor]:
    return {name: tensor for file in sorted(folder.glob("*.safetensors")) for name, tensor in load_file(file).items()}


def scheme_of(quantization: Any) -> str | None:
    """None for anything but one symmetric scheme with no extras: the stock loader takes that."""
    if not isinstance(quantization, dict) or quantization.get("quant_method") != "compressed-tensors":
        return None
    groups = list((quantization.get("config_groups") or {}).values())
    if len(groups) != 1 or any(quantization.get(f"{key}_config") for key in ("sparsity", "transform")):
        return None
    weights, inputs = groups[0].get("weights") or {}, groups[0].get("input_activations") or {"dynamic": True}
    if not weights.get("symmetric") or weights.get("actorder") or not inputs.get("dynamic"):
        return None
    return _LAYOUTS.get((quantization.get("format", ""), weights.get("num_bits", 0), weights.get("strategy", "")))


def take_quantized(tensors: dict[str, Tensor], scheme: str) -> Iterator[tuple[str, Tensor, Tensor]]:
    """Each quantized layer's name, values and scales. Its tensors are removed from `tensors`."""
    for layer in [name.removesuffix(".weight_scale") for name in tensors if name.endswith(".weight_scale")]:
        scale = tensors.pop(f"{layer}.weight_scale").float()
        if (packed := tensors.pop(f"{layer}.weight_packed", None)) is not None:
            width = int(tensors.pop(f"{layer}.weight_shape")[1])
            yield layer, _unpack(packed, 4 if scheme == "int4" else 8)[:, :width], scale
        else:
            yield layer, tensors.pop(f"{layer}.weight"), scale


def expand(values: Tensor, scale: Tensor) -> Tensor:
    """The weight in fp32."""
    groups = values.float().reshape(*scale.shape, -1)
    return groups.mul_(scale[..., None]).reshape(values.shape)


def linear_for(scheme: str) -> tuple[type[Int8Linear | HalfLinear] | None, str]:
    """The layer that keeps this scheme's weights small on this CPU, if any, and a few words on how it computes."""
    if scheme == "int8" and Int8Linear.is_fast():
        return Int8Linear, "int8 products"
    if scheme != "int4" and HalfLinear.is_fast():  # Its kernel knows no groups.
        return HalfLinear, f"{scheme} held as fp16"
    return None, f"{scheme} expanded to fp32"


def _unpack(packed: Tensor, bits: int) -> Tensor:
    """The values are unsigned, and the first is in the lowest bits."""
    values = packed.view(torch.uint8)
    if bits == 4:
        values = torch.stack([values & 15, values >> 4], -1).flatten(-2)
    return values.float() - (1 << (bits - 1))
