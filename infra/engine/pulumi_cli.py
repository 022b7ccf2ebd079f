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
from seatrial.work.in_child import python

VERSION = "3.277.0"
RELEASE_URL = f"https://github.com/pulumi/pulumi/releases/download/v{VERSION}"
SHA256 = {
    "pulumi-v3.277.0-linux-x64.tar.gz": "1e38f0fb69a14a326cf3acfaf975770e8de5d0771042f26292f0013d237b8393",
    "pulumi-v3.277.0-linux-arm64.tar.gz": "b9c2708bd13ffdcba79f555a0532893a9b5a44efca8e225d171b8f7b605b16ce",
}
"""An archive that is not listed here is checked against the release's own checksums file."""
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


def archive_name(system: str, machine: str) -> str:
    """`system` and `machine` are as the `platform` module gives them."""
    processor = {"x86_64": "x64", "aarch64": "arm64"}.get(machine, machine)
    return f"pulumi-v{VERSION}-{system.lower()}-{processor}.tar.gz"
