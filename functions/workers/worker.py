"""Where work runs: in processes on this machine, or in Modal functions."""

import os
import subprocess
import threading
from collections.abc import Collection
from typing import Any, Protocol

from seatrial.config.environment import Environment
from seatrial.registry.leases import Lease
from seatrial.values import Value
from seatrial.work import children
from seatrial.work.jobs import JobName


class JobSupervisor(children.Supervisor, Protocol):
    @property
    def lease(self) -> Lease | None: ...

    def note_call(self, call_id: str) -> None: ...


class Worker(Protocol):
    def run(self, name: JobName, job: Value, supervisor: JobSupervisor) -> Any:
        """Do work on a model, and wait for its result."""

    def dispatch(self, submission_id: str, *, teardown: bool = False) -> None:
        """Have the submission advanced in the background. If this is lost, the sweep does it."""

    def own_call(self) -> str | None:
        """The remote call that this code runs in, if any."""

    def cancel(self, call_ids: Collection[str]) -> None: ...


class LocalWorker:
    def __init__(self, environment: Environment) -> None:
        self._environment = environment

    def run(self, name: JobName, job: Value, supervisor: JobSupervisor) -> Any:
        return children.run_child("gpu.jobs", {"name": name, "payload": job.model_dump(mode="json")}, supervisor)

    def dispatch(self, submission_id: str, *, teardown: bool = False) -> None:
        process = subprocess.Popen(
            [*children.python("functions.pipeline.background"), submission_id],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env={**os.environ, **children.QUIET},
            start_new_session=True,
        )
        assert process.stdin is not None
        with process.stdin as pipe:  # it holds secrets, which a command line would show to every user
            pipe.write(self._environment.model_dump_json().encode())
        threading.Thread(target=process.wait, daemon=True).start()

    def own_call(self) -> str | None:
        return None

    def cancel(self, call_ids: Collection[str]) -> None:
        """Local work makes no remote calls: its processes are found by their mark."""


def worker_for(environment: Environment) -> Worker:
    if environment.settings.worker == "local":
        return LocalWorker(environment)
    from functions.workers.modal_worker import ModalWorker

    return ModalWorker(environment)
