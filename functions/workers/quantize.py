"""Quantizing by itself, in a worker process on this machine."""

from typing import Any

from functions.workers.local_worker import LocalWorker
from gpu.quantize.standalone import standalone_job
from seatrial.config.environment import Environment
from seatrial.submission.fields import Submission
from seatrial.work.children import Supervisor


def quantize(
    environment: Environment, submission: Submission, destination: str, supervisor: Supervisor
) -> dict[str, Any]:
    job = standalone_job(environment.settings, submission, destination, supervisor)
    try:
        result = LocalWorker(environment).run(job, supervisor)
    except BaseException:
        job.model.destination.open().purge()  # a job that was killed could not
        raise
    return {"destination": job.model.destination.url, **result.model_dump()}
