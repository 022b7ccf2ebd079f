"""`seatrial doctor`: tries each thing that an environment relies on, and says how to mend what fails."""

import secrets
from functools import partial

from functions.operating.secret_checks import secret_checks
from infra.checks import Check, run_check
from infra.engine import pulumi_cli
from infra.services import target_of
from seatrial.config.conflicts import conflicts
from seatrial.config.environment import Environment
from seatrial.errors import Corrupt, SeatrialError
from seatrial.store import Location


def examine(environment: Environment) -> list[Check]:
    install = f"{pulumi_cli.ADVICE} Version {pulumi_cli.VERSION} is the tested one."
    access = "check the URL and the AWS_* variables, or a folder's permissions."
    make_bucket = f"Run `pulumi up -s {environment.name}` to make the bucket; {access}"
    return [
        run_check("settings", partial(_settings, environment), f"Edit stacks/Pulumi.{environment.name}.yaml."),
        run_check("engine", partial(_engine, environment), install),
        *secret_checks(environment),
        run_check("state", partial(_state, environment), f"Create the bucket of state.backend_url; {access}"),
        run_check("database", partial(_database, environment), "Check SEATRIAL_DATABASE_URL, and that it is up."),
        run_check("models", partial(_store, environment, environment.models), make_bucket),
        run_check("rewards", partial(_store, environment, environment.rewards), make_bucket),
        *target_of(environment).checks(),
    ]


def _settings(environment: Environment) -> str:
    if found := list(conflicts(environment.settings)):
        raise SeatrialError(" ".join(found))
    return "none contradicts another"


def _engine(environment: Environment) -> str:
    if pulumi := pulumi_cli.find_pulumi():
        return f"Pulumi {pulumi_cli.checked_version(pulumi)} at {pulumi}"
    if not target_of(environment).runs_here:
        raise SeatrialError("Pulumi is neither on PATH nor in the cache.")
    if pulumi_cli.may_download():
        return "No Pulumi yet. The first submission downloads it, or else uses the direct driver."
    return "No Pulumi, so submissions use the direct driver."


def _state(environment: Environment) -> str:
    _need_bucket(environment.state, environment.settings.worker == "modal", "functions on Modal")
    # Under a name of the kind that the functions' role may write.
    stack = environment.stack_name(f"doctor-{secrets.token_hex(4)}")
    _round_trip(environment.state / ".pulumi/backups/seatrial" / stack)
    return f"{environment.state.url} can be written"


def _database(environment: Environment) -> str:
    from seatrial.registry import Registry

    Registry(environment.database_url).close()
    return f"{environment.database_url.partition(':')[0]} opens, and its schema is current"


def _store(environment: Environment, location: Location) -> str:
    all_here = target_of(environment).runs_here and environment.settings.worker == "local"
    _need_bucket(location, not all_here, "other machines")
    _round_trip(location / f"_doctor-{secrets.token_hex(4)}")  # no service's name starts so
    return f"{location.url} can be written, read and purged"


def _need_bucket(location: Location, needed: bool, readers: str) -> None:
    if needed and not location.is_s3:
        raise SeatrialError(f"{location.url} is a folder, which {readers} cannot read. Set an s3:// URL.")


def _round_trip(location: Location) -> None:
    store, data = location.open(), secrets.token_bytes(16)
    store.write("probe", data)
    try:
        if store.read("probe") != data:
            raise Corrupt(f"{location.url} gave back other bytes than it was given.")
    finally:
        store.purge()
