"""Weights in a form that is not served, by the name of that form."""

import re
from collections.abc import Mapping
from typing import Any

from seatrial.checkpoint.repos.files import Files, quoted
from seatrial.checkpoint.tensors import Tensor
from seatrial.errors import BadModel

# vLLM serves all of these. transformers, with what we install, loads only the first.
QUANTIZATIONS = ("compressed-tensors", "awq", "gptq", "fp8", "mxfp4", "modelopt")

_ORIGINAL = "Submit the original model."
_CONVERT = "Convert it to transformers' format, and save it with `save_pretrained`."
_GATHER = "Gather the whole state dict on one process, and save that."
_UNGATHERED = "it holds the shards of a {} run, which were never gathered. " + _GATHER

_FILES = {
    r".*\.gguf": "it holds only GGUF files. Submit the repo with the safetensors that they were made from.",
    r"model-\d+-of-\d+\.safetensors": "it has shards but no model.safetensors.index.json. Upload the index too.",
    r"pytorch_model-\d+-of-\d+\.bin": "it has shards but no pytorch_model.bin.index.json. Upload the index too.",
    r"zero_to_fp32\.py|.*_(model|optim)_states\.pt": _UNGATHERED.format("DeepSpeed"),
    r".*\.distcp|model_world_size_\d+_rank_\d+\.pt|pytorch_model_fsdp.*": _UNGATHERED.format("FSDP"),
    r"consolidated.*\.(safetensors|pth)": f"its weights are in Mistral's or Meta's own format. {_CONVERT}",
    r"output(-\d+-of-\d+)?\.safetensors": f"it is quantized with EXL2, which is not served. {_ORIGINAL}",
    r"weights(\.\d+)?\.(npz|safetensors)": f"its weights are in MLX's format. {_ORIGINAL}",
    r"qmodel\.pt": f"it is quantized with HQQ, which is not served. {_ORIGINAL}",
    r".*\.onnx": f"its weights are in ONNX format. {_ORIGINAL}",
    r"openvino_model\.xml": f"its weights are in OpenVINO's format. {_ORIGINAL}",
    r"model\.bin": f"its weights are in CTranslate2's format. {_ORIGINAL}",
    r"params_shard_\d+\.bin": f"its weights are in MLC's format. {_ORIGINAL}",
    r"tf_model.*\.h5|flax_model.*\.msgpack": f"its weights are in TensorFlow's or Flax's format. {_CONVERT}",
    r".*\.nemo": f"its weights are in NeMo's format. {_CONVERT}",
}
# The last part of a tensor's name that only one format writes.
_TENSORS = {
    "q_invperm": "EXL2",
    "trellis": "EXL3",
    "absmax": "bitsandbytes",
    "SCB": "bitsandbytes",
    "biases": "MLX",
    "W_q": "HQQ",
    "codebooks": "AQLM",
    "_data": "quanto",
    "qweight": "GPTQ or AWQ",
    "weight_packed": "compressed-tensors",
    "weight_scale_inv": "FP8",
}
_SUBFOLDERS_NAMED = 5


def explain_no_weights(files: Files) -> BadModel:
    """For a repo that has none of the weight files that transformers reads."""
    if holders := files.folders_holding("config.json", "adapter_config.json"):
        names = ", ".join(map(quoted, holders[:_SUBFOLDERS_NAMED]))
        where = f"the folder {names}" if len(holders) == 1 else f"the folders {names}"
        if not any(re.fullmatch(pattern, name, re.IGNORECASE) for pattern in _FILES for name in files.sizes):
            return BadModel(f"its model is in {where}, not at its top. Submit that folder, or move its files up.")
    for pattern, message in _FILES.items():
        if any(re.fullmatch(pattern, name, re.IGNORECASE) for name in files.sizes):
            return BadModel(message)
    if others := sorted(name for name in files.sizes if name.endswith(".safetensors")):
        return BadModel(
            f"its weights are in {quoted(others[0])}, which loaders do not look for. Name it model.safetensors."
        )
    return BadModel("it has no weights in model.safetensors or pytorch_model.bin. Save it with `save_pretrained`.")


def served_quantization(values: dict[str, Any]) -> str | None:
    """How a config says that its model came quantized, if it does. Any method that is not served is refused."""
    settings = values.get("quantization_config")
    if isinstance(values.get("quantization"), dict) and "bits" in values["quantization"]:
        raise _not_served("MLX")
    if settings is None:
        return None
    if not isinstance(settings, dict):
        raise BadModel("the quantization_config in config.json is no object. Save the model again.")
    method = settings.get("quant_method")
    if method in QUANTIZATIONS:
        return str(method)
    if method is not None:
        raise _not_served(quoted(method))
    if settings.keys() & {"load_in_4bit", "load_in_8bit"}:
        raise _not_served("bitsandbytes")
    if settings.keys() >= {"bits", "group_size"} and "desc_act" not in settings:
        raise _not_served("MLX")
    raise BadModel(f"config.json has a quantization_config that names no quant_method. {_ORIGINAL}")


def check_gathered(tensors: Mapping[str, Tensor]) -> None:
    """DeepSpeed's ZeRO-3 leaves an empty placeholder for each weight, and FSDP a flat slice of it."""
    empty = [name for name, tensor in tensors.items() if tensor.shape == (0,) and name.endswith("weight")]
    if empty:
        raise BadModel(
            f"{len(empty):,} of its tensors are empty, such as {quoted(empty[0])}: "
            f"they were never gathered from the shards of a DeepSpeed or FSDP run. {_GATHER}"
        )
    for name, tensor in tensors.items():
        is_matrix = name.endswith(("_proj.weight", "embed_tokens.weight", "lm_head.weight"))
        if (is_matrix and len(tensor.shape) == 1) or name.endswith("flat_param"):
            raise BadModel(f"{quoted(name)} is a flat slice: it was never gathered from an FSDP run. {_GATHER}")


def check_plain(tensors: Mapping[str, Tensor]) -> None:
    """For a model whose config says that it is not quantized."""
    for name in tensors:
        if method := _TENSORS.get(name.rpartition(".")[2]):
            raise BadModel(
                f"{quoted(name)} is quantized with {method}, and config.json has no quantization_config. {_ORIGINAL}"
            )
        if ".lora_A." in name or ".base_layer." in name:
            raise BadModel(
                f"{quoted(name)} is part of a LoRA adapter that was saved inside the model. "
                "Save the adapter alone, or call `merge_and_unload` first."
            )


def _not_served(method: str) -> BadModel:
    return BadModel(f"it is quantized with {method}, which is not served. {_ORIGINAL}")
