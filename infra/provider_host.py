"""Serves our provider on a thread of the process that runs the engine.

In a process of its own it would load Pulumi's SDK a second time, and only once the engine had started.
"""

import shlex
import threading
from pathlib import Path

from seatrial.work.in_child import python

# A plugin tells the engine its port on stdout, and runs until the engine ends it. This one passes on the port of the
# provider that already runs. If that failed to start, it runs the provider itself, so that the engine reports why.
_PLUGIN = """#!/bin/sh
until [ -e {port} ]; do sleep 0.01; done
[ -s {port} ] || exec {provider} "$@"
cat {port}
exec sleep 86400
"""


def host_provider(folder: Path) -> None:
    """Returns at once, and serves until this process ends. `folder`/bin must be on the engine's PATH."""
    port_file, plugin = folder / "provider-port", folder / "bin/pulumi-resource-seatrial"
    port_file.unlink(missing_ok=True)
    command = shlex.join(python("infra.components.provider"))
    plugin.write_text(_PLUGIN.format(port=shlex.quote(str(port_file)), provider=command))
    plugin.chmod(0o700)

    def publish(port: int) -> None:
        draft = port_file.with_suffix(".draft")
        draft.write_text(f"{port}\n")
        draft.rename(port_file)

    def run() -> None:
        try:
            from infra.components.provider import serve

            serve(publish)
        finally:
            port_file.touch()

    threading.Thread(target=run, daemon=True).start()
