"""The quantize job: a model and its reward model, from their sources to the store, or nothing at all."""

import tempfile
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack, closing
from pathlib import Path

from gpu.quantize import copies, numpy_kernel
from gpu.quantize.kernel import best_kernel
from gpu.quantize.progress import Progress
from gpu.quantize.stream import WeightStream, write_small
from seatrial.checkpoint.files import Files
from seatrial.checkpoint.model import Checkpoint
from seatrial.checkpoint.side_files import side_files
from seatrial.checkpoint.sources import reopen
from seatrial.checkpoint.weights import read_headers
from seatrial.errors import BadModel, SeatrialError
from seatrial.prepared.manifest import Manifest
from seatrial.store import Store
from seatrial.submission.inspection import ModelFacts
from seatrial.work.children import Reporter
from seatrial.work.jobs import Preparation, Prepared, QuantizeJob


def prepare(job: QuantizeJob, reporter: Reporter) -> Prepared:
    parts = [job.model, *([job.reward] if job.reward else [])]
    progress = Progress(reporter, sum(part.facts.stored_bytes for part in parts))
    try:
        with ThreadPoolExecutor(len(parts)) as pool:
            running = [pool.submit(_fill, part, job, reporter, progress) for part in parts]
            try:
                for future in as_completed(running):
                    future.result()
            finally:
                progress.stop.set()
        manifests = [future.result() for future in running]
        # The model's goes last: once it is there, everything is.
        for part, manifest in reversed(list(zip(parts, manifests, strict=True))):
            manifest.replace(owner=job.owner).write(part.destination.open())
        progress.finish()
    except BaseException:
        for part in parts:
            try:
                part.destination.open().purge()
            except SeatrialError as error:
                reporter.log(f"Could not remove the partial files. {error}", "WARNING")
        raise
    stored_bytes = sum(manifest.size for manifest in manifests)
    return Prepared(parameters=manifests[0].parameters, stored_bytes=stored_bytes, scheme=manifests[0].scheme)


def _fill(part: Preparation, job: QuantizeJob, reporter: Reporter, progress: Progress) -> Manifest:
    source, target = part.facts.source, part.destination.open()
    if manifest := copies.reuse(part, target, reporter, progress.advance):
        return manifest
    if source.kind == "prepared" and source.location:
        manifest = copies.copy_prepared(source.location, target, progress.advance)
        reporter.log(f"Copied the prepared files of {source.name}, and checked their digests.")
        return manifest
    try:
        with closing(reopen(source, job.hub_token)) as files:
            manifest = _write(files, part.facts, target, job.scratch, reporter, progress)
    except BadModel as error:
        raise BadModel(f"{source.name}: {error}", "model_repo" if part is job.model else "reward_repo") from None
    origin = "the Hub" if source.kind == "hub" else "its folder"
    reporter.log(f"{source.name}: read {_size(files.bytes_read)} from {origin} and stored {_size(manifest.size)}.")
    if manifest.errors:
        worst = max(manifest.errors, key=manifest.errors.__getitem__)
        reporter.log(f"The worst of {len(manifest.errors)} tensors is {worst}, off by {manifest.errors[worst]:.2%}.")
    return manifest


def _write(
    files: Files, facts: ModelFacts, target: Store, scratch: Path | None, reporter: Reporter, progress: Progress
) -> Manifest:
    checkpoint, weight_files = Checkpoint.read(files, None), files
    pickles = checkpoint.weights.pickles
    share = facts.stored_bytes / checkpoint.source_bytes / (2 if pickles else 1)

    def advance(source_bytes: int) -> None:
        progress.advance(source_bytes * share)

    with ExitStack() as cleanup:
        if pickles:
            from gpu.quantize.pickles import unpack  # the only part that needs torch on a CPU

            if scratch:
                scratch.mkdir(parents=True, exist_ok=True)
            folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="seatrial-", dir=scratch)))
            weight_files = unpack(files, pickles, folder, checkpoint.is_tied, advance)
            checkpoint = checkpoint.holding(read_headers(weight_files, sorted(weight_files.sizes)))
        recipe = checkpoint.recipe(facts.scheme)
        kernel, device = best_kernel() if recipe.targets else (numpy_kernel.quantize, "")
        if recipe.targets:
            reporter.log(f"Quantizing {facts.source.name} to {recipe.scheme} on {device}.")
        changes = {"architectures": [checkpoint.config.architecture], **recipe.config_changes()}
        written = {name: write_small(target, name, data) for name, data in side_files(files, changes).items()}
        stream = WeightStream(weight_files, checkpoint.weights.shards, recipe, kernel)
        written |= stream.write(target, advance)
    return Manifest(
        repo=facts.source.name,
        revision=facts.source.revision,
        scheme=recipe.scheme,
        parameters=checkpoint.parameters,
        files=written,
        errors=stream.errors,
    )


def _size(count: int) -> str:
    return f"{count / 1e9:.2f} GB" if count >= 1e9 else f"{count / 1e6:.1f} MB"
