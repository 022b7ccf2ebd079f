"""What merging an adapter does to each tensor of its base. It is worked out from headers, and holds no weights."""

from collections.abc import Iterator
from dataclasses import dataclass

from seatrial.checkpoint.repos.files import Files
from seatrial.checkpoint.tensors import Tensor
from seatrial.checkpoint.weights import Weights


@dataclass(frozen=True, slots=True)
class Located:
    """A tensor, and where its bytes are."""

    tensor: Tensor
    files: Files
    file: str
    start: int

    @property
    def shape(self) -> tuple[int, ...]:
        return self.tensor.shape


def locate_tensors(files: Files, weights: Weights) -> Iterator[Located]:
    for shard in weights.shards:
        start = shard.start
        for tensor in shard.tensors:
            yield Located(tensor, files, shard.name, start)
            start += tensor.size


@dataclass(frozen=True, slots=True)
class LowRank:
    """Adds `scale * B @ A`, where A is [rank, inputs] and B is [outputs, rank]."""

    a: Located
    b: Located
    scale: float
    transposed: bool = False
    """The product is transposed before it is added, as for an embedding or a Conv1D."""
    magnitude: Located | None = None
    """DoRA: each output's weights are then scaled to this length."""
    experts: int = 1
    """The factors hold this many experts' own: A one after another, and B's columns in turn."""
    first_row: int = 0
    """Where this tensor starts among the rows of all the experts' products, if the base stores them one by one."""


@dataclass(frozen=True, slots=True)
class AddedBias:
    bias: Located
    scale: float


@dataclass(frozen=True, slots=True)
class TokenRows:
    """Overwrites single rows of an embedding or a head."""

    rows: Located
    indices: tuple[int, ...]


Edit = LowRank | AddedBias | TokenRows


@dataclass(frozen=True, slots=True)
class Change:
    """One tensor of the merged model: the values that it starts from, and the edits to them in order."""

    tensor: Tensor
    start: Located
    edits: tuple[Edit, ...] = ()


@dataclass(frozen=True)
class Changes:
    tensors: dict[str, Change]
    """By the name that the base stores each under."""
    vocab_size: int | None = None
    """Set if the adapter resized the embeddings."""
    labels: int | None = None
    """Set if the adapter gives a causal model a classifier's head."""
    unties: bool = False
    """The base's head is its embedding, and the merged model's is not."""
    notes: tuple[str, ...] = ()
