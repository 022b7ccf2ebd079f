"""The `local` target, as seen through this machine's processes."""

from collections.abc import Set
from pathlib import Path

from infra.checks import Check
from infra.local.predictor import LocalPredictor, running
from infra.redaction import last_lines
from infra.spec import ServiceSpec
from infra.target import ServiceState
from seatrial.config.environment import Environment
from seatrial.errors import SeatrialError
from seatrial.work.children import Supervisor


class LocalTarget:
    poll_seconds = 0.05
    runs_here = True
    certificate_authority: str | None = None

    def __init__(self, environment: Environment) -> None:
        self._environment = environment
        self.address = f"processes under {environment.work}"

    def complete(self, spec: ServiceSpec) -> ServiceSpec:
        return spec.replace(work_folder=self._environment.work_folder(spec.name))

    def manifest(self, spec: ServiceSpec) -> None:
        return None

    def engine_variables(self, folder: Path) -> dict[str, str]:
        return {}

    def start_early(self, spec: ServiceSpec, token: str) -> None:
        # Loading torch takes as long as downloading a small model, so the two overlap.
        self._predictor(spec.name).start(spec.predictor.as_variable(), token, early=True)

    def start_without_pulumi(self, spec: ServiceSpec, token: str) -> None:
        self._predictor(spec.name).start(spec.predictor.as_variable(), token)

    def reconcile(self, service: str, types_in_state: Set[str], supervisor: Supervisor) -> bool:
        # Our provider adopts a predictor that runs and notices one that does not, so nothing needs a refresh.
        return False

    def observe(self, spec: ServiceSpec) -> ServiceState:
        predictor = self._predictor(spec.name)
        if started := predictor.find():
            return ServiceState(waiting_for="the model to load", url=started.url)
        if lines := last_lines(predictor.output()):
            raise SeatrialError(f"The predictor of {spec.name} stopped before it was ready. Its last lines: {lines}")
        raise SeatrialError(
            f"The predictor of {spec.name} stopped without a word, most often for lack of memory. "
            "Free some, or choose a smaller model or scheme."
        )

    def running(self) -> set[str]:
        return running(self._environment.work)

    def exists(self, service: str) -> bool:
        return self._predictor(service).exists()

    def remove(self, service: str, supervisor: Supervisor) -> None:
        self._predictor(service).stop()

    def checks(self) -> list[Check]:
        return []

    def _predictor(self, service: str) -> LocalPredictor:
        return LocalPredictor(self._environment.work_folder(service))
