"""The stress check: the gate between a service that is up and a submission that is deployed."""

import threading
import time
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from gpu.data.cases import load_cases
from seatrial.config.settings import Stress
from seatrial.errors import Busy, NoAnswer, SeatrialError, Unavailable
from seatrial.retry import with_retries
from seatrial.serving.predictor_client import ChatRequest, chat
from seatrial.serving.spec import Endpoint
from seatrial.submission.records import StressReport
from seatrial.work.children import Reporter
from seatrial.work.jobs import StressJob

PERCENTILES = (5, 10, 20, 30, 40, 50, 60, 70, 80, 90, 95, 99)
REFUSALS = 4
"""A cold service answers 503, or its gateway does. One that takes no connection this many times in a row is dead."""


@dataclass(frozen=True)
class Outcome:
    seconds: float
    error: str | None = None


def stress_check(job: StressJob, reporter: Reporter) -> StressReport:
    conversations = [case.conversation for case in load_cases().character]
    try:
        _warm_up(
            job.endpoint, ChatRequest(conversation=conversations[-1], overrides={"max_output_tokens": 1}), reporter
        )
    except SeatrialError as error:
        report = summarize([], 0, job.settings).replace(failure=f"The warm-up request failed: {error}")
    else:
        requests = [
            ChatRequest(conversation=conversations[index % len(conversations)], seed=index)
            for index in range(job.settings.requests)
        ]
        began = time.perf_counter()
        outcomes = _measure(job, requests, reporter)
        report = summarize(outcomes, time.perf_counter() - began, job.settings)
    _log(report, reporter)
    return report


def summarize(outcomes: Sequence[Outcome], seconds: float, settings: Stress) -> StressReport:
    times = [outcome.seconds for outcome in outcomes if outcome.error is None]
    errors = Counter(outcome.error for outcome in outcomes if outcome.error is not None)
    percentiles = {str(rank): float(np.percentile(times, rank)) for rank in PERCENTILES if times}
    failure = None
    if errors:
        failure = f"{errors.total()} of {len(outcomes)} requests failed. Most often: {errors.most_common(1)[0][0]}"
    elif times and percentiles["50"] > settings.max_median_seconds:
        failure = (
            f"The median reply took {percentiles['50']:.3g} s, over the limit of {settings.max_median_seconds:g} s. "
            "Lower best_of or max_output_tokens, or submit a smaller model."
        )
    return StressReport(
        requests=len(outcomes),
        failed_requests=errors.total(),
        concurrency=settings.concurrency,
        percentiles=percentiles,
        # A percentile needs a sample in which at least one request is expected to lie beyond it.
        unsupported_percentiles=[str(rank) for rank in PERCENTILES if len(times) * min(rank, 100 - rank) < 100],
        mean=float(np.mean(times)) if times else None,
        requests_per_second=len(times) / seconds if times else 0.0,
        failure=failure,
    )


def _warm_up(endpoint: Endpoint, request: ChatRequest, reporter: Reporter) -> None:
    deadline, refusals, announced = time.monotonic() + endpoint.timeout, 0, False
    while True:
        try:
            chat(endpoint, request)
        except Unavailable as error:
            refusals = refusals + 1 if isinstance(error, NoAnswer) else 0
            if refusals >= REFUSALS or time.monotonic() >= deadline:
                raise
            if not announced:
                reporter.log(f"Waiting for the first reply: {error}")
            announced = True
            time.sleep(0.5)
        else:
            return


def _measure(job: StressJob, requests: Sequence[ChatRequest], reporter: Reporter) -> list[Outcome]:
    gone = threading.Event()

    def attempt(request: ChatRequest) -> Outcome:
        began = time.perf_counter()
        try:
            empty = not chat(job.endpoint, request).model_output.strip()
        except Busy:
            raise  # other callers' load is not the model's fault
        except SeatrialError as error:
            if isinstance(error, NoAnswer):  # each further request would only wait out its own timeout
                gone.set()
            return Outcome(time.perf_counter() - began, str(error))
        advice = "the reply was empty. Check the formatter and stopping_words against the model."
        return Outcome(time.perf_counter() - began, advice if empty else None)

    def measure(request: ChatRequest) -> Outcome | None:
        try:
            return None if gone.is_set() else with_retries(lambda: attempt(request))
        except Busy as error:
            return Outcome(0, str(error))

    outcomes = []
    with ThreadPoolExecutor(job.settings.concurrency) as pool:
        for outcome in pool.map(measure, requests):
            if outcome:
                outcomes.append(outcome)
                reporter.progress(len(outcomes), len(requests))
    return outcomes


def _log(report: StressReport, reporter: Reporter) -> None:
    reporter.log(
        f"{report.requests} requests, {report.concurrency} at a time: {report.failed_requests} failed, "
        f"{report.requests_per_second:.2f} replies a second."
    )
    if report.mean is not None:
        ranks = ", ".join(
            f"{rank}th {seconds:.3f}{'*' if rank in report.unsupported_percentiles else ''}"
            for rank, seconds in report.percentiles.items()
        )
        note = " (* too few requests to support it)" if report.unsupported_percentiles else ""
        reporter.log(f"Seconds: mean {report.mean:.3f}; percentiles {ranks}{note}.")
