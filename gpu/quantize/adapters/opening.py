"""Opens an adapter and its base for the quantize stream."""

from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

from seatrial.checkpoint.adapters.adapter import Adapter, Base, Merged, WeightFiles, merge
from seatrial.checkpoint.config import role_of
from seatrial.checkpoint.repos.files import StoredFiles
from seatrial.checkpoint.repos.sources import download, reopen
from seatrial.checkpoint.weights import read_headers
from seatrial.store import Location
from seatrial.submission.inspection import ModelFacts, Source


def open_merged(
    facts: ModelFacts,
    base_source: Source,
    token: str | None,
    scratch: Callable[[], Path],
    cleanup: ExitStack,
    advance: Callable[[int], None],
) -> Merged:
    """`scratch` makes a new folder. `advance` hears of downloaded bytes, and stops the download by raising."""
    adapter = Adapter.read(cleanup.enter_context(closing(reopen(facts.source, token))))
    base = Base.read(cleanup.enter_context(closing(reopen(base_source, token))))
    if adapter.stored.weights.pickles:
        adapter = replace(adapter, stored=_unpacked(adapter.stored, scratch(), advance))
    elif facts.source.kind == "hub":
        # Its factors are read out of order, which would take a request for each and leave its digest unchecked.
        adapter = replace(adapter, stored=_downloaded(adapter.stored, scratch(), advance))
    if base.stored.weights.pickles:
        base = replace(base, stored=_unpacked(base.stored, scratch(), advance))
    return merge(adapter, base, role_of(facts.architecture))


def _downloaded(stored: WeightFiles, folder: Path, advance: Callable[[int], None]) -> WeightFiles:
    store = Location.of(str(folder)).open()
    for name in stored.names:
        download(stored.files, name, store, name, advance)
    return WeightFiles(StoredFiles(store), stored.weights)


def _unpacked(stored: WeightFiles, folder: Path, advance: Callable[[int], None]) -> WeightFiles:
    from gpu.quantize.pickles import unpack  # Nothing else needs torch on a CPU.

    files = unpack(stored.files, stored.weights.pickles, folder, False, advance)
    return WeightFiles(files, read_headers(files, sorted(files.sizes)))
