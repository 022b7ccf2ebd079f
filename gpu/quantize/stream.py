"""Read, check, quantize, digest and write, all at once, through a fixed number of buffers."""

import hashlib
import itertools
import json
import math
import os
import struct
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field

from gpu.quantize.kernel import Kernel, NotFinite
from gpu.quantize.numpy_kernel import check_finite
from seatrial.checkpoint.files import MIB, Files
from seatrial.checkpoint.schemes import Recipe
from seatrial.checkpoint.tensors import ITEM_BYTES, Shard, Tensor, encode_header
from seatrial.checkpoint.weights import INDEX, SAFETENSORS
from seatrial.errors import BadModel, Corrupt
from seatrial.prepared.manifest import StoredFile
from seatrial.store import Store
from seatrial.streams import in_order

BLOCK = 8 * MIB
READS_AT_ONCE = 8
MOST_THREADS = 16
"""More would add memory and no speed: the digests are serial."""


@dataclass
class _Block:
    """A run of a source shard's bytes. `pieces` are (tensor, offset in the tensor, length); the header has none."""

    shard: int
    start: int
    size: int
    pieces: list[tuple[Tensor, int, int]] = field(default_factory=list)
    buffer: memoryview = field(default_factory=lambda: memoryview(b""))
    output: list[memoryview | bytes] = field(default_factory=list)
    scales: list[tuple[bytes, float, float] | None] = field(default_factory=list)


class WeightStream:
    """Each source shard becomes one stored shard, with its tensors in the same order."""

    def __init__(self, files: Files, shards: Sequence[Shard], recipe: Recipe, kernel: Kernel) -> None:
        self._files, self._shards, self._recipe, self._kernel = files, shards, recipe, kernel
        self._stored = [[part for tensor in shard.tensors for part in recipe.stored(tensor)] for shard in shards]
        self._headers = [encode_header(tensors) for tensors in self._stored]
        self._read_digests = [hashlib.sha256() for _ in shards]
        self._written_digests = [hashlib.sha256(header) for header in self._headers]
        self._free: deque[memoryview] = deque()
        self._open_tensor: list[tuple[bytes, float, float]] = []
        self.errors: dict[str, float] = {}

    def write(self, store: Store, advance: Callable[[int], None]) -> dict[str, StoredFile]:
        """`advance` hears of each block's source bytes, and stops the stream by raising."""
        count, threads = len(self._shards), cores()
        names = [f"model-{n + 1:05}-of-{count:05}.safetensors" for n in range(count)] if count > 1 else [SAFETENSORS]
        written = {}
        with ExitStack() as stages:
            blocks: Iterator[_Block] = self._blocks()
            for step, workers, ahead in (
                (self._read, READS_AT_ONCE, READS_AT_ONCE + 2),
                (self._digest_source, 1, 2),
                (self._convert, threads, threads + 2),
                (self._assemble, 1, 2),
            ):
                blocks = stages.enter_context(closing(in_order(step, blocks, workers, ahead)))
            for number, run in itertools.groupby(blocks, lambda block: block.shard):
                size = len(self._headers[number]) + sum(tensor.size for tensor in self._stored[number])
                with store.writer(names[number], size) as write:
                    write(self._headers[number])
                    for block in run:
                        for data in block.output:
                            write(data)
                        self._free.append(block.buffer)
                        advance(block.size)
                    self._check_source(number)
                written[names[number]] = StoredFile(size=size, sha256=self._written_digests[number].hexdigest())
        if count > 1:
            written[SAFETENSORS + INDEX] = write_small(store, SAFETENSORS + INDEX, self._index(names))
        return written

    def _blocks(self) -> Iterator[_Block]:
        for number, shard in enumerate(self._shards):
            for start in range(0, shard.start, BLOCK):
                yield _Block(number, start, min(BLOCK, shard.start - start))
            block = _Block(number, shard.start, 0)
            for tensor in shard.tensors:
                whole_rows = tensor.name in self._recipe.targets
                unit, done = ITEM_BYTES[tensor.dtype] * (tensor.shape[1] if whole_rows else 1), 0
                while done < tensor.size:
                    if length := min(tensor.size - done, (BLOCK - block.size) // unit * unit):
                        block.pieces.append((tensor, done, length))
                        block.size += length
                        done += length
                    else:
                        yield block
                        block = _Block(number, block.start + block.size, 0)
            if block.size:
                yield block

    def _read(self, block: _Block) -> _Block:
        try:
            block.buffer = self._free.pop()
        except IndexError:
            block.buffer = memoryview(bytearray(BLOCK))
        self._files.read_into(self._shards[block.shard].name, block.start, block.buffer[: block.size])
        return block

    def _digest_source(self, block: _Block) -> _Block:
        if self._files.sha256(self._shards[block.shard].name):
            self._read_digests[block.shard].update(block.buffer[: block.size])
        return block

    def _convert(self, block: _Block) -> _Block:
        rest = block.buffer
        for tensor, _, length in block.pieces:
            data, rest = rest[:length], rest[length:]
            try:
                if tensor.name in self._recipe.targets:
                    done = self._kernel(data, tensor.dtype, tensor.shape[1], self._recipe)
                    block.output.append(done.values)
                    block.scales.append((done.scales, done.change, done.original))
                    continue
                if not tensor.name.endswith("masked_bias"):  # an old attention mask, which is -Inf in fp16
                    check_finite(data, tensor.dtype)
            except NotFinite:
                raise BadModel(
                    f"the tensor {tensor.name} holds NaN or Inf. Its training or merge went wrong: "
                    "submit an earlier checkpoint."
                ) from None
            block.output.append(data)
            block.scales.append(None)
        return block

    def _assemble(self, block: _Block) -> _Block:
        """Puts each tensor's scales after its last rows. It sees the blocks one at a time, in order."""
        output: list[memoryview | bytes] = []
        for (tensor, offset, length), values, scales in zip(block.pieces, block.output, block.scales, strict=True):
            output.append(values)
            if scales is not None:
                self._open_tensor.append(scales)
                if offset + length == tensor.size:
                    output.append(self._finish(tensor))
        for data in output:
            self._written_digests[block.shard].update(data)
        block.output = output
        return block

    def _finish(self, tensor: Tensor) -> bytes:
        scales, changes, originals = zip(*self._open_tensor, strict=True)
        self._open_tensor = []
        self.errors[tensor.name] = round(math.sqrt(sum(changes) / (sum(originals) or 1.0)), 6)
        return b"".join(scales) + (struct.pack("<2q", *tensor.shape) if self._recipe.packed else b"")

    def _check_source(self, number: int) -> None:
        name = self._shards[number].name
        if (expected := self._files.sha256(name)) and self._read_digests[number].hexdigest() != expected:
            raise Corrupt(f"{name} does not match the Hub's sha256. It was damaged on the way: submit again.")

    def _index(self, names: list[str]) -> bytes:
        homes = {tensor.name: name for name, tensors in zip(names, self._stored, strict=True) for tensor in tensors}
        total = sum(tensor.size for tensors in self._stored for tensor in tensors)
        return json.dumps({"metadata": {"total_size": total}, "weight_map": homes}, indent=1).encode()


def write_small(store: Store, name: str, data: bytes) -> StoredFile:
    store.write(name, data)
    return StoredFile(size=len(data), sha256=hashlib.sha256(data).hexdigest())


def cores() -> int:
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(usable or 1, MOST_THREADS)
