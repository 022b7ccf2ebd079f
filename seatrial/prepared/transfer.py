"""Copies and checks a prepared model's files against their manifest."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

from seatrial.errors import Corrupt
from seatrial.prepared.digests import Digest, algorithm_of
from seatrial.prepared.manifest import Manifest, StoredFile
from seatrial.store import Store
from seatrial.streams import in_order

BLOCK = 8 * 2**20
FILES_AT_ONCE = 4


def verify(store: Store, manifest: Manifest) -> None:
    def check(name: str) -> StoredFile:
        return _read_checked(store, name, manifest.files[name], lambda block: None)

    _each_file(store, manifest, check)


def copy(
    source: Store,
    target: Store,
    manifest: Manifest,
    *,
    in_store: bool,
    advance: Callable[[int], None] = lambda count: None,
) -> Manifest:
    """Every digest is checked. `in_store` lets the store link or copy by itself, and then reads the copy back.

    Gives the copy's manifest, in which a file that went into a bucket always has a sha256.
    """

    def one(name: str) -> StoredFile:
        file = manifest.files[name]
        add_sha256 = target.location.is_s3 and not file.sha256
        if in_store and target.copy_from(source.location, name, file.size):
            return _read_checked(target, name, file, lambda block: advance(len(block)), add_sha256)
        with target.writer(name, file.size) as write:

            def pass_on(block: memoryview) -> None:
                write(block)
                advance(len(block))

            return _read_checked(source, name, file, pass_on, add_sha256)

    return manifest.replace(files=_each_file(source, manifest, one))


def read_blocks(read_into: Callable[[str, int, memoryview], None], name: str, size: int) -> Iterator[memoryview]:
    """A block is good until the next one is asked for. Its memory is then used again, which saves the page faults."""
    ahead = 4
    buffers = [memoryview(bytearray(min(BLOCK, size))) for _ in range(0, min(size, ahead * BLOCK), BLOCK)]

    def read(start: int) -> memoryview:
        block = buffers[start // BLOCK % ahead][: size - start]
        read_into(name, start, block)
        return block

    return in_order(read, range(0, size, BLOCK), threads=ahead, ahead=ahead)


def _each_file(store: Store, manifest: Manifest, step: Callable[[str], StoredFile]) -> dict[str, StoredFile]:
    sizes = store.files()
    for name, file in manifest.files.items():
        if sizes.get(name) != file.size:
            raise _damaged(store, name, "is missing" if name not in sizes else "has the wrong size")
    with ThreadPoolExecutor(FILES_AT_ONCE) as pool:
        return dict(zip(manifest.files, pool.map(step, manifest.files), strict=True))


def _read_checked(
    store: Store, name: str, file: StoredFile, take: Callable[[memoryview], None], add_sha256: bool = False
) -> StoredFile:
    found = Digest(algorithm_of(file))
    added = Digest("sha256") if add_sha256 else None
    for block in read_blocks(store.read_into, name, file.size):
        found.update(block)
        if added:
            added.update(block)
        take(block)
    if found.entry() != file:
        raise _damaged(store, name, "does not match its digest")
    return added.entry() if added else file


def _damaged(store: Store, name: str, how: str) -> Corrupt:
    return Corrupt(f"The stored file {store.location.url}/{name} {how}. Resubmit the model to prepare it again.")
