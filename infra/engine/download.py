"""The official download of the Pulumi CLI into our cache, as a process of its own."""

import socket
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from pulumi.automation import PulumiCommand
from semver import VersionInfo

from infra.engine.pulumi_cli import VERSION, download_root
from seatrial.config.environment import tool_cache
from seatrial.errors import describe


def _download() -> None:
    socket.setdefaulttimeout(10)
    tool_cache().mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=tool_cache()) as draft:
        root = Path(draft) / "pulumi"
        PulumiCommand.install(root=str(root), version=VersionInfo.parse(VERSION))
        with suppress(OSError):  # another process was first
            root.rename(download_root())


if __name__ == "__main__":
    try:
        _download()
    except Exception as error:
        sys.exit(describe(error))
