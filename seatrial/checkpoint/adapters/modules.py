"""An adapter's tensors, grouped by the module that they belong to. peft says which is which by their names alone."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from seatrial.checkpoint.adapters.changes import Located
from seatrial.checkpoint.repos.files import quoted
from seatrial.errors import BadModel

# peft leaves the adapter's own name, "default", out of what it saves. A state dict saved by hand still has it.
_PART = re.compile(
    r"(?P<module>.+?)(?P<wraps>(\.base_layer)*)\.(?:"
    r"lora_(?P<factor>A|B)(\.default)?\.weight"
    r"|lora_embedding_(?P<embedding_factor>A|B)(\.default)?"
    r"|(?P<bias>lora_B)(\.default)?\.bias"
    r"|(?P<magnitude>lora_magnitude_vector)(\.default)?(\.weight)?"
    r"|token_adapter\.(?P<tokens>trainable_tokens_delta)(\.default)?"
    r")"
)
_WRAPPERS = re.compile(r"\.(base_layer|token_adapter|modules_to_save(\.default)?)(?=\.)")
_TRAINING_ONLY = re.compile(r"(^|\.)(original_module|v_head|lora_velora_embed|lora_monteclora_sampler|inv_freq)(\.|$)")
_PEFT_PREFIX = "base_model.model."


@dataclass
class Factors:
    """One low-rank update. A valid one has both `a` and `b`."""

    module: str
    a: Located | None = None
    b: Located | None = None
    bias: Located | None = None
    magnitude: Located | None = None
    of_embedding: bool = False


@dataclass
class AdapterTensors:
    factors: dict[str, list[Factors]] = field(default_factory=dict)
    """By module. A block of experts has one for each adapted parameter, in the order of those parameters."""
    token_rows: dict[str, Located] = field(default_factory=dict)
    """By module."""
    whole: dict[str, Located] = field(default_factory=dict)
    """Trained biases, modules_to_save and resized embeddings, by the name of the tensor that each replaces."""


def group_tensors(tensors: Iterable[Located]) -> AdapterTensors:
    grouped = AdapterTensors()
    updates: dict[tuple[str, int], Factors] = {}
    for located in tensors:
        name = located.tensor.name.removeprefix(_PEFT_PREFIX)
        if _TRAINING_ONLY.search(name):
            continue
        part = _PART.fullmatch(name)
        if part is None:
            if ".lora_" in name:
                raise BadModel(f"it holds the tensor {quoted(name)}, which is no part of a LoRA. Save it again.")
            grouped.whole[_WRAPPERS.sub("", name)] = located
            continue
        module = part["module"]
        if part["tokens"]:
            grouped.token_rows[module] = located
            continue
        # peft wraps a module once for each adapted parameter, so the first parameter lies deepest.
        factors = updates.setdefault((module, -len(part["wraps"])), Factors(module))
        factors.of_embedding |= bool(part["embedding_factor"])
        if part["bias"]:
            factors.bias = located
        elif part["magnitude"]:
            factors.magnitude = located
        elif "A" in (part["factor"], part["embedding_factor"]):
            factors.a = located
        else:
            factors.b = located
    for key in sorted(updates):
        grouped.factors.setdefault(key[0], []).append(updates[key])
    return grouped
