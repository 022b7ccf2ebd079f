"""What every route shares: readiness, the bounded queue, the limits on overrides, and the metrics."""

from __future__ import annotations

import asyncio
import math
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram
from starlette.requests import Request

from seatrial.errors import Busy, InvalidInput, NotFound, Unavailable
from seatrial.serving.spec import PredictorSpec
from seatrial.submission.fields import GenerationParams
from seatrial.submission.formatter import Conversation
from seatrial.submission.records import Reply

if TYPE_CHECKING:
    from gpu.predictor.responder import Responder

MOST_INPUTS = 16
_CEILINGS = ("best_of", "max_input_tokens", "max_output_tokens")
_BUCKETS = (0.1, 0.25, 0.5, 1, 1.5, 2, 3, 5, 10, 20, 30, 60, 120)


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        self.requests = Counter("seatrial_requests", "Requests but probes", ["status"], registry=registry)
        self.tokens = Counter("seatrial_tokens", "Tokens of prompts and replies", ["kind"], registry=registry)
        self.admitted = Gauge("seatrial_admitted_requests", "Requests running or queued", registry=registry)
        self.ready = Gauge("seatrial_ready", "1 once a real generation has passed", registry=registry)
        self.waits = Histogram("seatrial_queue_seconds", "Time in the queue", buckets=_BUCKETS, registry=registry)
        self.replies = Histogram("seatrial_reply_seconds", "Time to write a reply", buckets=_BUCKETS, registry=registry)


class Service:
    def __init__(self, spec: PredictorSpec) -> None:
        self.spec, self.metrics = spec, Metrics()
        self._responder: Responder | None = None
        self._slots = asyncio.Semaphore(spec.concurrency)
        self._workers = ThreadPoolExecutor(spec.concurrency)
        self._admitted = 0  # only the event loop touches it
        self._last_seconds = 1.0
        self.metrics.admitted.set_function(lambda: self._admitted)
        self.metrics.ready.set_function(lambda: self._responder is not None)

    def open(self, responder: Responder) -> None:
        self._responder = responder

    def ready(self) -> Responder:
        if self._responder is None:
            raise Unavailable(f"{self.spec.name} is still loading. Try again shortly.", retry_after=1)
        return self._responder

    def check_name(self, name: str) -> None:
        if name != self.spec.name:
            raise NotFound(f"There is no model {name[:100]!r} here. This predictor serves {self.spec.name}.", "model")

    async def replies(
        self, request: Request, sources: Sequence[Conversation | str], overrides: Mapping[str, object], seed: int | None
    ) -> list[Reply]:
        params, responder = self._params(overrides), self.ready()
        if not 1 <= len(sources) <= MOST_INPUTS:
            raise InvalidInput(f"The request has {len(sources)} inputs. Send 1 to {MOST_INPUTS}.")
        if self._admitted >= self.spec.concurrency + self.spec.queue:
            raise Busy(f"{self.spec.name} has a full queue. Try again shortly.", math.ceil(self._last_seconds))
        self._admitted += 1
        try:
            return [await self._reply(request, responder, source, params, seed) for source in sources]
        finally:
            self._admitted -= 1

    async def _reply(
        self,
        request: Request,
        responder: Responder,
        source: Conversation | str,
        params: GenerationParams,
        seed: int | None,
    ) -> Reply:
        arrived = time.monotonic()
        async with self._slots:
            # After an overload the queue is full of callers who gave up, and answering them would delay the recovery.
            if await request.is_disconnected():
                raise Unavailable("The caller left while the request was queued.")
            began = time.monotonic()
            loop = asyncio.get_running_loop()
            reply = await loop.run_in_executor(self._workers, responder.reply, source, params, seed)
        self._last_seconds = time.monotonic() - began
        self.metrics.waits.observe(began - arrived)
        self.metrics.replies.observe(self._last_seconds)
        self.metrics.tokens.labels("input").inc(reply.input_tokens)
        self.metrics.tokens.labels("output").inc(reply.output_tokens)
        return reply

    def _params(self, overrides: Mapping[str, object]) -> GenerationParams:
        own = self.spec.generation_params
        params = GenerationParams.parse(own.model_dump() | dict(overrides))
        for name in _CEILINGS:  # the GPU was sized for these
            if getattr(params, name) > (most := getattr(own, name)):
                raise InvalidInput(f"{name} is above this submission's {most}. Ask for that or less.", name)
        return params
