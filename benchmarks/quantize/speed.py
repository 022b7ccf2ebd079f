"""`seatrial quantize` beside both modes of llmcompressor and beside `cp`, as whole processes, on a 3 GB checkpoint."""

import argparse
import os
import shutil
import tempfile
from pathlib import Path

from benchmarks import peer
from benchmarks.processes import SEATRIAL, Cost, machine, measure
from benchmarks.quantize import llama_shaped
from benchmarks.quantize.identity import differences, digests

SCHEMES = ("fp8", "int8", "int4")
OURS = "Seatrial"
PEERS = {"`oneshot`": peer.oneshot, "`model_free_ptq`": peer.model_free_ptq}
# The second word of OpenSSL's mask is CPUID leaf 7, whose bit 29 is the SHA extensions.
WITHOUT_SHA = ["env", "OPENSSL_ia32cap=:~0x20000000"]


def compare(source: Path, out: Path, scheme: str, runs: int, peer_runs: int) -> bool:
    """Prints one scheme's rows. True if both peers wrote the same tensors as we did."""
    ours: list[object] = [SEATRIAL, "quantize", source, out, "--scheme", scheme]
    commands = {OURS: ours, f"{OURS}, SHA masked": [*WITHOUT_SHA, *ours], "`cp`": ["cp", "-r", source, out]}
    commands |= {name: command(source, out, scheme) for name, command in PEERS.items()}
    costs: dict[str, list[Cost]] = {name: [] for name in commands}
    tensors = {}
    for turn in range(max(runs, peer_runs)):
        for name, command in commands.items():
            if turn >= (peer_runs if name in PEERS else runs):
                continue
            costs[name].append(measure(command))
            if turn == 0 and name in (OURS, *PEERS):
                tensors[name] = digests(out)
            shutil.rmtree(out)

    identical = True
    faster_peer = min(min(costs[name]) for name in PEERS)
    for name, its_costs in costs.items():
        best, same = min(its_costs), ""
        if name in PEERS:
            different = differences(tensors[OURS], tensors[name])
            same = f"{len(tensors[OURS]) - len(different)} of {len(tensors[OURS])}"
            identical = identical and not different
        times = f"{best.seconds:.2f} | {max(its_costs).seconds:.2f} | {best.cpu_seconds:.1f}"
        ratio = faster_peer.seconds / best.seconds
        print(f"| {scheme} | {name} | {times} | {best.peak_mib:,.0f} | {ratio:.1f}x | {same} |", flush=True)
    return identical


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scheme", choices=SCHEMES, action="append", help="only this one; may be repeated")
    parser.add_argument("--runs", type=int, default=5, help="runs of Seatrial and of cp, in turns with the others")
    parser.add_argument("--peer-runs", type=int, default=2, help="runs of each mode of llmcompressor")
    options = parser.parse_args()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # Neither side should compile its source on every start.
    source = llama_shaped.on_disk()
    print(machine(), end="\n\n")
    print("| scheme | | best s | worst s | CPU s | MiB | speed over the faster mode | tensors equal to Seatrial's |")
    print("|---|---|--:|--:|--:|--:|--:|---|")
    with tempfile.TemporaryDirectory(dir=source.parent) as scratch:
        measure(["cksum", source / llama_shaped.WEIGHTS])  # This fills the page cache for all sides.
        out = Path(scratch, "out")
        identical = [compare(source, out, name, options.runs, options.peer_runs) for name in options.scheme or SCHEMES]
    raise SystemExit(0 if all(identical) else 1)


if __name__ == "__main__":
    main()
