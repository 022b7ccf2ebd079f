"""Which digest a stored file gets, and computing it.

A file in a bucket gets sha256. Predictors in a cluster read it, their image may be of any release, and the first
release knows no other digest. A file in a folder gets BLAKE3, which keeps up with a disk on every CPU.
"""

import hashlib
from typing import Literal, assert_never

from seatrial.prepared.manifest import StoredFile
from seatrial.store import Location, Store

Algorithm = Literal["sha256", "blake3"]


def algorithm_for(location: Location) -> Algorithm:
    return "sha256" if location.is_s3 else "blake3"


def algorithm_of(file: StoredFile) -> Algorithm:
    return "blake3" if file.blake3 else "sha256"


class Digest:
    """Takes a file's bytes in order, and gives its entry for the manifest."""

    def __init__(self, algorithm: Algorithm) -> None:
        self._algorithm, self._size = algorithm, 0
        if algorithm == "blake3":
            from blake3 import blake3  # The predictor's image reads only buckets, and does not have it.

            self._state: blake3 | hashlib._Hash = blake3()
        else:
            self._state = hashlib.sha256()

    def update(self, data: bytes | memoryview) -> None:
        self._state.update(data)
        self._size += len(data)

    def entry(self) -> StoredFile:
        match self._algorithm:
            case "sha256":
                return StoredFile(size=self._size, sha256=self._state.hexdigest())
            case "blake3":
                return StoredFile(size=self._size, sha256="", blake3=self._state.hexdigest())
            case _:
                assert_never(self._algorithm)


def write_small(store: Store, name: str, data: bytes) -> StoredFile:
    store.write(name, data)
    digest = Digest(algorithm_for(store.location))
    digest.update(data)
    return digest.entry()
