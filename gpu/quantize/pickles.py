"""Turns pytorch_model.bin into safetensors on scratch disk, running none of it."""

import warnings
import zipfile
from collections.abc import Callable, Sequence
from pathlib import Path

import torch

from seatrial.checkpoint.repos.files import MIB, Files, StoredFiles, quoted
from seatrial.checkpoint.repos.sources import download
from seatrial.checkpoint.tensors import Tensor, encode_header, is_name
from seatrial.errors import BadModel
from seatrial.store import Location, Store

HEAD = "lm_head.weight"
_DTYPES = {
    torch.bfloat16: "BF16",
    torch.float16: "F16",
    torch.float32: "F32",
    torch.float64: "F64",
    torch.int64: "I64",
    torch.int32: "I32",
    torch.int8: "I8",
    torch.uint8: "U8",
    torch.bool: "BOOL",
}
_RESAVE = "Save the model as safetensors."


def unpack(files: Files, names: Sequence[str], scratch: Path, tied: bool, advance: Callable[[int], None]) -> Files:
    store = Location.of(str(scratch)).open()
    for number, name in enumerate(names):
        download(files, name, store, "pickle", advance)
        _convert(scratch / "pickle", name, store, f"{number:05}.safetensors", tied)
        store.delete("pickle")
    return StoredFiles(store)


def _convert(path: Path, name: str, store: Store, target: str, tied: bool) -> None:
    state = _load(path, name)
    if tied and HEAD in state and sum(t.data_ptr() == state[HEAD].data_ptr() for t in state.values()) > 1:
        del state[HEAD]
    # Widest first, so that every tensor starts at a multiple of its item size.
    order = sorted(state, key=lambda key: -state[key].element_size())
    tensors = [Tensor(key, _DTYPES[state[key].dtype], tuple(state[key].shape)) for key in order]
    header, size = encode_header(tensors), sum(tensor.size for tensor in tensors)
    if size > 4 * path.stat().st_size + MIB:  # a view can repeat a few bytes without end
        raise BadModel(f"{name} unpacks to {size:,} bytes, far more than it holds. {_RESAVE}")
    with store.writer(target, len(header) + size) as write:
        write(header)
        for key in order:
            if state[key].numel():
                write(state[key].detach().contiguous().reshape(-1).view(torch.uint8).numpy().data)


def _load(path: Path, name: str) -> dict[str, torch.Tensor]:
    try:
        if is_zip := zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                if sum(entry.file_size for entry in archive.infolist()) > path.stat().st_size:
                    raise ValueError("compressed, which torch.save never does")
        with warnings.catch_warnings(action="ignore"):
            state = torch.load(path, map_location="cpu", weights_only=True, mmap=is_zip)
    except Exception:  # a stranger's pickle can fail in any way, and torch's message advises loading it unsafely
        raise BadModel(f"{name} is damaged, or holds code as well as weights, which is never run. {_RESAVE}") from None
    if not isinstance(state, dict):
        raise BadModel(f"{name} is no state dict. {_RESAVE}")
    for key, value in state.items():
        plain = isinstance(value, torch.Tensor) and value.layout == torch.strided and value.device.type == "cpu"
        if not (is_name(key) and plain and not value.is_nested and value.dtype in _DTYPES):
            raise BadModel(f"{quoted(key)} in {name} is no plain tensor. {_RESAVE}")
    return state
