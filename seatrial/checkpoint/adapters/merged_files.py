"""An adapter's files laid over its base's, so that the rest of Seatrial reads them as one model's."""

import bisect
import itertools
import json
from collections.abc import Sequence
from typing import Any

from seatrial.checkpoint.adapters.changes import Change
from seatrial.checkpoint.repos.files import Files
from seatrial.checkpoint.side_files import LIMITS
from seatrial.checkpoint.tensors import ITEM_BYTES, Shard

REPLACEMENTS = "the adapter's own tensors"
"""The name of a shard that exists only here. It has no header."""

_TOKENIZER_CONFIG = "tokenizer_config.json"
_TEMPLATE = "chat_template.jinja"
_VOCABULARIES = ("tokenizer.json", "vocab.json", "vocab.txt", "tekken.json")
_NOT_THE_TOKENIZERS = ("config.json", "generation_config.json", "LICENSE", "NOTICE")


class MergedFiles(Files):
    """The base's weights as they are, the tensors that the adapter replaces, and each side file from whichever wins.

    The low-rank updates are not in these bytes. The quantize stream adds them, after it has checked the base's digests.
    """

    def __init__(
        self, adapter: Files, base: Files, base_weights: Files, config: dict[str, Any], replaced: Sequence[Change]
    ) -> None:
        self._homes = dict.fromkeys(base.sizes, base) | dict.fromkeys(base_weights.sizes, base_weights)
        self._written = {"config.json": json.dumps(config).encode()}
        self._lay_over(adapter, base)
        self._replaced = replaced
        self._starts = [0, *itertools.accumulate(change.tensor.size for change in replaced)]
        sizes = {name: home.sizes[name] for name, home in self._homes.items()}
        sizes |= {name: len(data) for name, data in self._written.items()}
        super().__init__(sizes | {REPLACEMENTS: self._starts[-1]})

    @property
    def extra_shards(self) -> tuple[Shard, ...]:
        tensors = tuple(change.tensor for change in self._replaced)
        return (Shard(REPLACEMENTS, 0, tensors),) if tensors else ()

    def _lay_over(self, adapter: Files, base: Files) -> None:
        own = [name for name in adapter.sizes if name in LIMITS or name in _VOCABULARIES]
        # One tokenizer's files must never be mixed with another's.
        if any(name in _VOCABULARIES or name.endswith(".model") for name in own):
            for name in (*LIMITS, *_VOCABULARIES):
                if not name.startswith(_NOT_THE_TOKENIZERS):
                    self._homes.pop(name, None)
        for name in own:
            # The merged weights are still bound by the base's licence.
            if not (name.startswith(("LICENSE", "NOTICE")) and name in base.sizes):
                self._homes[name] = adapter
        # A template has two places, of which the file wins. The adapter's is used wherever it is, and else the base's.
        if _TEMPLATE in adapter.sizes:
            return
        adapter_settings = _tokenizer_settings(adapter)
        if adapter_settings.get("chat_template"):
            self._homes.pop(_TEMPLATE, None)
        elif _TEMPLATE in base.sizes:
            self._homes[_TEMPLATE] = base
        elif self._homes.get(_TOKENIZER_CONFIG) is not base:
            template = _tokenizer_settings(base).get("chat_template")
            if template:
                self._written[_TOKENIZER_CONFIG] = json.dumps(adapter_settings | {"chat_template": template}).encode()

    def sha256(self, name: str) -> str | None:
        home = self._home(name)
        return home.sha256(name) if home else None

    def read(self, name: str, limit: int) -> bytes:
        home = self._home(name)
        return home.read(name, limit) if home else super().read(name, limit)

    def _home(self, name: str) -> Files | None:
        return None if name in self._written or name == REPLACEMENTS else self._homes[name]

    def _fill(self, name: str, start: int, buffer: memoryview) -> None:
        if home := self._home(name):
            home.read_into(name, start, buffer)
        elif name in self._written:
            buffer[:] = self._written[name][start : start + len(buffer)]
        else:
            while buffer:
                number = bisect.bisect_right(self._starts, start) - 1
                length = min(len(buffer), self._starts[number + 1] - start)
                _read_replacement(self._replaced[number], start - self._starts[number], buffer[:length])
                start, buffer = start + length, buffer[length:]


def _tokenizer_settings(files: Files) -> dict[str, Any]:
    return files.read_json(_TOKENIZER_CONFIG, LIMITS[_TOKENIZER_CONFIG]) if _TOKENIZER_CONFIG in files.sizes else {}


def _read_replacement(change: Change, offset: int, buffer: memoryview) -> None:
    """In the base's dtype. Training often leaves these in fp32, which would double their size."""
    saved, dtype = change.start, change.tensor.dtype
    if saved.tensor.dtype == dtype:
        saved.files.read_into(saved.file, saved.start + offset, buffer)
        return
    from seatrial.checkpoint.adapters import floats  # numpy is slow to load, and preflight rarely needs it

    width = ITEM_BYTES[dtype]
    first, skipped = divmod(offset, width)
    count = -(-(skipped + len(buffer)) // width)
    converted = memoryview(bytearray(count * width))
    floats.narrow(floats.read_floats(saved, first, count), dtype, converted)
    buffer[:] = converted[skipped : skipped + len(buffer)]
