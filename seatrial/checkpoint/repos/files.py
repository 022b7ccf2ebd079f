"""A model's files, wherever they are, read with a bound on every size."""

import json
import threading
from abc import ABC, abstractmethod
from typing import Any

from seatrial.errors import BadModel
from seatrial.store import Store

MIB = 2**20
BYTES_PER_VALUE = 16
"""A JSON file may hold one value for this many bytes of its size limit. Parsing costs by values, not by bytes."""
MAX_LISTINGS = 12
_LFS_POINTER = b"version https://git-lfs"


class Files(ABC):
    def __init__(self, sizes: dict[str, int]) -> None:
        self.sizes, self.bytes_read = sizes, 0
        self._counting = threading.Lock()

    @abstractmethod
    def _fill(self, name: str, start: int, buffer: memoryview) -> None: ...

    def read_into(self, name: str, start: int, buffer: memoryview) -> None:
        """Fill the whole buffer from `start`."""
        self._fill(name, start, buffer)
        with self._counting:
            self.bytes_read += len(buffer)

    def sha256(self, name: str) -> str | None:
        """The digest that the source publishes, if it does."""
        return None

    def close(self) -> None:  # noqa: B027 - only some sources hold connections
        pass

    def span(self, name: str, start: int, length: int) -> bytes:
        buffer = bytearray(length)
        self.read_into(name, start, memoryview(buffer))
        return bytes(buffer)

    def check_size(self, name: str, limit: int) -> None:
        if (size := self.sizes[name]) > limit:
            raise BadModel(f"{name} has {size:,} bytes, and the limit is {limit // MIB} MiB. Save the model again.")

    def read(self, name: str, limit: int) -> bytes:
        self.check_size(name, limit)
        data = self.span(name, 0, self.sizes[name])
        refuse_pointer(name, data)
        return data

    def read_json(self, name: str, limit: int) -> dict[str, Any]:
        return parse_object(name, self.read(name, limit), limit)

    def listing(self, folder: str) -> tuple[list[str], list[str]]:
        """The names of the files and of the folders inside one of the model's folders. "" is its top."""
        return [], []

    def folders_holding(self, *names: str) -> list[str]:
        """Only for saying where a model is, so the search is short."""
        found, waiting = [], self.listing("")[1]
        for _ in range(MAX_LISTINGS):
            if not waiting:
                break
            folder = waiting.pop(0)
            files, folders = self.listing(folder)
            if set(names) & set(files):
                found.append(folder)
            else:
                waiting += [f"{folder}/{name}" for name in folders]
        return found


class StoredFiles(Files):
    def __init__(self, store: Store) -> None:
        super().__init__(store.files())
        self.store = store

    def _fill(self, name: str, start: int, buffer: memoryview) -> None:
        self.store.read_into(name, start, buffer)

    def listing(self, folder: str) -> tuple[list[str], list[str]]:
        store = (self.store.location / folder).open() if folder else self.store
        return list(store.files()), sorted(name for name in store.folders() if not name.startswith("."))


def refuse_pointer(name: str, start: bytes) -> None:
    if len(start) >= 8 and _LFS_POINTER.startswith(start[: len(_LFS_POINTER)]):
        raise BadModel(f"{name} is a Git LFS pointer, not the file itself. Run `git lfs pull`, or upload the file.")


def parse_object(name: str, data: bytes, limit: int) -> dict[str, Any]:
    """`limit` is the most bytes that a file of this kind may have."""
    most = limit // BYTES_PER_VALUE
    if len(data) > most and data.count(b",") + data.count(b"[") + data.count(b"{") > most:
        raise BadModel(f"{name} holds more than {most:,} values, far more than any model's. Save the model again.")
    try:
        value = json.loads(data.decode())
    except (ValueError, RecursionError):
        value = None
    if not isinstance(value, dict):
        raise BadModel(f"{name} is not a valid JSON object. Mend it, or save the model again.")
    return value


def quoted(value: object) -> str:
    """A stranger's value, short and printable."""
    text = ascii(value) if isinstance(value, str | int | float | None) else f"a {type(value).__name__}"
    return text if len(text) <= 120 else text[:117] + "..."
