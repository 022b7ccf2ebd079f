"""The work on models that `functions` hands to a worker, and what comes back."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from seatrial.config.settings import Scoring, Stress
from seatrial.serving.spec import Endpoint
from seatrial.store import Location
from seatrial.submission.inspection import ModelFacts
from seatrial.values import Value

JobName = Literal["quantize", "stress", "score"]


class Preparation(Value):
    facts: ModelFacts
    destination: Location
    reuse: tuple[Location, ...] = ()
    """Live submissions' files with the same reuse key, to copy from if one is still whole."""


class QuantizeJob(Value):
    """Gives `Prepared`. On failure it leaves nothing at either destination."""

    model: Preparation
    reward: Preparation | None = None
    owner: str | None = None
    hub_token: str | None = Field(default=None, repr=False)
    """The only token that the job may use: None means anonymous."""
    scratch: Path | None = None


class Prepared(Value):
    parameters: int
    stored_bytes: int
    scheme: str


class StressJob(Value):
    """Gives a `StressReport`."""

    endpoint: Endpoint
    settings: Stress


class Exchange(Value):
    prompt: str
    reply: str


class ScoreJob(Value):
    """Gives a `Score` with the status `done`."""

    scorer: Literal["EvalScore", "SafetyScore"]
    endpoint: Endpoint
    settings: Scoring
    judge_key: str | None = Field(default=None, repr=False)
    live: tuple[Exchange, ...] = ()
    """A sample of the replies that real users got."""
