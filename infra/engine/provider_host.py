"""Starts our provider beside the engine, so that the two load at the same time and not one after the other."""

import shlex
import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from seatrial.work.children import python

_COMMAND = python("infra.components.provider")

# A plugin tells the engine its port on stdout, and runs until the engine ends it. This one passes on the port of the
# provider that already runs. If that failed to start, it runs the provider itself, so that the engine reports why.
_PLUGIN = """#!/bin/sh
until [ -e {port} ]; do sleep 0.01; done
[ -s {port} ] || exec {provider} "$@"
cat {port}
exec sleep 86400
"""


@contextmanager
def running_provider(folder: Path) -> Iterator[None]:
    """`folder`/bin must be on the engine's PATH."""
    port_file, plugin = folder / "provider-port", folder / "bin/pulumi-resource-seatrial"
    port_file.unlink(missing_ok=True)
    plugin.write_text(_PLUGIN.format(port=shlex.quote(str(port_file)), provider=shlex.join(_COMMAND)))
    plugin.chmod(0o700)
    # The argument is the engine's address, which only providers of components call back.
    provider = subprocess.Popen([*_COMMAND, "unused"], stdin=subprocess.DEVNULL, stdout=subprocess.PIPE)

    def publish_port() -> None:
        assert provider.stdout is not None
        draft = port_file.with_suffix(".draft")
        draft.write_bytes(provider.stdout.readline())
        draft.rename(port_file)

    threading.Thread(target=publish_port, daemon=True).start()
    try:
        yield
    finally:
        provider.kill()  # The engine ends only the plugin, which is not this process.
        provider.wait()
