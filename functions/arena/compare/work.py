"""Carries a comparison through. Any number of these may start, die or run twice."""

import time
from contextlib import suppress

from functions.arena.compare.asking import collect_replies
from functions.arena.compare.deciding import decide
from functions.arena.compare.findings import findings_of
from functions.arena.compare.run import OnProgress, Run
from functions.context import Platform
from seatrial.comparing.records import Comparison
from seatrial.errors import SeatrialError, Superseded, describe

POLL_SECONDS = 0.5


def run_comparison(
    platform: Platform, comparison_id: str, *, attended: bool = False, on_progress: OnProgress | None = None
) -> None:
    """Returns at once if another worker holds it. A failure is stored, and what was done before it is kept.

    `attended` means that a person waits at a terminal. Ctrl-C then stops the comparison until they ask again.
    """
    store, recovery = platform.registry.comparisons, platform.settings.recovery
    held = store.acquire(comparison_id, recovery.lease_seconds)
    if held is None:
        return
    try:
        with Run(platform, held, on_progress) as run:
            if run.stored.attempts > recovery.max_attempts:
                raise SeatrialError(f"The worker died in each of {recovery.max_attempts} attempts.")
            collect_replies(run)
            decide(run)
            entries = [platform.registry.submissions.get(name) for name in run.plan.submission_ids]
            findings = findings_of(entries, run.rows())
        store.release(held, "done", findings)
    except Superseded:
        return
    except KeyboardInterrupt as error:
        # Modal preempts a function this way too, and then starts it again.
        with suppress(SeatrialError):
            if attended:
                store.release(held, "failed", error=describe(error))
            else:
                store.release(held, "running")
        raise
    except Exception as error:
        with suppress(Superseded):
            store.release(held, "failed", error=describe(error))


def wait_for_comparison(platform: Platform, comparison_id: str, on_progress: OnProgress | None = None) -> Comparison:
    """Does the work here where the worker is this machine, and otherwise waits for it."""
    store = platform.registry.comparisons
    while True:
        if platform.settings.worker == "local":
            run_comparison(platform, comparison_id, attended=True, on_progress=on_progress)
        elif store.get(comparison_id).is_abandoned:
            hand_to_worker(platform, comparison_id)
        comparison = store.report(store.get(comparison_id))
        if comparison.status != "running":
            return comparison
        if on_progress:
            on_progress(comparison)
        time.sleep(POLL_SECONDS)


def hand_to_worker(platform: Platform, comparison_id: str) -> None:
    """Unless one has it already. If this is lost, the sweep does it again."""
    if platform.registry.comparisons.await_worker(comparison_id, platform.settings.recovery.lease_seconds):
        platform.worker.dispatch_comparison(comparison_id)
