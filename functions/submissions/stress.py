"""A stress check on request. It renews the report that promotion looks at, and leaves the status alone."""

import secrets

from functions.context import Platform
from functions.submissions.status import require_model
from functions.submissions.submit import spend_submit
from seatrial.callers import Caller
from seatrial.submission.records import StressReport
from seatrial.work.jobs import StressJob


class _Logged:
    """Supervises a job that changes nothing, and so needs no lease."""

    lease = None

    def __init__(self, platform: Platform, submission_id: str) -> None:
        self._logs, self._id, self.mark = platform.registry.logs, submission_id, secrets.token_hex(16)

    def log(self, entry: str, level: str = "INFO") -> None:
        self._logs.append(self._id, entry, level)

    def progress(self, done: int, total: int) -> None: ...

    def note_call(self, call_id: str) -> None: ...

    def check(self) -> None: ...


def stress(platform: Platform, caller: Caller, submission_id: str) -> StressReport:
    entry = platform.visible(caller, submission_id)
    require_model(entry, "stress-checked")
    spend_submit(platform, caller)
    endpoint = platform.endpoint(entry)
    spec = platform.spec(entry, serving=True)
    if spec.cluster and spec.cluster.min_replicas == 0:  # The warm-up may have to wait for a start from zero.
        endpoint = endpoint.replace(timeout=spec.ready_seconds)
    job = StressJob(endpoint=endpoint, settings=platform.settings.stress, profile=entry.profile)
    report = platform.worker.run(job, _Logged(platform, entry.id))
    platform.registry.submissions.update(entry.id, stress=report)
    return report
