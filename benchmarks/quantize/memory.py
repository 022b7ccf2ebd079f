"""Peak memory of the stream at 3 GB and at 30 GB: generated weights in, a sink that discards them out."""

import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from benchmarks.processes import machine, measure
from benchmarks.quantize.llama_shaped import SHAPE_3_GB, SHAPE_30_GB, WEIGHTS, Generated
from gpu.quantize.blocks import Conversion
from gpu.quantize.kernels.choice import cpu_kernel
from gpu.quantize.layout import output_shards
from gpu.quantize.stream import WeightStream
from seatrial.checkpoint.model import Checkpoint
from seatrial.store import Location, Write
from seatrial.store.folder import FolderStore
from seatrial.submission.fields import Scheme

SHAPES = {"small": SHAPE_3_GB, "large": SHAPE_30_GB}
SCHEMES: dict[str, Scheme] = {"fp8": "fp8", "int8": "int8", "int4": "int4"}


class Sink(FolderStore):
    @contextmanager
    def writer(self, name: str, size: int) -> Iterator[Write]:
        yield len


def stream(shape: str, scheme: str) -> None:
    model = Checkpoint.read(Generated(SHAPES[shape]), "model")
    recipe = model.recipe(SCHEMES[scheme])
    weights = WeightStream(model.files, Conversion(recipe, cpu_kernel()), threading.Event())
    weights.write(
        output_shards(model.plan(recipe), recipe), Sink(Location.of(tempfile.gettempdir())), lambda count: None
    )


def main() -> None:
    print(machine(), end="\n\n")
    sizes = " | ".join(f"MiB at {Generated(shape).sizes[WEIGHTS] / 1e9:.1f} GB" for shape in SHAPES.values())
    print(f"| scheme | {sizes} | growth | seconds, large |\n" + "|---" * 5 + "|")
    for scheme in SCHEMES:
        small, large = (measure([sys.executable, "-m", __spec__.name, shape, scheme]) for shape in SHAPES)
        growth = large.peak_mib / small.peak_mib - 1
        print(f"| {scheme} | {small.peak_mib:.0f} | {large.peak_mib:.0f} | {growth:+.1%} | {large.seconds:.0f} |")


if __name__ == "__main__":
    stream(*sys.argv[1:]) if sys.argv[1:] else main()
