"""Quantizing by itself, in a worker process on this machine."""

from typing import Any

from gpu.quantize.standalone import standalone_job
from seatrial.config.environment import Environment
from seatrial.submission.fields import SchemeChoice
from seatrial.work.children import Supervisor, run_child


def quantize(
    environment: Environment, source: str, destination: str, scheme: SchemeChoice, supervisor: Supervisor
) -> dict[str, Any]:
    job = standalone_job(environment.settings, source, destination, scheme, supervisor)
    try:
        result = run_child("gpu.jobs", {"name": "quantize", "payload": job.model_dump(mode="json")}, supervisor)
    except BaseException:
        job.model.destination.open().purge()  # a job that was killed could not
        raise
    return {"destination": job.model.destination.url, **result}
