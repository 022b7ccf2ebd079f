"""config.json: which class loads the model, and the sizes that it promises."""

import functools
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from seatrial.checkpoint.files import MIB, Files, quoted
from seatrial.errors import BadModel

NAME = "config.json"
LIMIT = 4 * MIB
LARGEST_NUMBER = 2**26
# vLLM serves all of these. transformers, with what we install, loads only the first.
QUANTIZATIONS = ("compressed-tensors", "awq", "gptq", "fp8", "mxfp4", "modelopt")

Role = Literal["model", "reward"]


@functools.cache
def native_classes() -> dict[str, dict[str, str]]:
    """For each role, transformers' own class by model type. A test holds the file to the installed version."""
    classes: dict[str, dict[str, str]] = json.loads(Path(__file__).with_name("native_classes.json").read_bytes())
    return classes


@dataclass(frozen=True)
class Config:
    values: dict[str, Any]
    model_type: str
    architecture: str

    def number(self, *keys: str) -> int | None:
        """The first of `keys` that is set. A multimodal model keeps its sizes under text_config."""
        nested = self.values.get("text_config")
        for values in (nested if isinstance(nested, dict) else {}, self.values):
            for key in keys:
                if (value := values.get(key)) is not None:
                    if type(value) is not int or not 0 < value <= LARGEST_NUMBER:
                        raise BadModel(f"{NAME} sets {key} to {quoted(value)}. Set it to a sound whole number.")
                    return value
        return None

    def required(self, key: str) -> int:
        if (value := self.number(key)) is None:
            raise BadModel(f"{NAME} has no {key}. Add it, or save the model again.")
        return value

    @property
    def context(self) -> int | None:
        stated = self.number("max_position_embeddings", "n_positions", "max_seq_len", "seq_length")
        scaling = self.values.get("rope_parameters") or self.values.get("rope_scaling")
        if stated and isinstance(scaling, dict) and scaling.get("rope_type", scaling.get("type")) == "yarn":
            factor, original = scaling.get("factor"), scaling.get("original_max_position_embeddings", stated)
            if isinstance(factor, int | float) and 1 < factor < 1024 and original == stated:
                return int(stated * factor)
        return stated

    @property
    def quantization(self) -> str | None:
        """How the model came quantized, if it did."""
        settings = self.values.get("quantization_config")
        if settings is None:
            return None
        method = settings.get("quant_method") if isinstance(settings, dict) else None
        if method not in QUANTIZATIONS:
            raise BadModel(f"it is quantized with {quoted(method)}, which is not served. Submit the original model.")
        return str(method)


def role_of(architecture: str) -> Role:
    return "reward" if architecture.endswith("ForSequenceClassification") else "model"


def read_config(files: Files, role: Role | None) -> Config:
    """Without a role, the config says which it is."""
    if NAME not in files.sizes:
        raise BadModel(f"it has no {NAME}. Save the model with `save_pretrained`.")
    values = files.read_json(NAME, LIMIT)
    model_type, named = values.get("model_type"), values.get("architectures") or [None]
    if not isinstance(model_type, str) or not isinstance(named, list) or not isinstance(named[0], str | None):
        raise BadModel(f"{NAME} has no usable model_type or architectures. Save the model with `save_pretrained`.")
    declared, classes = named[0], native_classes()
    role = role or role_of(declared or "")
    native = classes[role].get(model_type)
    if native and (declared.lower() == native.lower() if declared else role == "model"):
        return Config(values, model_type, native)
    known = {name for by_type in classes.values() for name in by_type.values()}
    if values.get("auto_map") and declared not in known:
        raise BadModel(
            f"{quoted(declared or model_type)} needs remote code (auto_map), which is never run. "
            "Convert it to an architecture that transformers has built in."
        )
    found = f"{quoted(declared)} of the type {quoted(model_type)}" if declared else f"of the type {quoted(model_type)}"
    if role == "reward":
        raise BadModel(f"it is {found}, not a sequence classifier. Use a built-in ...ForSequenceClassification model.")
    raise BadModel(f"it is {found}, not a causal language model that transformers knows. Use a ...ForCausalLM model.")
