"""One submission as the registry holds it."""

import time
from datetime import UTC, datetime

from pydantic import Field

from seatrial.store import Location
from seatrial.submission.fields import Submission
from seatrial.submission.inspection import Inspection
from seatrial.submission.lifecycle import Status
from seatrial.submission.records import Score, Stage, StressReport
from seatrial.values import Value


class Entry(Value):
    id: str
    uid: str
    """Random, so that it is never the same in two registries."""
    service: str
    developer: str
    internal: bool
    display_name: str
    created_at: float
    submission: Submission | None
    inspection: Inspection | None
    members: tuple[str, ...]
    files: Location | None
    """The store of models that it was submitted to."""
    hub_token: str | None = Field(repr=False)
    """Sealed, and erased as soon as the files are prepared."""
    operator_token: bool
    """Whether the operator's own Hub token may fetch this model."""
    deploy: bool

    status: Status
    reason: str
    changed_at: float
    generation: int
    """Counts requests for work, so that a worker notices when what it is doing is no longer wanted."""
    settled: bool
    scoring: bool
    prepared: bool
    redeploying: bool
    attempts: int
    error: str | None
    setback: str | None
    """Why the last attempt at outstanding work failed. The next attempt, or a new request, clears it."""
    driver: str | None
    url: str | None
    host: str | None
    stages: tuple[Stage, ...]
    stress: StressReport | None
    scores: dict[str, Score]
    deployed_seconds: float

    lease_number: int
    lease_holder: str | None
    lease_expires: float
    lease_calls: tuple[str, ...]
    interrupted: bool
    """Work was cut short, so a Pulumi lock or a pending operation may remain."""

    @property
    def is_blend(self) -> bool:
        return bool(self.members)

    @property
    def model(self) -> tuple[Submission, Inspection]:
        assert self.submission is not None, "a blend has no model"
        assert self.inspection is not None
        return self.submission, self.inspection

    @property
    def has_work(self) -> bool:
        return not self.settled or self.scoring

    @property
    def hours_deployed(self) -> float:
        running = time.time() - self.changed_at if self.status is Status.DEPLOYED else 0
        return (self.deployed_seconds + running) / 3600


def timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds")
