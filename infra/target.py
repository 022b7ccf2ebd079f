"""Where services run, as seen without an engine: by name, and from what is there now."""

from typing import Protocol

from infra.engine.state import Checkpoint
from infra.local import predictor as local_predictor
from infra.local.predictor import LocalPredictor
from infra.redaction import last_lines
from infra.spec import ServiceSpec
from seatrial.config.environment import Environment
from seatrial.errors import SeatrialError
from seatrial.values import Value
from seatrial.work.children import Supervisor


class Sighting(Value):
    waiting_for: str
    url: str | None = None
    """Set once the service is worth a request."""
    host: str | None = None


class Target(Protocol):
    poll_seconds: float

    def running(self) -> set[str]: ...

    def exists(self, service: str) -> bool: ...

    def remove(self, service: str, supervisor: Supervisor) -> None:
        """Returns once it is gone."""

    def reconcile(self, service: str, checkpoint: Checkpoint, supervisor: Supervisor) -> bool:
        """Clears the way for `up`, and says whether the engine must refresh its state first."""

    def observe(self, spec: ServiceSpec) -> Sighting:
        """Raises on what cannot heal."""


class LocalTarget:
    poll_seconds = 0.05

    def __init__(self, environment: Environment) -> None:
        self._environment = environment

    def running(self) -> set[str]:
        return local_predictor.running(self._environment.work_folder("any").parent)

    def exists(self, service: str) -> bool:
        return self._predictor(service).exists()

    def remove(self, service: str, supervisor: Supervisor) -> None:
        self._predictor(service).stop()

    def reconcile(self, service: str, checkpoint: Checkpoint, supervisor: Supervisor) -> bool:
        return False  # our provider adopts a predictor that runs, and notices one that does not

    def observe(self, spec: ServiceSpec) -> Sighting:
        predictor = self._predictor(spec.name)
        if started := predictor.find():
            return Sighting(waiting_for="the model to load", url=started.url)
        if lines := last_lines(predictor.output()):
            raise SeatrialError(f"The predictor of {spec.name} stopped before it was ready. Its last lines: {lines}")
        raise SeatrialError(
            f"The predictor of {spec.name} stopped without a word, most often for lack of memory. "
            "Free some, or choose a smaller model or scheme."
        )

    def _predictor(self, service: str) -> LocalPredictor:
        return LocalPredictor(self._environment.work_folder(service))
