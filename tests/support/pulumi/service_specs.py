"""Specs and stored files for tests that drive `infra` without the pipeline."""

import hashlib

from infra.services import Services
from seatrial.prepared.manifest import Manifest, StoredFile
from seatrial.submission.fields import GenerationParams, Submission
from seatrial.submission.inspection import Inspection, ModelFacts, Source


def spec_for(environment, service="x-v1", *, gpu=None, reward=False, developer="ada", stored_bytes=2**20):
    source = Source(kind="folder", name="x")
    facts = ModelFacts(
        source=source, architecture="LlamaForCausalLM", parameters=1, scheme="none", stored_bytes=stored_bytes
    )
    inspection = Inspection(model=facts, reward=facts if reward else None, gpu=gpu)
    submission = Submission(model_repo="x", generation_params=GenerationParams(max_output_tokens=8))
    return Services(environment).spec(
        service.replace("-v", "_v"), service, developer, submission, inspection, serving=True
    )


def store_files(spec, model=None):
    """A model folder's files, or else one that no predictor can load."""
    contents = {path.name: path.read_bytes() for path in model.iterdir()} if model else {"config.json": b"{}"}
    files = {
        name: StoredFile(size=len(data), sha256=hashlib.sha256(data).hexdigest()) for name, data in contents.items()
    }
    for location in spec.files.values():
        store = location.open()
        for name, data in contents.items():
            store.write(name, data)
        Manifest(repo="x", revision=None, scheme="none", parameters=1, files=files).write(store)
    return spec
