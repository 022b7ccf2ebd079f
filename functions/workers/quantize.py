"""Quantizing by itself, in worker processes on this machine."""

from typing import TYPE_CHECKING, Any

from functions.workers.fan_out import run_quantize
from functions.workers.local_worker import LocalWorker
from gpu.quantize.standalone import standalone_job
from seatrial.config.environment import Environment
from seatrial.submission.fields import Submission

if TYPE_CHECKING:  # It loads the registry, which this command does without.
    from functions.workers.worker import JobSupervisor


def quantize(
    environment: Environment, submission: Submission, destination: str, supervisor: "JobSupervisor"
) -> dict[str, Any]:
    job = standalone_job(environment.settings, submission, destination, supervisor)
    try:
        result = run_quantize(LocalWorker(environment), job, environment.settings.quantize, supervisor)
    except BaseException:
        job.model.destination.open().purge()  # Neither a part nor a job that was killed does this itself.
        raise
    return {"destination": job.model.destination.url, **result.model_dump()}
