"""Llama-shaped bf16 checkpoints of any size, with seeded normal weights."""

import json
import os
import shutil
from pathlib import Path

import numpy as np

from seatrial.checkpoint.architectures.blueprint import Blueprint
from seatrial.checkpoint.architectures.catalog import catalog
from seatrial.checkpoint.architectures.formulas import Sizes
from seatrial.checkpoint.repos.files import Files
from seatrial.checkpoint.tensors import encode_header
from seatrial.config.environment import tool_cache

SHAPE_3_GB = {"hidden_size": 2048, "intermediate_size": 8192, "num_hidden_layers": 22, "num_attention_heads": 32}
SHAPE_30_GB = {"hidden_size": 5120, "intermediate_size": 14336, "num_hidden_layers": 52, "num_attention_heads": 40}
WEIGHTS = "model.safetensors"
_PERIOD = 1_000_003  # a prime, so that no two rows are alike


class Generated(Files):
    """Computes each range when it is asked for, so the checkpoint takes neither disk nor memory."""

    def __init__(self, shape: dict[str, int]) -> None:
        config = {
            "architectures": ["LlamaForCausalLM"],
            "model_type": "llama",
            "dtype": "bfloat16",
            "vocab_size": 32000,
            "num_key_value_heads": 8,
            "max_position_embeddings": 4096,
            "tie_word_embeddings": False,
            **shape,
        }
        llama = catalog()["models"]["llama"]
        expected = Blueprint(llama["layout"], Sizes(config, llama["config"]))
        tensors = sorted(expected.tensors("BF16"), key=lambda tensor: tensor.name)
        self._starts = {"config.json": json.dumps(config).encode(), WEIGHTS: encode_header(tensors)}
        normal = np.random.default_rng(0).standard_normal(_PERIOD, np.float32) * np.float32(0.02)
        self._pattern = memoryview((normal.view(np.uint32) >> 16).astype("<u2").tobytes())
        super().__init__({name: len(start) for name, start in self._starts.items()})
        self.sizes[WEIGHTS] += sum(tensor.size for tensor in tensors)

    def _fill(self, name: str, start: int, buffer: memoryview) -> None:
        piece: bytes | memoryview = self._starts[name][start : start + len(buffer)]
        while buffer:
            buffer[: len(piece)] = piece
            start, buffer = start + len(piece), buffer[len(piece) :]
            piece = self._pattern[start % len(self._pattern) :][: len(buffer)]


def on_disk() -> Path:
    """The 3 GB checkpoint, made once and kept in the tool cache."""
    folder = tool_cache() / "benchmarks" / "llama-3gb"
    if not folder.exists():
        from tests.support.models import save_tokenizer

        draft, files = folder.with_suffix(".draft"), Generated(SHAPE_3_GB)
        shutil.rmtree(draft, ignore_errors=True)
        save_tokenizer(draft)
        for name, size in files.sizes.items():
            with (draft / name).open("wb") as file:
                for start in range(0, size, 2**24):
                    file.write(files.span(name, start, min(2**24, size - start)))
        draft.rename(folder)
        os.sync()
    return folder
