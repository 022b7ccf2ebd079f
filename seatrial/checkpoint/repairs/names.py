"""From the names in a checkpoint to those that loaders expect of its language model."""

import re
from collections import Counter
from collections.abc import Iterable

from seatrial.checkpoint.architectures.catalog import Layout
from seatrial.checkpoint.architectures.patterns import join_name, split_name

# torch.compile, FSDP and activation checkpointing can wrap any module, and so leave their mark anywhere in a name.
_MARKS = re.compile(r"(?<![^.])(_orig_mod|_fsdp_wrapped_module|_checkpoint_wrapped_module)\.")
# DistributedDataParallel, peft and TRL wrap the whole model.
_OUTER_WRAPPERS = re.compile(r"^(module\.|base_model\.model\.|pretrained_model\.)+")
_OLD_NORM_NAMES = {"LayerNorm.gamma": "LayerNorm.weight", "LayerNorm.beta": "LayerNorm.bias"}


def unwrapped(name: str) -> str:
    """Without what the wrappers of a training run left in it."""
    return _OUTER_WRAPPERS.sub("", _MARKS.sub("", name))


class Names:
    """Finds the language model among a checkpoint's tensors, whatever it is nested in."""

    def __init__(self, layout: Layout, names: Iterable[str]) -> None:
        self._layout = layout
        known = {*layout["tensors"], *layout["renames"], *layout["fused"], *layout["buffers"]}
        self._inner = {name.removeprefix(layout["prefix"]) for name in known if name.startswith(layout["prefix"])}
        self._inner_modules = {name.partition(".")[0] for name in self._inner}
        self._outer_modules = {name.partition(".")[0] for name in known if not name.startswith(layout["prefix"])}
        self.prefix = self._find_backbone({split_name(unwrapped(name))[0] for name in names})
        parts = self.prefix.split(".")[:-1]
        self._enclosing = ["".join(f"{part}." for part in parts[:depth]) for depth in range(len(parts), -1, -1)]

    def stored(self, name: str) -> str | None:
        """None for a tensor that is outside the language model."""
        name = unwrapped(name)
        for old, new in _OLD_NORM_NAMES.items():
            if name.endswith(old):
                name = name.removesuffix(old) + new
        if _is_inside(name, self.prefix, self._inner_modules):
            name = self._layout["prefix"] + name.removeprefix(self.prefix)
        else:
            prefixes = [prefix for prefix in self._enclosing if _is_inside(name, prefix, self._outer_modules)]
            if not prefixes:
                return None
            name = name.removeprefix(prefixes[0])
        pattern, numbers = split_name(name)
        if pattern in self._layout["renames"] and pattern not in self._layout["tensors"]:
            return join_name(self._layout["renames"][pattern], numbers)
        return name

    def _find_backbone(self, patterns: set[str]) -> str:
        """A vision tower's layers can be named like the backbone's, but it has no embedding of tokens."""
        embedding = (self._layout["embedding"] or "").removeprefix(self._layout["prefix"])
        votes: Counter[str] = Counter({self._layout["prefix"]: 0})
        with_embedding = set()
        for pattern in sorted(patterns):
            for start in (0, *(dot.end() for dot in re.finditer(r"\.", pattern))):
                prefix, rest = pattern[:start], pattern[start:]
                if rest in self._inner and "*" not in prefix:
                    votes[prefix] += 1
                    if rest == embedding:
                        with_embedding.add(prefix)
        return max(votes, key=lambda prefix: (prefix in with_embedding, votes[prefix]))


def _is_inside(name: str, prefix: str, modules: set[str]) -> bool:
    return name.startswith(prefix) and name.removeprefix(prefix).partition(".")[0] in modules
