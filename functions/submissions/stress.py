"""Asking for a stress check, and for its outcome. A submission has one at a time, which later requests share."""

import time

from functions.context import Platform
from functions.pipeline.stress_again import run_stress
from functions.submissions.limits import spend_submit
from functions.submissions.status import require_model
from seatrial import errors
from seatrial.callers import Caller
from seatrial.submission.records import StressReport

POLL_SECONDS = 0.2


def start_stress(platform: Platform, caller: Caller, submission_id: str) -> None:
    """Hands the check to a background worker, and returns at once."""
    number = _begin(platform, caller, submission_id)
    if number is None:
        return
    try:
        platform.worker.dispatch_stress(submission_id, number)
    except Exception as error:
        platform.registry.stress_runs.finish(submission_id, number, errors.to_wire(error))
        raise


def stress_outcome(platform: Platform, caller: Caller, submission_id: str) -> StressReport | None:
    """The latest report, or None while a check is running. Raises what kept the last check from making one."""
    # The run is read first: its report is stored before it is marked as finished.
    run = platform.registry.stress_runs.latest(submission_id)
    entry = platform.visible(caller, submission_id)
    if run and run.is_running:
        return None
    if run and not run.finished:
        raise errors.SeatrialError(f"The worker of the stress check of {entry.id} was lost. Ask for another check.")
    if run and run.error:
        raise errors.from_wire(run.error)
    if entry.results.stress is None:
        raise errors.NotFound(f"{entry.id} has had no stress check.")
    return entry.results.stress


def stress(platform: Platform, caller: Caller, submission_id: str) -> StressReport:
    """Runs the check from this process, for a person who waits at a terminal."""
    if number := _begin(platform, caller, submission_id):
        run_stress(platform, submission_id, number)
    while (report := stress_outcome(platform, caller, submission_id)) is None:
        time.sleep(POLL_SECONDS)
    return report


def _begin(platform: Platform, caller: Caller, submission_id: str) -> int | None:
    entry = platform.visible(caller, submission_id)
    require_model(entry, "stress-checked")
    spend_submit(platform, caller)
    return platform.registry.stress_runs.begin(entry.id)
