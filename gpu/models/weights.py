"""Loads a prepared model for a CPU.

The stock loader imports compressed-tensors and imitates quantization in floating point on every call. For the
layouts that we write, the weights are expanded once instead, or stay small where the CPU has a kernel for that.
"""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from transformers import MODEL_FOR_CAUSAL_LM_MAPPING, AutoConfig, AutoModelForCausalLM

from gpu.models.linears import HalfLinear, Int8Linear
from seatrial.errors import BadModel

_LAYOUTS = {
    ("int-quantized", 8, "channel"): "int8",
    ("float-quantized", 8, "channel"): "fp8",
    ("pack-quantized", 8, "channel"): "int8 weights",
    ("pack-quantized", 4, "group"): "int4",
}


def load_language_model(folder: Path) -> tuple[Any, str]:
    """The model, and a few words on how it computes."""
    config = AutoConfig.from_pretrained(folder, trust_remote_code=False)
    scheme = _scheme(getattr(config, "quantization_config", None))
    if scheme is None or type(config) not in MODEL_FOR_CAUSAL_LM_MAPPING:
        return load_whole(AutoModelForCausalLM, folder, dtype=torch.float32), "fp32"
    del config.quantization_config
    architecture = MODEL_FOR_CAUSAL_LM_MAPPING[type(config)]
    tensors = {
        name: tensor for file in sorted(folder.glob("*.safetensors")) for name, tensor in load_file(file).items()
    }
    linear, arithmetic = _linear_for(scheme)
    plain = _plain_linears(architecture, config) if linear else set()
    kept = {}
    for layer in [name.removesuffix(".weight_scale") for name in tensors if name.endswith(".weight_scale")]:
        scale = tensors.pop(f"{layer}.weight_scale").float()
        if (packed := tensors.pop(f"{layer}.weight_packed", None)) is not None:
            weight = _unpack(packed, 4 if scheme == "int4" else 8)[:, : int(tensors.pop(f"{layer}.weight_shape")[1])]
        else:
            weight = tensors[f"{layer}.weight"]
        if layer in plain:
            kept[layer] = (weight, scale)
            tensors[f"{layer}.weight"] = torch.empty(weight.shape)  # never touched, so it takes no memory
        else:
            groups = weight.float().reshape(*scale.shape, -1)
            tensors[f"{layer}.weight"] = groups.mul_(scale[..., None]).reshape(weight.shape)
    model = load_whole(architecture, None, config=config, state_dict=tensors, dtype=torch.float32)
    swaps = {layer: (linear, *values) for layer, values in kept.items()}
    if type(head := getattr(model, "lm_head", None)) is nn.Linear and HalfLinear.is_fast():
        swaps = {"lm_head": (HalfLinear, head.weight.detach(), torch.ones(1))} | swaps  # the largest layer of all

    def swap(layer: str) -> None:
        kind, weight, scale = swaps[layer]
        model.set_submodule(layer, kind(weight, scale, model.get_submodule(layer).bias))

    with ThreadPoolExecutor(torch.get_num_threads()) as pool:  # packing uses one core
        list(pool.map(swap, swaps))
    return model, f"{scheme} {arithmetic}"


def _linear_for(scheme: str) -> tuple[Any, str]:
    if scheme == "int8" and Int8Linear.is_fast():
        return Int8Linear, "products"
    if scheme != "int4" and HalfLinear.is_fast():  # its kernel knows no groups
        return HalfLinear, "held as fp16"
    return None, "expanded to fp32"


def load_whole(loader: Any, source: Path | str | None, **options: Any) -> Any:
    """transformers fills a missing tensor with random numbers, which would serve a model that nobody submitted."""
    model, report = loader.from_pretrained(source, trust_remote_code=False, output_loading_info=True, **options)
    if absent := sorted(report["missing_keys"]):
        raise BadModel(f"The weights lack {absent[0]}, which {type(model).__name__} needs. Use a complete checkpoint.")
    return model.eval()


def _scheme(quantization: Any) -> str | None:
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


def _plain_linears(architecture: Any, config: Any) -> set[str]:
    """Only these can be swapped: transformers fuses or renames other layers, such as experts, as it loads them."""
    with torch.device("meta"):
        return {name for name, module in architecture(config).named_modules() if type(module) is nn.Linear}


def _unpack(packed: Tensor, bits: int) -> Tensor:
    """The values are unsigned, and the first is in the lowest bits."""
    values = packed.view(torch.uint8)
    if bits == 4:
        values = torch.stack([values & 15, values >> 4], -1).flatten(-2)
    return values.float() - (1 << (bits - 1))
