"""The quantize job: a model and its reward model, from their sources to the store, or nothing at all."""

from functools import partial

from gpu.quantize import copies
from gpu.quantize.blocks import Conversion
from gpu.quantize.kernels.choice import best_kernel, cpu_kernel
from gpu.quantize.layout import index_file, output_shards
from gpu.quantize.progress import Progress
from gpu.quantize.source import UNPACKING_SHARE, OpenModel, open_model
from gpu.quantize.stream import DISK_BLOCK, NETWORK_BLOCK, WeightStream
from seatrial.errors import BadModel, SeatrialError
from seatrial.prepared.digests import write_small
from seatrial.prepared.manifest import Manifest
from seatrial.store import Store
from seatrial.streams import run_together
from seatrial.submission.inspection import ModelFacts
from seatrial.work.children import Reporter
from seatrial.work.jobs import Preparation, Prepared, QuantizeJob


def prepare(job: QuantizeJob, reporter: Reporter) -> Prepared:
    parts = [job.model, *([job.reward] if job.reward else [])]
    progress = Progress(reporter, sum(part.facts.stored_bytes for part in parts))
    try:
        steps = [partial(_fill, part, job, reporter, progress) for part in parts]
        manifests = run_together(steps, len(steps), progress.stop)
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
    facts, source, target = part.facts, part.facts.source, part.destination.open()
    if manifest := copies.reuse(part, target, reporter, progress.advance):
        return manifest
    if source.kind == "prepared" and source.location:
        manifest = copies.copy_prepared(source.location, target, progress.advance)
        reporter.log(f"Copied the prepared files of {source.name}, and checked their digests.")
        return manifest
    try:
        with open_model(
            facts, job.hub_token, job.scratch, lambda share: progress.advance(share * facts.stored_bytes)
        ) as model:
            manifest = _write(model, facts, target, reporter, progress)
    except BadModel as error:
        raise BadModel(f"{source.name}: {error}", "model_repo" if part is job.model else "reward_repo") from None
    origin = "the Hub" if source.kind == "hub" else "its folder"
    read = model.checkpoint.files.bytes_read
    reporter.log(f"{source.name}: read {_size(read)} from {origin} and stored {_size(manifest.size)}.")
    if manifest.errors:
        worst = max(manifest.errors, key=manifest.errors.__getitem__)
        reporter.log(f"The worst of {len(manifest.errors)} tensors is {worst}, off by {manifest.errors[worst]:.2%}.")
    return manifest


def _write(model: OpenModel, facts: ModelFacts, target: Store, reporter: Reporter, progress: Progress) -> Manifest:
    checkpoint = model.checkpoint
    recipe = checkpoint.recipe(facts.scheme, facts.group)
    kernel = best_kernel() if recipe.targets else cpu_kernel()
    if recipe.targets:
        reporter.log(f"Quantizing {facts.source.name} to {recipe.scheme} on {kernel.device}.")
    shards = output_shards(checkpoint.plan, recipe)
    small_files = checkpoint.side_files(recipe) | index_file(shards)
    files = {name: write_small(target, name, data) for name, data in small_files.items()}

    streamed_share = 1 - UNPACKING_SHARE if model.was_unpacked else 1
    progress_per_byte = streamed_share * facts.stored_bytes / sum(shard.source_size for shard in shards)
    block_bytes = NETWORK_BLOCK if facts.source.kind == "hub" else DISK_BLOCK
    stream = WeightStream(model.weight_files, Conversion(recipe, kernel, model.edit), block_bytes, progress.stop)
    written = stream.write(shards, target, lambda count: progress.advance(count * progress_per_byte))
    return Manifest(
        repo=facts.source.name,
        revision=facts.source.revision,
        base_repo=facts.base.name if facts.base else None,
        base_revision=facts.base_revision,
        scheme=recipe.scheme,
        parameters=checkpoint.parameters,
        files=files | {name: shard.file for name, shard in written.items()},
        errors={tensor: error for shard in written.values() for tensor, error in shard.errors.items()},
    )


def _size(count: int) -> str:
    return f"{count / 1e9:.2f} GB" if count >= 1e9 else f"{count / 1e6:.1f} MB"
