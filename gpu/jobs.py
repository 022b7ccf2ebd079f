"""Runs a job. As a program, this is the local worker's process."""

from typing import Any, assert_never

from seatrial.values import Value
from seatrial.work.in_child import Reporter, serve_parent
from seatrial.work.jobs import AnyJob, QuantizeJob, QuantizePartJob, RewardJob, ScoreJob, StressJob, parse_job


def run_job(job: AnyJob, reporter: Reporter) -> Value:
    # Each job imports only what it needs: the stress check takes less time than torch takes to load.
    match job:
        case QuantizeJob():
            from gpu.quantize.job import prepare

            return prepare(job, reporter)
        case QuantizePartJob():
            from gpu.quantize.job import write_part

            return write_part(job, reporter)
        case StressJob():
            from gpu.stress import stress_check

            return stress_check(job, reporter)
        case ScoreJob():
            from gpu.scorers.job import score

            return score(job, reporter)
        case RewardJob():
            from gpu.scorers.rewards import score_replies

            return score_replies(job, reporter)
        case _:
            assert_never(job)


def _serve(request: dict[str, Any], reporter: Reporter) -> dict[str, Any]:
    return run_job(parse_job(request["name"], request["payload"]), reporter).model_dump(mode="json")


if __name__ == "__main__":
    serve_parent(_serve)
