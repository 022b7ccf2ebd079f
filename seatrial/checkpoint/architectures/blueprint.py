"""The tensors that a config calls for, and whether a checkpoint has them."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping

from seatrial.checkpoint.architectures.catalog import Kind, Layout, Rule
from seatrial.checkpoint.architectures.formulas import Sizes
from seatrial.checkpoint.architectures.patterns import join_name, split_name
from seatrial.checkpoint.repos.files import quoted
from seatrial.checkpoint.tensors import FLOATS, Tensor
from seatrial.errors import BadModel

MAX_COPIES = 100_000
"""Of one tensor, over all layers and experts. Kimi K2 has 23,424."""
MAX_BUFFERS = 2**31
"""Numbers in the masks and position tables that a model computes as it loads."""
OWN_CONFIG = "Use the config that was saved with these weights."

_EXPERTS = ("expert", "block")


class Blueprint:
    def __init__(self, layout: Layout, sizes: Sizes) -> None:
        self.layout, self.sizes = layout, sizes
        self.rules = {pattern: rule for pattern, rule in layout["tensors"].items() if pattern not in layout["fused"]}
        self._counts = {pattern: [*map(sizes.count, rule.get("counts", ()))] for pattern, rule in self.rules.items()}
        self._shapes = {pattern: [*map(sizes.options, rule.get("shape", ()))] for pattern, rule in self.rules.items()}
        copies = max(math.prod(max(count or 1, 1) for count in counts) for counts in self._counts.values())
        layers = max((counts[0] or 1 for counts in self._counts.values() if counts), default=1)
        buffers = sum(
            math.prod(sizes.one(size) or 1 for size in shape) * (layers if "*" in pattern else 1)
            for pattern, shape in layout["buffers"].items()
        )
        if copies > MAX_COPIES or buffers > MAX_BUFFERS:
            raise BadModel("config.json has layers, experts or positions that no model can have. " + OWN_CONFIG)

    @property
    def is_settled(self) -> bool:
        """Whether the config alone says which matrices there are, and their shapes."""
        matrices = {pattern: rule for pattern, rule in self.rules.items() if len(rule.get("shape", ())) > 1}
        return all(
            self._is_wanted(rule) is False
            or (self._is_wanted(rule) and self.shape(pattern) and None not in self._counts[pattern])
            for pattern, rule in matrices.items()
        )

    def kind(self, name: str) -> Kind:
        rule = self.rules.get(split_name(name)[0])
        return rule["kind"] if rule else "kept"

    def shape(self, pattern: str) -> tuple[int, ...] | None:
        """None unless the config settles every dimension."""
        options = self._shapes[pattern]
        settled = "shape" in self.rules[pattern] and all(len(sizes) == 1 for sizes in options)
        return tuple(min(sizes) for sizes in options) if settled else None

    def shape_holding(self, pattern: str, count: int) -> tuple[int, ...]:
        """The shape of a packed tensor of about `count` numbers. What the config leaves open takes up the rest."""
        options = self._shapes[pattern]
        shape = [min(sizes, default=1) for sizes in options]
        for axis, sizes in enumerate(options):
            if len(sizes) != 1:
                rest = count // max(math.prod(shape[:axis] + shape[axis + 1 :]), 1)
                shape[axis] = max((size for size in sizes if size <= rest), default=min(sizes, default=rest))
        return tuple(shape) or (count,)

    def has_place_for(self, name: str) -> bool:
        pattern, numbers = split_name(name)
        rule = self.rules.get(pattern)
        if rule is None or len(numbers) != len(self._counts[pattern]):
            return False
        in_range = all(count is None or n < count for n, count in zip(numbers, self._counts[pattern], strict=True))
        return in_range and (self._is_wanted(rule) is not False or name == self.layout["head"])

    def tensors(self, dtype: str) -> Iterator[Tensor]:
        """Those that the config alone settles. In most architectures that is all of them."""
        for pattern, rule in self.rules.items():
            if self._is_wanted(rule) and (shape := self.shape(pattern)) is not None:
                for numbers in itertools.product(*(range(count or 0) for count in self._counts[pattern])):
                    yield Tensor(join_name(pattern, numbers), dtype, shape)

    def check_shapes(self, tensors: Mapping[str, Tensor]) -> None:
        """The fault that is named is the first in the model's own order."""
        order = {pattern: number for number, pattern in enumerate(self.rules)}
        for name in sorted(tensors, key=lambda name: order[split_name(name)[0]]):
            tensor, pattern = tensors[name], split_name(name)[0]
            rule, options = self.rules[pattern], self._shapes[pattern]
            if rule["kind"] != "kept" and tensor.dtype not in FLOATS:
                raise BadModel(
                    f"{name} is {tensor.dtype}, and config.json has no quantization_config. "
                    "Save the model as bf16, fp16 or fp32."
                )
            fits = all(size in allowed or not allowed for size, allowed in zip(tensor.shape, options, strict=False))
            if options and not (fits and len(tensor.shape) == len(options)):
                wanted = ", ".join(" or ".join(map(str, sorted(allowed))) or "any" for allowed in options)
                raise BadModel(
                    f"{name} has the shape {list(tensor.shape)}, and config.json calls for [{wanted}]. {OWN_CONFIG}"
                )

    def first_missing(self, tensors: Mapping[str, Tensor], *, with_experts: bool = True) -> str | None:
        layers_seen: dict[str, set[int]] = defaultdict(set)
        groups_seen: set[tuple[int, tuple[int, ...]]] = set()
        for name in tensors:
            pattern, numbers = split_name(name)
            layers_seen[pattern.partition("*")[0]].update(numbers[:1])
            if group := self.rules[pattern].get("group"):
                groups_seen.add((group, numbers[:1]))
        for pattern, rule in self.rules.items():
            counts = self._counts[pattern]
            if None in counts[1:] or (rule["kind"] in _EXPERTS and not with_experts):
                continue
            layers: list[tuple[int, ...]] = [()]
            if counts:
                seen = sorted(layers_seen[pattern.partition("*")[0]])
                layers = [(number,) for number in (seen if counts[0] is None else range(counts[0]))]
            for layer in layers:
                has_group = (rule.get("group"), layer) in groups_seen
                lacks_other = "otherwise" in rule and (rule["otherwise"], layer) not in groups_seen
                if self._is_wanted(rule) or has_group or (lacks_other and with_experts):
                    for inner in itertools.product(*(range(count or 0) for count in counts[1:])):
                        if (name := join_name(pattern, layer + inner)) not in tensors:
                            return name
        return None

    def _is_wanted(self, rule: Rule) -> bool | None:
        return self.sizes.holds(rule["when"]) if "when" in rule else True


def no_place_for(name: str) -> BadModel:
    return BadModel(f"config.json has no place for the tensor {quoted(name)}. {OWN_CONFIG}")
