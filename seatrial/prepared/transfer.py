"""Copies and checks a prepared model's files against their manifest."""

import hashlib
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

from seatrial.errors import Corrupt
from seatrial.prepared.manifest import Manifest, StoredFile
from seatrial.store import Store
from seatrial.streams import in_order

BLOCK = 8 * 2**20
FILES_AT_ONCE = 4


def verify(store: Store, manifest: Manifest) -> None:
    def check(name: str) -> None:
        for _ in _checked_blocks(store, name, manifest.files[name]):
            pass

    _each_file(store, manifest, check)


def copy(
    source: Store,
    target: Store,
    manifest: Manifest,
    *,
    in_store: bool,
    advance: Callable[[int], None] = lambda count: None,
) -> None:
    """Every digest is checked. `in_store` lets the store link or copy by itself, and then reads the copy back."""

    def one(name: str) -> None:
        file = manifest.files[name]
        if in_store and target.copy_from(source.location, name, file.size):
            for block in _checked_blocks(target, name, file):
                advance(len(block))
            return
        with target.writer(name, file.size) as write:
            for block in _checked_blocks(source, name, file):
                write(block)
                advance(len(block))

    _each_file(source, manifest, one)


def _each_file(store: Store, manifest: Manifest, step: Callable[[str], None]) -> None:
    sizes = store.files()
    for name, file in manifest.files.items():
        if sizes.get(name) != file.size:
            raise _damaged(store, name, "is missing" if name not in sizes else "has the wrong size")
    with ThreadPoolExecutor(FILES_AT_ONCE) as pool:
        list(pool.map(step, manifest.files))


def read_blocks(read_into: Callable[[str, int, memoryview], None], name: str, size: int) -> Iterator[memoryview]:
    def read(start: int) -> memoryview:
        block = memoryview(bytearray(min(BLOCK, size - start)))
        read_into(name, start, block)
        return block

    return in_order(read, range(0, size, BLOCK), threads=4, ahead=4)


def _checked_blocks(store: Store, name: str, file: StoredFile) -> Iterator[memoryview]:
    digest = hashlib.sha256()
    for block in read_blocks(store.read_into, name, file.size):
        digest.update(block)
        yield block
    if digest.hexdigest() != file.sha256:
        raise _damaged(store, name, "does not match its digest")


def _damaged(store: Store, name: str, how: str) -> Corrupt:
    return Corrupt(f"The stored file {store.location.url}/{name} {how}. Resubmit the model to prepare it again.")
