"""What each scheme stores for a weight, in the compressed-tensors format."""

from dataclasses import dataclass, field
from typing import Any

from seatrial.checkpoint.tensors import Tensor
from seatrial.errors import InvalidInput
from seatrial.submission.fields import Scheme

GROUPS = (128, 64, 32)


@dataclass(frozen=True)
class Linears:
    """The weights of a model that can be quantized."""

    shapes: dict[str, tuple[int, ...]] = field(default_factory=dict)
    routed: bool = False
    """Some of them are experts."""
    ignore: tuple[str, ...] = ()
    """Tells a loader which of the other layers not to expect quantized."""


@dataclass(frozen=True)
class Recipe:
    """`group` is how many weights share a scale: None for a whole row."""

    scheme: Scheme = "none"
    targets: frozenset[str] = frozenset()
    group: int | None = None
    routed: bool = False
    ignore: tuple[str, ...] = ()

    @property
    def packed(self) -> bool:
        """Weights only, unsigned, several to a word. transformers loads int8 experts in no other form."""
        return self.scheme == "int4" or (self.scheme == "int8" and self.routed)

    @property
    def bits(self) -> int:
        return 4 if self.scheme == "int4" else 8

    def stored(self, tensor: Tensor) -> tuple[Tensor, ...]:
        """In the order in which they are written: the values first, since the scales are known only after them."""
        if tensor.name not in self.targets:
            return (tensor,)
        name, (rows, width) = tensor.name, tensor.shape
        scale = Tensor(f"{name}_scale", tensor.dtype, (rows, width // (self.group or width)))
        if self.packed:
            words = Tensor(f"{name}_packed", "I32", (rows, width * self.bits // 32))
            return words, scale, Tensor(f"{name}_shape", "I64", (2,))
        return Tensor(name, "F8_E4M3" if self.scheme == "fp8" else "I8", tensor.shape), scale

    def config_changes(self) -> dict[str, Any]:
        if self.scheme == "none":
            return {}
        numbers = {"num_bits": self.bits, "type": "float" if self.scheme == "fp8" else "int", "symmetric": True}
        strategy = {"strategy": "group", "group_size": self.group} if self.group else {"strategy": "channel"}
        weights = {**numbers, **strategy, "dynamic": False}
        activations = None if self.packed else {**numbers, "strategy": "token", "dynamic": True}
        layout = "pack-quantized" if self.packed else f"{numbers['type']}-quantized"
        group = {"targets": ["Linear"], "format": layout, "weights": weights, "input_activations": activations}
        return {
            "quantization_config": {
                "quant_method": "compressed-tensors",
                "quantization_status": "compressed",
                "format": layout,
                "ignore": list(self.ignore),
                "config_groups": {"group_0": group},
            }
        }


def recipe_for(scheme: Scheme, linears: Linears, int4_group: int | None = None) -> Recipe:
    """Without `int4_group`, int4 takes the largest group that divides every width."""
    if scheme == "none" or not linears.shapes:
        return Recipe()
    group, widths = None, {shape[1] for shape in linears.shapes.values()}
    if scheme == "int8" and linears.routed and any(width % 4 for width in widths):
        raise InvalidInput(f"int8 experts need widths that 4 divides, not {sorted(widths)}. Use fp8.", "scheme")
    if scheme == "int4":
        group = int4_group or next((size for size in GROUPS if all(width % size == 0 for width in widths)), None)
        if group is None:
            raise InvalidInput(f"int4 needs widths that 32 divides, not {sorted(widths)}. Use int8 or fp8.", "scheme")
    return Recipe(scheme, frozenset(linears.shapes), group, linears.routed, linears.ignore)
