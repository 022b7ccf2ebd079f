"""`seatrial doctor`: tries each thing that an environment relies on, and says how to mend what fails."""

import secrets
import subprocess
from collections.abc import Callable
from functools import partial

from infra.engine import pulumi_cli
from infra.kserve.api import ClusterApi
from infra.kserve.checks import ClusterChecks
from seatrial.config.environment import Environment
from seatrial.errors import Corrupt, SeatrialError, describe
from seatrial.store import Location
from seatrial.values import Value


class Check(Value):
    name: str
    ok: bool
    detail: str
    fix: str | None = None


def examine(environment: Environment) -> list[Check]:
    foundation = f"Run `pulumi up -s {environment.name}`"
    access = "check the URL and the AWS_* variables, or a folder's permissions."
    stores = {"models": environment.models, "rewards": environment.rewards}
    checks = [
        _check(
            "engine",
            partial(_engine, environment),
            f"{pulumi_cli.ADVICE} Version {pulumi_cli.VERSION} is the tested one.",
        ),
        _check("secret key", partial(_secret_key, environment), "Give every machine the same SEATRIAL_SECRET_KEY."),
        _check("state", partial(_state, environment), f"Create the bucket of state.backend_url; {access}"),
        _check("database", partial(_database, environment), "Check SEATRIAL_DATABASE_URL, and that the server is up."),
        *(
            _check(name, partial(_store, environment, location), f"{foundation} to make the bucket; {access}")
            for name, location in stores.items()
        ),
    ]
    if environment.settings.target != "kserve":
        return checks
    cluster = ClusterChecks(environment.settings, ClusterApi(environment.settings.cluster))
    checks.append(_check("cluster", cluster.version, "Check the kubeconfig and cluster.context."))
    if not checks[-1].ok:
        return checks
    checks += [
        _check("crd", cluster.definition, "Install KServe 0.20 or newer."),
        _check("permissions", cluster.permissions, f"{foundation}, and use a login in its `functions_group` output."),
        _check(
            "gpu nodes", cluster.gpu_nodes, "Add GPU nodes with NVIDIA's device plugin, or mend each node_selector."
        ),
    ]
    if environment.settings.cluster.mode == "Knative":
        fix = "Set each to `enabled` in the ConfigMap config-features of the namespace knative-serving."
        checks.append(_check("knative", cluster.knative_features, fix))
    return checks


def _check(name: str, attempt: Callable[[], str], fix: str) -> Check:
    try:
        return Check(name=name, ok=True, detail=attempt())
    except (SeatrialError, OSError, ImportError, subprocess.SubprocessError) as error:
        return Check(name=name, ok=False, detail=describe(error), fix=fix)


def _engine(environment: Environment) -> str:
    if pulumi := pulumi_cli.find_pulumi():
        return f"Pulumi {pulumi_cli.checked_version(pulumi)} at {pulumi}"
    if environment.settings.target != "local":
        raise SeatrialError("Pulumi is neither on PATH nor in the cache.")
    if pulumi_cli.may_download():
        return "No Pulumi yet. The first submission downloads it, or else uses the direct driver."
    return "No Pulumi, so submissions use the direct driver."


def _secret_key(environment: Environment) -> str:
    if len(environment.secret_key) < 16:
        raise SeatrialError("The key is under 16 characters, and every token follows from it. Choose a longer one.")
    return "from the environment" if "SECRET_KEY" in environment.overrides else "kept under SEATRIAL_HOME"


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
    settings = environment.settings
    _need_bucket(location, settings.target == "kserve" or settings.worker == "modal", "other machines")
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
