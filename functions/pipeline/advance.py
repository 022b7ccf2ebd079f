"""Makes the world match a submission's status. Any number of these may start, die or run twice."""

import contextlib
import time

from functions.context import Platform
from functions.pipeline import outgoing_webhooks, scoring, teardown
from functions.pipeline.deploy import deploy
from functions.pipeline.hold import Hold, OnProgress
from seatrial.errors import SeatrialError, Superseded, describe
from seatrial.registry.entry import Entry
from seatrial.registry.leases import is_held
from seatrial.submission.lifecycle import Status

_WORK = {
    Status.PENDING: deploy,
    Status.DEPLOYED: scoring.score,
    Status.INACTIVE: teardown.stop,
    Status.FAILED: teardown.finish,
    Status.TEARING_DOWN: teardown.finish,
    Status.TORNDOWN: teardown.finish,
}


def advance(
    platform: Platform, submission_id: str, *, scoring: bool = True, on_progress: OnProgress | None = None
) -> None:
    """Returns at once if another worker holds the submission: that one will see the new request."""
    acquired = platform.registry.leases.acquire(submission_id, platform.settings.recovery.lease_seconds)
    if acquired:
        lease, left = acquired
        with Hold(platform, lease, left, on_progress) as hold:
            hold.take_over(left)
            while entry := hold.next_work(scoring=scoring):
                _attempt(hold, entry)
                outgoing_webhooks.deliver(platform)


def see_through(platform: Platform, submission_id: str, on_progress: OnProgress | None = None) -> Entry:
    """Wait until the submission is settled, doing the work here where that is allowed. Scorers run behind."""
    here, submissions = platform.settings.worker == "local", platform.registry.submissions
    before = submissions.get(submission_id)
    last_ended = before.lease_number - is_held(before)
    if not here:
        wake(platform, before)
    try:
        while not (entry := submissions.get(submission_id)).settled:
            if here:
                advance(platform, submission_id, scoring=False, on_progress=on_progress)
            elif entry.setback and entry.lease_number > last_ended:
                raise SeatrialError(entry.setback)
            if not submissions.get(submission_id).settled:
                time.sleep(0.1)
    except KeyboardInterrupt:
        wake(platform, submissions.get(submission_id))
        raise
    if here:
        wake(platform, entry)
    return entry


def wake(platform: Platform, entry: Entry) -> None:
    """A live holder notices new work by itself."""
    if entry.has_work and not is_held(entry):
        platform.worker.dispatch(entry.id, teardown=entry.status not in (Status.PENDING, Status.DEPLOYED))


def _attempt(hold: Hold, entry: Entry) -> None:
    try:
        _WORK[entry.status](hold)
    except Superseded:
        if hold.platform.registry.submissions.get(entry.id).generation == hold.entry.generation:
            raise  # the lease is what we lost
    except Exception as error:
        cause = describe(error)
        with contextlib.suppress(SeatrialError):
            hold.log(f"{cause} The sweep will try again.", "ERROR")
            hold.update(setback=cause)
        raise
