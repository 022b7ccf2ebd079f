"""The light Modal functions. Nothing here imports torch, and nothing but the sweep runs unasked.

SEATRIAL_ENV=staging modal deploy -m functions.app
"""

from typing import Any

import modal

from functions.arena.compare.work import run_comparison
from functions.context import Platform
from functions.operating import sweep as sweeping
from functions.pipeline.advance import advance
from functions.pipeline.stress_again import run_stress
from functions.submissions import status
from infra.engine import pulumi_cli
from seatrial import errors
from seatrial.callers import OPERATOR
from seatrial.work import modal_setup
from seatrial.work.modal_setup import HOURS, MINUTES

environment = modal_setup.this_environment()

image = modal_setup.shipping(
    modal_setup.image_with("server", "cloud", also=("awscli<2",))  # the AWS CLI makes EKS's tokens
    .apt_install("curl")
    .run_commands(
        f"curl -fsSL https://get.pulumi.com | bash -s -- --version {pulumi_cli.VERSION} --install-root /usr/local",
        f"pulumi plugin install resource kubernetes {pulumi_cli.KUBERNETES_VERSION}",
    ),
    "seatrial",
    "infra",
    "gpu",
    "functions",
)
app = modal.App(
    modal_setup.app_name(environment.name, "functions"),
    image=image,
    secrets=modal_setup.secrets(),
    include_source=False,
)


@app.function(timeout=5 * MINUTES, scaledown_window=1 * MINUTES)
@modal.concurrent(max_inputs=100)
@modal.asgi_app()
def api() -> Any:
    from functions.web.server import create_app

    return create_app(Platform(environment))


@app.function(memory=1024, timeout=6 * HOURS, scaledown_window=2)
def pipeline(submission_id: str, stress_run: int = 0) -> dict[str, str] | None:
    """Advances the submission, or makes a stress run that was asked for on it."""
    if not stress_run:
        return _advance(submission_id)
    with Platform(environment) as platform:
        run_stress(platform, submission_id, stress_run)
    return None


@app.function(memory=1024, timeout=1 * HOURS, scaledown_window=2)
def teardown(submission_id: str) -> dict[str, str] | None:
    """Destroys the stack of a submission that is on its way out, or stops the service of an inactive one."""
    return _advance(submission_id)


@app.function(memory=1024, timeout=6 * HOURS, scaledown_window=2)
def compare(comparison_id: str) -> None:
    """If its time runs out, the sweep starts another, which goes on from there."""
    with Platform(environment) as platform:
        run_comparison(platform, comparison_id)


@app.function(scaledown_window=2)
def change_status(submission_id: str, action: status.Action, reason: str = "") -> str:
    """For other Modal apps, and for `modal run`."""
    with Platform(environment) as platform:
        return str(status.request(platform, OPERATOR, action, submission_id, reason).status)


@app.function(
    schedule=modal.Period(seconds=environment.settings.recovery.sweep_seconds),
    max_containers=1,
    timeout=15 * MINUTES,
    scaledown_window=2,
)
def sweep() -> None:
    with Platform(environment) as platform:
        for action in sweeping.sweep(platform):
            print(action)


def _advance(submission_id: str) -> dict[str, str] | None:
    """A failure is in the registry already, and the sweep is what retries, so it is returned and not raised."""
    try:
        with Platform(environment) as platform:
            advance(platform, submission_id)
    except errors.SeatrialError as error:
        return errors.to_wire(error)
    return None
