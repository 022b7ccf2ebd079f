"""Perplexity before and after each scheme, in stock transformers and fp32, on the text of the Apache licence."""

import argparse
import math
import tempfile
from pathlib import Path

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from benchmarks.processes import SEATRIAL, measure

TEXT = Path(__file__).parents[2] / "LICENSE"
WINDOW = 512


def perplexity(folder: Path) -> tuple[float, int]:
    """And the number of tokens that it was measured on."""
    model = AutoModelForCausalLM.from_pretrained(folder)
    tokens = AutoTokenizer.from_pretrained(folder)(" ".join(TEXT.read_text().split()), return_tensors="pt").input_ids
    with torch.no_grad():
        model(tokens[:, :2])  # the first call unpacks the weights
        torch.nn.Module.float(model)  # transformers' own `float` refuses a quantized model
        losses = [(model(part, labels=part).loss.item(), part.numel() - 1) for part in tokens.split(WINDOW, dim=1)]
    count = sum(size for _, size in losses)
    return math.exp(sum(loss * size for loss, size in losses) / count), count


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="a repo or a folder")
    model, original = parser.parse_args().model, 0.0
    print("| scheme | perplexity | change | tokens |\n|---|---|---|---|")
    for scheme in ("none", "fp8", "int8", "int4"):
        with tempfile.TemporaryDirectory() as scratch:
            measure([SEATRIAL, "quantize", model, Path(scratch, "out"), "--scheme", scheme])
            value, tokens = perplexity(Path(scratch, "out"))
        original = original or value
        print(f"| {scheme} | {value:.3f} | {value / original - 1:+.1%} | {tokens} |", flush=True)


if __name__ == "__main__":
    main()
