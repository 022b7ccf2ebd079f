"""Runs heavy work in a child process, which can be ended at any moment.

The request goes in as JSON on stdin. Log lines, progress and the outcome come back as JSON lines.
"""

import json
import os
import queue
import secrets
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import IO, Any, NoReturn, Protocol

from seatrial import errors, quick_start
from seatrial.work import processes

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


class Reporter(Protocol):
    def log(self, entry: str, level: str = "INFO") -> None: ...

    def progress(self, done: int, total: int) -> None: ...


class Supervisor(Reporter, Protocol):
    @property
    def mark(self) -> str:
        """Set on every child, so that whoever takes over can find what we leave behind."""

    def check(self) -> None:
        """Raises if the work should stop."""


def python(module: str) -> list[str]:
    # -P: a folder of the user's that is named like one of our packages must not be imported.
    return [sys.executable, "-P", "-m", module]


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


class _Pipe:
    def __init__(self) -> None:
        self._file, self._lock = os.fdopen(os.dup(1), "w"), threading.Lock()
        os.dup2(2, 1)  # what a library prints must not be taken for an event

    def send(self, event: object) -> None:
        with self._lock:
            print(json.dumps(event), file=self._file, flush=True)

    def log(self, entry: str, level: str = "INFO") -> None:
        self.send({"log": [entry, level]})

    def progress(self, done: int, total: int) -> None:
        self.send({"progress": [done, total]})


def serve_parent(work: Callable[[Any, Reporter], object]) -> NoReturn:
    """The child's side of `run_child`."""
    quick_start.start_quickly()
    pipe = _Pipe()
    try:
        pipe.send({"result": work(json.load(sys.stdin), pipe)})
    except Exception as error:
        if os.environ.get("SEATRIAL_DEBUG"):
            import traceback

            pipe.log(traceback.format_exc(), "DEBUG")
        pipe.send(errors.to_wire(error))
    os._exit(0)  # unloading torch takes half a second, and the parent has its answer
