"""The weight files that a plan becomes: their names, headers and index, all known before a weight is read."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from seatrial.checkpoint.plan import ShardPlan
from seatrial.checkpoint.schemes import Recipe
from seatrial.checkpoint.tensors import Tensor, encode_header
from seatrial.checkpoint.weights import INDEX, SAFETENSORS


@dataclass(frozen=True)
class OutputShard:
    """One source shard becomes one stored shard, with its tensors in the same order."""

    name: str
    plan: ShardPlan
    tensors: tuple[Tensor, ...]

    @cached_property
    def header(self) -> bytes:
        return encode_header(self.tensors)

    @cached_property
    def size(self) -> int:
        return len(self.header) + sum(tensor.size for tensor in self.tensors)

    @cached_property
    def source_size(self) -> int:
        return self.plan.source.start + sum(span.size for span in self.plan.spans)


def output_shards(plans: Sequence[ShardPlan], recipe: Recipe) -> list[OutputShard]:
    """A source shard from which nothing is kept has no output, and is never read."""
    kept = [plan for plan in plans if any(span.outputs for span in plan.spans)]
    shards = []
    for number, plan in enumerate(kept, start=1):
        name = f"model-{number:05}-of-{len(kept):05}.safetensors" if len(kept) > 1 else SAFETENSORS
        tensors = tuple(stored for tensor in plan.outputs for stored in recipe.stored(tensor))
        shards.append(OutputShard(name, plan, tensors))
    return shards


def index_file(shards: Sequence[OutputShard]) -> dict[str, bytes]:
    """By name. A single shard needs none."""
    if len(shards) == 1:
        return {}
    weight_map = {tensor.name: shard.name for shard in shards for tensor in shard.tensors}
    total_size = sum(tensor.size for shard in shards for tensor in shard.tensors)
    index = {"metadata": {"total_size": total_size}, "weight_map": weight_map}
    return {SAFETENSORS + INDEX: json.dumps(index, indent=1).encode()}


def share_out(shards: Sequence[OutputShard], part_count: int) -> list[list[OutputShard]]:
    """The largest shard goes first, each to the part that has the least to read. Every part works out the same."""
    parts: list[list[OutputShard]] = [[] for _ in range(part_count)]
    for shard in sorted(shards, key=lambda shard: -shard.source_size):
        lightest = min(parts, key=lambda part: sum(member.source_size for member in part))
        lightest.append(shard)
    return parts
