"""One of the checks that `seatrial doctor` reports."""

import subprocess
from collections.abc import Callable, Iterable

from seatrial.errors import SeatrialError, describe
from seatrial.values import Value


class Check(Value):
    name: str
    ok: bool
    detail: str
    fix: str | None = None
    warning: bool = False
    """It works, and `fix` is advised all the same."""
    skipped: bool = False
    """It could not be tried from here, and `detail` says why."""
    login: str | None = None
    """Whose rights it was tried with."""


class NotChecked(Exception):
    """Raised by an attempt that cannot tell, most often because its login may not look."""


def run_check(name: str, attempt: Callable[[], str], fix: str) -> Check:
    """`attempt` returns what it saw, or raises with what is wrong."""
    try:
        return Check(name=name, ok=True, detail=attempt())
    except NotChecked as reason:
        return Check(name=name, ok=True, skipped=True, detail=f"Not checked: {reason}")
    except (SeatrialError, OSError, ImportError, subprocess.SubprocessError) as error:
        return Check(name=name, ok=False, detail=describe(error), fix=fix)


def with_login(login: str, checks: Iterable[Check]) -> list[Check]:
    return [check.replace(login=check.login or login) for check in checks]
