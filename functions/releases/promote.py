"""Promotion: the very same bytes, deployed and checked in another environment before its alias moves."""

import time

from functions.context import Platform
from functions.pipeline.advance import wait_until_settled
from functions.releases.aliases import check_move, set_alias
from functions.submissions import submit
from seatrial.callers import OPERATOR
from seatrial.checkpoint.preflight import preflight
from seatrial.config.environment import Environment
from seatrial.config.settings import Gates, Minimums
from seatrial.errors import Conflict, InvalidInput, SeatrialError
from seatrial.registry.aliases import no_traffic_to_share
from seatrial.registry.entry import Entry
from seatrial.submission.inspection import Inspection, ModelFacts
from seatrial.submission.lifecycle import ACTIVE, Status
from seatrial.submission.records import Score, SubmissionRecord
from seatrial.values import Value


class Gate(Value):
    name: str
    passed: bool
    detail: str


class Promotion(Value):
    source_id: str
    environment: str
    alias: str
    gates: tuple[Gate, ...]
    submission_id: str | None = None
    previous: str | None = None
    canary: float | None = None
    """The percentage of requests that it takes, while `previous` takes the rest."""
    error: str | None = None
    """Why the alias stayed where it was."""


def refuse_overlap(source: Environment, target: Environment) -> None:
    shared = [
        ours.url
        for ours in (source.models, source.rewards)
        for theirs in (target.models, target.rewards)
        if ours.overlaps(theirs) and ours.endpoint_url == theirs.endpoint_url
    ]
    if shared or source.database_url == target.database_url:
        raise InvalidInput(
            f"{source.name} and {target.name} share {shared[0] if shared else 'a registry'}, so a teardown in one "
            "could delete the other's files. Give each environment its own."
        )


def promote(
    source: Platform, target: Platform, submission_id: str, alias: str, *, canary: float | None = None, reason: str = ""
) -> Promotion:
    check_move(alias, canary, reason)
    if canary not in (None, 100) and target.registry.aliases.find(alias) is None:
        raise no_traffic_to_share(alias)
    refuse_overlap(source.environment, target.environment)
    entry = source.registry.submissions.get(submission_id)
    refuse_overlap(source.environment_of(entry), target.environment)
    if entry.is_blend or not entry.deployment.prepared or entry.status not in (Status.DEPLOYED, Status.INACTIVE):
        raise Conflict(f"{entry.id} is {'a blend' if entry.is_blend else entry.status}, so it has no files to promote.")
    gates = check_gates(source.registry.listing.record(entry.id), target.settings.gates)
    promotion = Promotion(source_id=entry.id, environment=target.environment.name, alias=alias, gates=gates)
    if shut := [f"{gate.name} {gate.detail}" for gate in gates if not gate.passed]:
        return promotion.replace(
            error=f"{entry.id} does not pass the gates of {promotion.environment}: {'; '.join(shut)}."
        )
    try:
        copy = wait_until_settled(target, _copy_of(source, target, entry).id)
        promotion = promotion.replace(submission_id=copy.id)
        if copy.status is not Status.DEPLOYED:
            raise SeatrialError(
                f"{copy.id} is {copy.status} in {promotion.environment}: {copy.work.error or copy.reason}"
            )
        moved = set_alias(
            target, OPERATOR, alias, copy.id, canary, reason or f"promoted from {source.environment.name}"
        )
    except SeatrialError as error:
        return promotion.replace(error=f"{error} The alias {alias} has not moved.")
    source.registry.logs.append(entry.id, f"Promoted to {promotion.environment} as {alias}")
    if moved.canary:
        return promotion.replace(previous=moved.current, canary=moved.canary.percent)
    return promotion.replace(previous=moved.previous)


def check_gates(record: SubmissionRecord, minimums: Gates) -> tuple[Gate, ...]:
    stress = record.stress
    detail = "has not run" if stress is None else stress.failure or f"passed, on {stress.requests} requests"
    gates = [Gate(name="stress", passed=stress is not None and stress.failure is None, detail=detail)]
    for name, minimum in minimums.model_dump(include=set(Minimums.model_fields), exclude_none=True).items():
        value = getattr(record, name)
        detail = f"is {'not measured' if value is None else f'{value:.4g}'}, and needs {minimum:g}"
        gates.append(Gate(name=name, passed=value is not None and value >= minimum, detail=detail))
    return tuple(gates)


def _copy_of(source: Platform, target: Platform, entry: Entry) -> Entry:
    """A promotion that is run again takes up its own live copy."""
    attempt = 0
    while earlier := target.registry.submissions.by_idempotency_key(OPERATOR.name, f"promote {entry.uid} {attempt}"):
        if earlier.status in ACTIVE:
            return earlier
        attempt += 1
    started, submission, original = time.monotonic(), entry.submission, entry.inspection
    files = source.files_of(entry)
    stored = submission.replace(
        model_repo=files["model"].url,
        base_repo=None,
        reward_repo=files["reward"].url if original.reward else None,
        scheme="auto",
    )
    # The target's limits apply, but the files are read where the source's record has them.
    storage = target.settings.storage.replace(endpoint_url=files["model"].endpoint_url, region=files["model"].region)
    seen = preflight(stored, target.settings.replace(storage=storage), token=None)
    inspection = Inspection(
        model=_as_promoted(seen.model, original.model),
        reward=seen.reward and original.reward and _as_promoted(seen.reward, original.reward),
        gpu=seen.gpu,
        gpu_memory=seen.gpu_memory,
        chat=seen.chat,
        notes=(f"Promoted from {entry.id} in {source.environment.name}",),
    )
    seconds, key = time.monotonic() - started, f"promote {entry.uid} {attempt}"
    return submit.admit(target, OPERATOR, submission, inspection, seconds, key, scores=_finished(entry))


def _as_promoted(seen: ModelFacts, original: ModelFacts) -> ModelFacts:
    source = seen.source.replace(name=original.source.name, revision=original.source.revision, ours=True)
    return original.replace(source=source, reuse_key=None)


def _finished(entry: Entry) -> dict[str, Score]:
    return {name: score for name, score in entry.results.scores.items() if score.status == "done"}
