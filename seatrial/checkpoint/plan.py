"""Where each stored tensor comes from. It is worked out from headers alone, and the quantize stream carries it out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from seatrial.checkpoint.tensors import Shard, Tensor


@dataclass(frozen=True, slots=True)
class Span:
    """A run of one source tensor's bytes, and the tensors that it becomes.

    The bytes are those of `outputs`, one after another. An ordinary weight has one output, which may have a new
    name. A block of fused experts has one for each expert and projection. A tensor that is dropped has none.

    Outputs are described as they are before quantizing, in the source's dtype. `Recipe.targets` names those that are
    quantized, and `Recipe.stored` says what is written for each.
    """

    source: Tensor
    start: int
    """In the source's file."""
    size: int
    outputs: tuple[Tensor, ...]
    transposed: bool = False
    """The bytes are one matrix with the last two dimensions of `source`, and the outputs are its transpose."""


@dataclass(frozen=True, slots=True)
class ShardPlan:
    """The spans cover the source shard from the end of its header to its last byte, in order and without gaps."""

    source: Shard
    spans: tuple[Span, ...]

    @property
    def outputs(self) -> Iterator[Tensor]:
        return (tensor for span in self.spans for tensor in span.outputs)


def plan_shards(shards: Sequence[Shard]) -> tuple[ShardPlan, ...]:
    """Of two tensors with one name, as when an adapter replaces an embedding, the later is kept."""
    homes = {tensor.name: shard for shard in shards for tensor in shard.tensors}
    return tuple(ShardPlan(shard, tuple(_spans(shard, homes))) for shard in shards)


def _spans(shard: Shard, homes: dict[str, Shard]) -> Iterator[Span]:
    start = shard.start
    for tensor in shard.tensors:
        yield Span(tensor, start, tensor.size, (tensor,) if homes[tensor.name] is shard else ())
        start += tensor.size
