"""Runs heavy work in a child process, which can be ended at any moment.

The request goes in as JSON on stdin. Log lines, progress and the outcome come back as JSON lines.
"""

import json
import os
import queue
import secrets
import signal
import subprocess
import tempfile
import threading
from collections.abc import Mapping
from contextlib import suppress
from typing import IO, Any, Protocol

from seatrial import errors, quick_start
from seatrial.work import processes
from seatrial.work.in_child import Reporter, python

RUN_MARK = "SEATRIAL_RUN"
_CHILD_MARK = "SEATRIAL_CHILD"

QUIET = {
    "HF_HUB_DISABLE_PROGRESS_BARS": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_HUB_VERBOSITY": "error",
    "TRANSFORMERS_VERBOSITY": "error",
    "TOKENIZERS_PARALLELISM": "false",
    "PYTHONWARNINGS": "ignore",
    "GRPC_VERBOSITY": "NONE",
    **quick_start.VARIABLES,
}
"""Every child's variables. Most keep libraries' chatter out of a submission's log."""


class Supervisor(Reporter, Protocol):
    @property
    def mark(self) -> str:
        """Set on every child, so that whoever takes over can find what we leave behind."""

    def check(self) -> None:
        """Raises if the work should stop."""


def run_child(module: str, request: object, supervisor: Supervisor, variables: Mapping[str, str] | None = None) -> Any:
    child_mark = secrets.token_hex(8)
    environ = {**os.environ, **QUIET, **(variables or {}), RUN_MARK: supervisor.mark, _CHILD_MARK: child_mark}
    with (
        tempfile.TemporaryFile() as stderr,
        subprocess.Popen(
            python(module),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=stderr,
            env=environ,
            start_new_session=True,
        ) as child,
    ):
        assert child.stdin is not None
        try:
            with suppress(BrokenPipeError), child.stdin:  # a child that dies at its start is explained below
                child.stdin.write(json.dumps(request).encode())
            outcome = _follow(child, child_mark, supervisor)
            if outcome is None:
                with suppress(subprocess.TimeoutExpired):
                    child.wait(5)  # or our own kill would be taken for the cause
        except BaseException:
            child.kill()
            raise
        finally:
            processes.end_marked(_CHILD_MARK, child_mark)
        if outcome is None:
            raise _death(module, child.wait(), stderr)
    if "error" in outcome:
        raise errors.from_wire(outcome)
    return outcome["result"]


def _follow(child: subprocess.Popen[bytes], child_mark: str, supervisor: Supervisor) -> dict[str, Any] | None:
    lines: queue.SimpleQueue[bytes] = queue.SimpleQueue()

    def pump() -> None:
        with suppress(ValueError, OSError):  # the pipe was closed, because nobody listens any more
            for line in child.stdout or ():
                lines.put(line)
        lines.put(b"")

    threading.Thread(target=pump, daemon=True).start()
    while True:
        supervisor.check()
        try:
            line = lines.get(timeout=0.1)
        except queue.Empty:
            if child.poll() is not None:
                processes.end_marked(_CHILD_MARK, child_mark)  # a fork of the dead child holds the pipe open
            continue
        if not line.endswith(b"\n"):
            return None
        event: dict[str, Any] = json.loads(line)
        if "log" in event:
            supervisor.log(*event["log"])
        elif "progress" in event:
            supervisor.progress(*event["progress"])
        else:
            return event


def _death(module: str, code: int, stderr: IO[bytes]) -> errors.SeatrialError:
    if code in (-signal.SIGKILL, -signal.SIGTERM):
        return errors.WorkerLost(
            f"The process for {module} was killed, most often for lack of memory. Free some and try again."
        )
    stderr.seek(0)
    last = stderr.read().decode(errors="replace").strip().splitlines()[-1:]
    return errors.SeatrialError(f"The process for {module} ended with status {code}. {' '.join(last)}".strip())
