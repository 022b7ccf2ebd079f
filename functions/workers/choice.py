"""The worker that an environment's settings name."""

from typing import assert_never

from functions.workers.local_worker import LocalWorker
from functions.workers.worker import Worker
from seatrial.config.environment import Environment


def worker_for(environment: Environment) -> Worker:
    match environment.settings.worker:
        case "local":
            return LocalWorker(environment)
        case "modal":
            from functions.workers.modal_worker import ModalWorker

            return ModalWorker(environment)
        case other:
            assert_never(other)
