"""Brings a submission's service up and takes it away. This is all that the rest of Seatrial asks of `infra`."""

import os
import time
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from infra.components import stored_files
from infra.engine import by_hand, operation, pulumi_cli
from infra.engine.operation import Failure, Step
from infra.engine.state import Checkpoint, State
from infra.kserve import inference_service
from infra.local.predictor import LocalPredictor
from infra.spec import ServiceSpec
from infra.target import LocalTarget, Sighting, Target
from seatrial.config import vault
from seatrial.config.environment import Environment
from seatrial.errors import Conflict, InvalidInput, SeatrialError, Unavailable
from seatrial.serving import predictor_client
from seatrial.serving.spec import Endpoint
from seatrial.work.children import Reporter, Supervisor

Driver = Literal["pulumi", "direct"]


class Services:
    def __init__(self, environment: Environment) -> None:
        self._environment = environment
        self._local = environment.settings.target == "local"
        self._state = State(environment)

    @cached_property
    def _target(self) -> Target:
        if self._local:
            return LocalTarget(self._environment)
        from infra.kserve.target import ClusterTarget

        return ClusterTarget(self._environment)

    def choose_driver(self, reporter: Reporter) -> Driver:
        forced = os.environ.get("SEATRIAL_DRIVER") or None
        if forced not in (None, "pulumi", "direct"):
            raise InvalidInput(f"SEATRIAL_DRIVER is {forced!r}. Set it to pulumi or direct, or unset it.")
        if forced == "direct":
            if not self._local:
                raise InvalidInput("The direct driver serves the local target only. Unset SEATRIAL_DRIVER.")
            reporter.log("Using the direct driver, without Pulumi, as SEATRIAL_DRIVER asks")
            return "direct"
        try:
            if pulumi_cli.find_pulumi() is None:
                pulumi_cli.download_pulumi()
        except Unavailable as error:
            if forced or not self._local:
                raise SeatrialError(f"Pulumi is not installed, and {error}. {pulumi_cli.ADVICE}") from None
            reporter.log(f"Using the direct driver: Pulumi is not installed, and {error}")
            return "direct"
        return "pulumi"

    def prepare(self, spec: ServiceSpec, driver: str | None, supervisor: Supervisor) -> None:
        """A head start for `up` while the files stream. `up` adopts what is made here, and reports what failed."""
        if spec.serving and spec.work_folder:  # loading torch takes as long as a small model's download
            LocalPredictor(spec.work_folder).start(spec.predictor.as_variable(), self._token(spec.name), early=True)
        if driver == "pulumi" and self._state.checkpoint(spec.name) is None:
            operation.run(self._environment, spec.name, ["create"], supervisor)

    def up(self, spec: ServiceSpec, driver: str | None, supervisor: Supervisor) -> None:
        if spec.serving or not self.exists(spec.name):  # lost files must not keep a service from being stopped
            for location in spec.files.values():
                stored_files.adopt(location)
        if driver == "pulumi":
            self._up_by_pulumi(spec, supervisor)
        elif spec.work_folder is None:
            raise InvalidInput("The direct driver serves the local target only. Unset SEATRIAL_DRIVER.")
        elif spec.serving:
            LocalPredictor(spec.work_folder).start(spec.predictor.as_variable(), self._token(spec.name))
        if not spec.serving:
            self._target.remove(spec.name, supervisor)

    def _up_by_pulumi(self, spec: ServiceSpec, supervisor: Supervisor) -> None:
        checkpoint = self._state.checkpoint(spec.name)
        refresh = spec.serving and self._target.reconcile(spec.name, checkpoint or Checkpoint(), supervisor)
        steps: list[Step] = ["create", "up"] if checkpoint is None else [*_settling(checkpoint), "up"]
        if failure := operation.run(self._environment, spec.name, steps, supervisor, spec, refresh=refresh):
            raise _error("up", spec.name, failure)

    def wait_ready(self, spec: ServiceSpec, supervisor: Supervisor) -> Endpoint:
        deadline, waiting_for = time.monotonic() + spec.ready_seconds, None
        while True:
            supervisor.check()
            try:
                sighting = self._target.observe(spec)
            except Unavailable:
                sighting = Sighting(waiting_for="the cluster to answer")
            if sighting.url:
                endpoint = self.endpoint(spec.name, sighting.url, sighting.host)
                if predictor_client.is_ready(endpoint):
                    return endpoint
            if sighting.waiting_for != waiting_for:
                waiting_for = sighting.waiting_for
                supervisor.log(f"Waiting for {waiting_for}")
            if time.monotonic() > deadline:
                raise SeatrialError(
                    f"{spec.name} was not ready after {spec.ready_seconds:.0f} s, still waiting for {waiting_for}. "
                    "Mend that, or raise serving.ready_seconds."
                )
            time.sleep(self._target.poll_seconds)

    def endpoint(self, service: str, url: str, host: str | None) -> Endpoint:
        settings = self._environment.settings
        ca = None if self._local else settings.cluster.gateway_ca
        timeout = settings.serving.reply_seconds
        return Endpoint(name=service, url=url, token=self._token(service), host=host, ca=ca, timeout=timeout)

    def unlock(self, service: str, supervisor: Supervisor) -> None:
        """Only for a caller who knows that the previous holder's processes are dead."""
        if self._state.unlock(service):
            supervisor.log("Removed the Pulumi lock of an interrupted run")
        checkpoint = self._state.checkpoint(service)
        if checkpoint and checkpoint.pending and pulumi_cli.find_pulumi():
            # A failure is not final here: `up` and `destroy` try again, and `destroy` can do without.
            failure = operation.run(self._environment, service, ["settle"], supervisor)
            if failure is None:
                supervisor.log("Cleared the pending Pulumi operations of an interrupted run")

    def destroy(self, service: str, supervisor: Supervisor) -> None:
        """Goes by what it finds, whichever driver made it."""
        checkpoint, existed = self._state.checkpoint(service), self.exists(service)
        if checkpoint and checkpoint.types:
            self._destroy_by_pulumi(service, checkpoint, supervisor)
        self._target.remove(service, supervisor)
        supervisor.log(f"Removed the service {service}" if existed else f"There was no service {service}")
        self._state.remove(service)
        if checkpoint:
            supervisor.log(f"Removed the stack {self._environment.stack_name(service)}")
        with suppress(OSError):
            self._environment.work_folder(service).rmdir()

    def _destroy_by_pulumi(self, service: str, checkpoint: Checkpoint, supervisor: Supervisor) -> None:
        if pulumi_cli.find_pulumi() is None:
            supervisor.log("There is no Pulumi here, so the stack's resources are removed by name", "WARNING")
            return
        supervisor.log(f"Running pulumi destroy on {self._environment.stack_name(service)}")
        failure = operation.run(self._environment, service, [*_settling(checkpoint), "destroy"], supervisor)
        if failure and (failure.locked or failure.passing):
            raise _error("destroy", service, failure)
        if failure:
            # Every name in the stack follows from the service's, so a damaged state cannot keep a GPU busy.
            supervisor.log(
                f"pulumi destroy failed ({failure.message}), so its resources are removed by name", "WARNING"
            )

    def remove(self, service: str, supervisor: Supervisor) -> None:
        """By name, without the state. A later `up` or `destroy` copes with the gap."""
        self._target.remove(service, supervisor)

    def exists(self, service: str) -> bool:
        return self._target.exists(service)

    def running(self) -> set[str]:
        return self._target.running()

    def stacks(self) -> set[str]:
        return self._state.services()

    def manifest(self, spec: ServiceSpec) -> dict[str, Any] | None:
        return None if spec.target == "local" else inference_service.manifest(spec)

    def write_stack_file(self, spec: ServiceSpec, root: Path) -> tuple[Path, dict[str, str]]:
        variables = by_hand.shell_variables(self._environment)
        return by_hand.write_stack_file(self._environment, spec, root), variables

    def _token(self, service: str) -> str:
        return vault.predictor_token(self._environment.secret_key, service)


def _settling(checkpoint: Checkpoint) -> list[Step]:
    return ["settle"] if checkpoint.pending else []


def _error(verb: str, service: str, failure: Failure) -> SeatrialError:
    said = f"pulumi {verb} failed for {service}: {failure.message}."
    if failure.locked:
        return Conflict(f"{said} Wait for it to end; if it is dead, `pulumi cancel` removes the lock.")
    kind = Unavailable if failure.passing else SeatrialError
    return kind(f"{said} `seatrial doctor` checks the engine, the state and the cluster.")
