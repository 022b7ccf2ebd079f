"""A submission's stages in order: those that ran, then those still to come."""

from typing import Literal, NamedTuple

from seatrial.registry.entry import Entry
from seatrial.submission.lifecycle import Status

_PIPELINE = ("Preflight", "Quantize", "Template", "Deploy", "StressCheck")


class Step(NamedTuple):
    name: str
    state: Literal["done", "failed", "running", "waiting"]
    seconds: float | None = None


def timeline(entry: Entry) -> list[Step]:
    steps = []
    for stage in entry.results.stages:
        if stage.seconds is None:  # with nothing left to do, its worker died in it
            steps.append(Step(stage.name, "failed" if entry.work.settled else "running"))
        else:
            steps.append(Step(stage.name, "failed" if stage.failed else "done", stage.seconds))
    if entry.status is Status.PENDING:
        ran = {stage.name for stage in entry.results.stages}
        steps += [Step(name, "waiting") for name in _PIPELINE[: None if entry.work.deploy else 2] if name not in ran]
    return steps
