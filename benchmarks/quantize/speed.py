"""`seatrial quantize` beside llmcompressor's `oneshot`, as whole processes, on a 3 GB checkpoint."""

import argparse
import shutil
import tempfile
from pathlib import Path

from benchmarks import peer
from benchmarks.processes import SEATRIAL, Cost, machine, measure
from benchmarks.quantize import llama_shaped


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3, help="runs of each side, in turns; the median is shown")
    runs = parser.parse_args().runs
    print(machine())
    source = llama_shaped.on_disk()
    with tempfile.TemporaryDirectory(dir=source.parent) as scratch:
        out = Path(scratch) / "out"

        def run(command: list[object]) -> Cost:
            try:
                return measure(command)
            finally:
                shutil.rmtree(out, ignore_errors=True)

        run(["cp", "-r", source, out])  # fills the page cache for both sides
        size = (source / llama_shaped.WEIGHTS).stat().st_size
        print(f"{size / 1e9:.2f} GB; `cp` takes {run(['cp', '-r', source, out]).seconds:.1f} s\n")
        print("| scheme | Seatrial s | CPU s | MiB | llmcompressor s | CPU s | MiB | speed-up | in CPU time |")
        print("|---" * 9 + "|")
        for scheme in ("fp8", "int8", "int4"):
            commands = [SEATRIAL, "quantize", source, out, "--scheme", scheme], peer.oneshot(source, out, scheme)
            turns = [[run(command) for command in commands] for _ in range(runs)]
            ours, theirs = (sorted(costs)[runs // 2] for costs in zip(*turns, strict=True))
            cells = " | ".join(f"{c.seconds:.2f} | {c.cpu_seconds:.1f} | {c.peak_mib:.0f}" for c in (ours, theirs))
            ratios = f"{theirs.seconds / ours.seconds:.1f}x | {theirs.cpu_seconds / ours.cpu_seconds:.1f}x"
            print(f"| {scheme} | {cells} | {ratios} |", flush=True)


if __name__ == "__main__":
    main()
