"""`seatrial quantize` of a LoRA adapter, beside peft's merge followed by llmcompressor, on a 3 GB base."""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

from benchmarks import peer
from benchmarks.processes import SEATRIAL, Cost, machine, measure
from benchmarks.quantize import llama_shaped

_WRITE_ADAPTER = """
import sys, peft, transformers

base, adapter, rank = sys.argv[1:]
model = transformers.AutoModelForCausalLM.from_pretrained(base)
config = peft.LoraConfig(r=int(rank), lora_alpha=int(rank), target_modules="all-linear", init_lora_weights=False)
peft.get_peft_model(model, config).save_pretrained(adapter)
"""

_MERGE = """
import sys, peft, transformers

base, adapter, merged = sys.argv[1:]
model = transformers.AutoModelForCausalLM.from_pretrained(base)
peft.PeftModel.from_pretrained(model, adapter).merge_and_unload().save_pretrained(merged)
transformers.AutoTokenizer.from_pretrained(base).save_pretrained(merged)
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3, help="runs of each side, in turns; the median is shown")
    parser.add_argument("--rank", type=int, default=16)
    parser.add_argument("--scheme", choices=("fp8", "int8", "int4"), default="int8")
    parser.add_argument("--base", type=Path, help="another model's folder")
    arguments = parser.parse_args()
    print(machine())
    base, scheme = arguments.base or llama_shaped.on_disk(), arguments.scheme
    with tempfile.TemporaryDirectory(dir=base.parent) as scratch:
        adapter, merged, out = (Path(scratch) / name for name in ("adapter", "merged", "out"))
        measure([sys.executable, "-c", _WRITE_ADAPTER, base, adapter, arguments.rank])
        measure(["cp", "-r", base, out])  # This fills the page cache for both sides.
        commands = {
            "Seatrial": [SEATRIAL, "quantize", adapter, out, "--scheme", scheme],
            "peft": [sys.executable, "-c", _MERGE, base, adapter, merged],
            "oneshot": peer.oneshot(merged, out, scheme),
            "model_free_ptq": peer.model_free_ptq(merged, out, scheme),
        }
        costs: dict[str, list[Cost]] = {name: [] for name in commands}
        for _ in range(arguments.runs):
            for name, command in commands.items():
                shutil.rmtree(out, ignore_errors=True)
                costs[name].append(measure(command))
            shutil.rmtree(merged)
    _report({name: sorted(runs)[len(runs) // 2] for name, runs in costs.items()}, scheme, arguments.rank)


def _report(costs: dict[str, Cost], scheme: str, rank: int) -> None:
    print(f"{scheme}, rank {rank} on every linear layer\n\n| | seconds | CPU seconds | peak MiB |\n|---|---|---|---|")
    for name, cost in costs.items():
        print(f"| {name} | {cost.seconds:.2f} | {cost.cpu_seconds:.1f} | {cost.peak_mib:.0f} |")
    theirs = costs["peft"].seconds + min(costs["oneshot"].seconds, costs["model_free_ptq"].seconds)
    print(f"\n{theirs / costs['Seatrial'].seconds:.1f} times as fast as peft followed by llmcompressor's faster mode")


if __name__ == "__main__":
    main()
