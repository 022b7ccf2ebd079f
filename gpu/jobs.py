"""Runs a job by name. As a program, this is the local worker process."""

from typing import Any

from seatrial.work.children import Reporter, serve_parent
from seatrial.work.jobs import JobName, QuantizeJob, ScoreJob, StressJob


def run_job(name: JobName, payload: dict[str, Any], reporter: Reporter) -> dict[str, Any]:
    # Each job imports only what it needs: the stress check takes less time than torch takes to load.
    if name == "quantize":
        from gpu.quantize.job import prepare

        return prepare(QuantizeJob.model_validate(payload), reporter).model_dump(mode="json")
    if name == "stress":
        from gpu.stress import stress_check

        return stress_check(StressJob.model_validate(payload), reporter).model_dump(mode="json")
    from gpu.scorers.job import score

    return score(ScoreJob.model_validate(payload), reporter).model_dump(mode="json")


if __name__ == "__main__":
    serve_parent(lambda request, reporter: run_job(request["name"], request["payload"], reporter))
