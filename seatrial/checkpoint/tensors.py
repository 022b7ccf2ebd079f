"""The safetensors header: read with suspicion, and written before any weight is."""

import json
import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from seatrial.checkpoint.repos.files import MIB, Files, parse_object, quoted, refuse_pointer
from seatrial.errors import BadModel

HEADER_LIMIT = 16 * MIB
FLOATS = ("BF16", "F16", "F32")
ITEM_BYTES = {
    **dict.fromkeys(("BOOL", "U8", "I8", "F8_E4M3", "F8_E5M2", "F8_E8M0"), 1),
    **dict.fromkeys(("BF16", "F16", "I16", "U16"), 2),
    **dict.fromkeys(("F32", "I32", "U32"), 4),
    **dict.fromkeys(("F64", "I64", "U64"), 8),
}


@dataclass(frozen=True, slots=True)
class Tensor:
    name: str
    dtype: str
    shape: tuple[int, ...]

    @property
    def count(self) -> int:
        return math.prod(self.shape)

    @property
    def size(self) -> int:
        return self.count * ITEM_BYTES[self.dtype]


@dataclass(frozen=True, slots=True)
class Shard:
    """The tensors lie one after another from `start` to the file's end, in this order."""

    name: str
    start: int
    tensors: tuple[Tensor, ...]


def header_length(files: Files, name: str) -> int:
    size = files.sizes[name]
    first = files.span(name, 0, min(size, 8))
    refuse_pointer(name, first)
    length = int.from_bytes(first, "little")
    if length > HEADER_LIMIT:
        raise BadModel(
            f"{name} claims a header of {length:,} bytes, and the limit is {HEADER_LIMIT // MIB} MiB. "
            "It is damaged or no safetensors file: save the model again."
        )
    if 8 + length > size:
        raise BadModel(f"{name} is truncated: it ends inside its header. Upload or download it again.")
    return length


def read_shard(files: Files, name: str, length: int) -> Shard:
    header = parse_object(f"the header of {name}", files.span(name, 8, length), HEADER_LIMIT)
    header.pop("__metadata__", None)
    placed = sorted((_entry(name, *item) for item in header.items()), key=lambda pair: (pair[0], pair[1].size))
    end = 0
    for start, tensor in placed:
        if start != end:
            raise BadModel(f"{name} has a gap or an overlap at {quoted(tensor.name)}. Save the model again.")
        end += tensor.size
    expected, size = 8 + length + end, files.sizes[name]
    if size != expected:
        fault = "is truncated" if size < expected else "has bytes after its last tensor"
        raise BadModel(f"{name} {fault}: {size:,} bytes in place of {expected:,}. Upload or download it again.")
    return Shard(name, 8 + length, tuple(tensor for _, tensor in placed))


def encode_header(tensors: Iterable[Tensor]) -> bytes:
    header: dict[str, Any] = {"__metadata__": {"format": "pt"}}
    end = 0
    for tensor in tensors:
        header[tensor.name] = {"dtype": tensor.dtype, "shape": tensor.shape, "data_offsets": (end, end + tensor.size)}
        end += tensor.size
    text = json.dumps(header, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 8)
    return len(text).to_bytes(8, "little") + text


def is_name(name: object) -> bool:
    return isinstance(name, str) and 0 < len(name) <= 512 and name.isprintable() and name != "__metadata__"


def _entry(file: str, name: str, entry: Any) -> tuple[int, Tensor]:
    if is_name(name) and isinstance(entry, dict):
        dtype, shape, offsets = entry.get("dtype"), entry.get("shape"), entry.get("data_offsets")
        if not isinstance(dtype, str) or dtype not in ITEM_BYTES:
            raise BadModel(f"{quoted(name)} in {file} has the type {quoted(dtype)}. Save it as bf16, fp16 or fp32.")
        if _are_sizes(shape) and _are_sizes(offsets) and len(entry["data_offsets"]) == 2:
            tensor, (start, end) = Tensor(name, dtype, tuple(entry["shape"])), entry["data_offsets"]
            if end - start == tensor.size:
                return start, tensor
    raise BadModel(f"the header of {file} has a broken entry for {quoted(name)}. Save the model again.")


def _are_sizes(value: object) -> bool:
    return isinstance(value, list) and len(value) <= 8 and all(type(n) is int and 0 <= n < 2**48 for n in value)
