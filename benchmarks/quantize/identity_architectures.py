"""Compares tiny models of several architectures with llmcompressor's output, byte for byte. Exits 1 on a difference."""

import json
import subprocess
import tempfile
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file

from benchmarks import peer
from benchmarks.quantize.identity import differences, digests
from seatrial.checkpoint.architectures.catalog import catalog
from tests.support.checkpoints.architectures import save_tiny
from tests.support.models import quantized

MODEL_TYPES = (
    *("cohere2", "deepseek_v3", "gemma3_text", "glm4_moe", "gpt_neox", "granite", "mixtral", "olmo2", "phi3"),
    *("qwen2_moe", "qwen3_moe", "qwen3_next", "starcoder2"),
)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        jobs = []
        for model_type in MODEL_TYPES:
            source = Path(scratch, model_type)
            save_tiny(model_type, source)
            weights = source / "model.safetensors"
            save_file({name: tensor.to(torch.bfloat16) for name, tensor in load_file(weights).items()}, weights)
            embedding = catalog()["models"][model_type]["layout"]["embedding"].removesuffix(".weight")
            for scheme in ("fp8", "int8", "int4"):
                ours = quantized(source, Path(scratch, f"{model_type} {scheme}"), scheme)
                settings = json.loads((ours / "config.json").read_bytes())["quantization_config"]
                # The peer is told which layers to leave, and knows no module types, so convolutions are named too.
                ignore = [*settings["ignore"], embedding, "re:.*conv1d$"]
                jobs.append([str(source), f"{ours} theirs", settings["config_groups"]["group_0"], ignore])
        subprocess.run(peer.model_free_batch(jobs), check=True, capture_output=True)
        difference_count = 0
        for _, theirs, _, _ in jobs:
            ours = Path(theirs.removesuffix(" theirs"))
            found = digests(ours)
            different = differences(found, digests(Path(theirs)))
            print(f"{ours.name}: {len(found) - len(different)} of {len(found)} tensors identical", *different[:3])
            difference_count += len(different)
    raise SystemExit(1 if difference_count else 0)


if __name__ == "__main__":
    main()
