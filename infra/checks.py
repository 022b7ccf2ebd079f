"""One of the checks that `seatrial doctor` reports."""

import subprocess
from collections.abc import Callable

from seatrial.errors import SeatrialError, describe
from seatrial.values import Value


class Check(Value):
    name: str
    ok: bool
    detail: str
    fix: str | None = None
    warning: bool = False
    """It works, and `fix` is advised all the same."""


def run_check(name: str, attempt: Callable[[], str], fix: str) -> Check:
    """`attempt` returns what it saw, or raises with what is wrong."""
    try:
        return Check(name=name, ok=True, detail=attempt())
    except (SeatrialError, OSError, ImportError, subprocess.SubprocessError) as error:
        return Check(name=name, ok=False, detail=describe(error), fix=fix)
