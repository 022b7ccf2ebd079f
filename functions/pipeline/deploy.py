"""From a pending record to a checked service."""

import contextlib
from concurrent.futures import ThreadPoolExecutor

from functions.pipeline import teardown
from functions.pipeline.hold import Hold
from functions.pipeline.scoring import SCORERS, marked
from infra.spec import ServiceSpec
from seatrial.checkpoint.hub import ambient_token
from seatrial.config import vault
from seatrial.errors import SeatrialError, Superseded, describe
from seatrial.serving.spec import Endpoint
from seatrial.store import Location
from seatrial.submission.inspection import ModelFacts
from seatrial.submission.lifecycle import Status
from seatrial.submission.records import StressReport
from seatrial.work.jobs import Preparation, Prepared, QuantizeJob, StressJob


def deploy(hold: Hold) -> None:
    try:
        _refuse_hopeless(hold)
        hold.update(driver=hold.entry.driver or hold.platform.services.choose_driver(hold))
        if not hold.entry.prepared:
            quantize(hold)
        if not hold.entry.deploy:
            hold.become(Status.INACTIVE, "prepared without deploying")
            return
        spec = template(hold)
        endpoint = start_service(hold, spec)
        stress_check(hold, endpoint)
        _go_live(hold, endpoint)
    except Superseded:
        raise
    except (Exception, KeyboardInterrupt) as error:
        _fail(hold, describe(error))


def quantize(hold: Hold) -> None:
    entry, platform = hold.entry, hold.platform
    environment, (_, inspection) = platform.environment, entry.model
    model_files, reward_files = environment.model_files(entry.service), environment.reward_files(entry.service)
    with hold.stage("Quantize"), ThreadPoolExecutor(1) as beside:
        if entry.attempts > 1:
            teardown.clear_partial_files(hold)
        stack_ready = beside.submit(_prepare_stack, hold)
        job = QuantizeJob(
            model=_preparation(hold, inspection.model, "model_key", model_files),
            reward=inspection.reward and _preparation(hold, inspection.reward, "reward_key", reward_files),
            owner=entry.uid,
            hub_token=_hub_token(hold),
            scratch=environment.work_folder(entry.service) / "scratch" if platform.settings.worker == "local" else None,
        )
        prepared = Prepared.model_validate(platform.worker.run("quantize", job, hold))
        stack_ready.result()
        counted = inspection.replace(model=inspection.model.replace(parameters=prepared.parameters))
        hold.update(prepared=True, hub_token=None, inspection=counted)


def template(hold: Hold) -> ServiceSpec:
    with hold.stage("Template"):
        spec = hold.platform.spec(hold.entry, serving=True)
        hardware = f"{spec.gpu.count} x {spec.gpu.name}" if spec.gpu else "a CPU"
        hold.log(f"{spec.name} will run on {spec.predictor.engine}, with {hardware}")
        return spec


def start_service(hold: Hold, spec: ServiceSpec) -> Endpoint:
    with hold.stage("Deploy"):
        with hold.stack():
            hold.platform.services.up(spec, hold.entry.driver, hold)
        return hold.platform.services.wait_ready(spec, hold)


def stress_check(hold: Hold, endpoint: Endpoint) -> None:
    with hold.stage("StressCheck"):
        job = StressJob(endpoint=endpoint, settings=hold.platform.settings.stress)
        report = StressReport.model_validate(hold.platform.worker.run("stress", job, hold))
        hold.update(stress=report)
        if report.failure:
            raise SeatrialError(report.failure)


def _go_live(hold: Hold, endpoint: Endpoint) -> None:
    scores = dict(hold.entry.scores)
    due = [name for name in SCORERS if name not in scores or scores[name].status != "done"]
    if scoring := hold.platform.settings.scoring.enabled and bool(due):
        scores |= {name: marked(hold.entry, name, "pending") for name in due}
    reached = {"url": endpoint.url, "host": endpoint.host}
    hold.become(Status.DEPLOYED, "passed the stress check", settled=True, scoring=scoring, scores=scores, **reached)


def _refuse_hopeless(hold: Hold) -> None:
    if hold.entry.error:  # the last worker died while it cleaned up after this failure
        raise SeatrialError(hold.entry.error)
    if hold.entry.attempts > (cap := hold.platform.settings.recovery.max_attempts):
        raise SeatrialError(
            f"Gave up after {cap} attempts: the worker died in each. See where in the log, and resubmit."
        )


def _fail(hold: Hold, cause: str) -> None:
    """Release first, so that whoever sees the status finds nothing left. What cannot be released stays unsettled."""
    hold.log(cause, "ERROR")
    hold.update(error=cause)
    redeploying, released = hold.entry.redeploying, False
    with contextlib.suppress(SeatrialError):
        (teardown.stop_service if redeploying else teardown.remove_everything)(hold)
        released = True
    hold.become(Status.INACTIVE if redeploying else Status.FAILED, cause, settled=released)


def _prepare_stack(hold: Hold) -> None:
    spec = hold.platform.spec(hold.entry, serving=hold.entry.deploy)
    with hold.stack():
        hold.platform.services.prepare(spec, hold.entry.driver, hold)


def _preparation(hold: Hold, facts: ModelFacts, column: str, destination: Location) -> Preparation:
    environment = hold.platform.environment
    files_of = environment.model_files if column == "model_key" else environment.reward_files
    holders = hold.platform.registry.submissions.holding(column, facts.reuse_key) if facts.reuse_key else []
    promoted = [facts.source.location] if facts.source.ours and facts.source.location else []
    return Preparation(facts=facts, destination=destination, reuse=(*promoted, *map(files_of, holders)))


def _hub_token(hold: Hold) -> str | None:
    if hold.entry.hub_token:
        return vault.unseal(hold.platform.environment.secret_key, "hub token", hold.entry.hub_token)
    return ambient_token() if hold.entry.operator_token else None
