"""Finds the Pulumi CLI, or has it downloaded."""

import os
import re
import shutil
import subprocess
import time
from contextlib import suppress
from pathlib import Path

from seatrial.config.environment import tool_cache
from seatrial.errors import SeatrialError, Unavailable
from seatrial.work.children import python

VERSION = "3.277.0"
KUBERNETES_VERSION = "4.25.0"
OLDEST = (3, 181)
"""The first whose `destroy` takes an inline program."""
ADVICE = "Install the Pulumi CLI and put it on PATH."

# Behind a firewall that drops packets, every submission would otherwise wait for the same timeout.
_PAUSE_AFTER_FAILURE = 3600


def cached_pulumi() -> str | None:
    return shutil.which("pulumi", path=os.pathsep.join([str(download_root() / "bin"), str(tool_cache() / "bin")]))


def find_pulumi() -> str | None:
    return shutil.which("pulumi") or cached_pulumi()


def checked_version(pulumi: str) -> str:
    variables = {**os.environ, "PULUMI_SKIP_UPDATE_CHECK": "true"}
    said = subprocess.run([pulumi, "version"], env=variables, capture_output=True, text=True, timeout=30, check=True)
    version = said.stdout.strip().removeprefix("v")
    if tuple(int(part) for part in re.findall(r"\d+", version)[:2]) < OLDEST:
        raise SeatrialError(f"{pulumi} has version {version or 'unknown'}, which is too old to destroy our stacks.")
    return version


def may_download() -> bool:
    return os.environ.get("SEATRIAL_NO_DOWNLOAD", "0") in ("", "0")


def download_pulumi() -> str:
    """Raises Unavailable with the reason, worded to follow "and"."""
    if not may_download():
        raise Unavailable("SEATRIAL_NO_DOWNLOAD forbids the download")
    failed = tool_cache() / "pulumi-download-failed"
    with suppress(OSError):
        if time.time() - failed.stat().st_mtime < _PAUSE_AFTER_FAILURE:
            raise Unavailable("its download failed within the last hour")
    try:
        result = subprocess.run(
            python("infra.engine.download"), capture_output=True, text=True, timeout=600, check=False
        )
        cause = " ".join(result.stderr.strip().splitlines()[-1:])
    except subprocess.TimeoutExpired:
        cause = "it took over ten minutes"
    if found := cached_pulumi():
        return found
    with suppress(OSError):
        failed.touch()
    raise Unavailable(f"its download failed ({cause})")


def download_root() -> Path:
    return tool_cache() / f"pulumi-{VERSION}"
