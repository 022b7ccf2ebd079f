"""The predictor as a loopback process, which outlives whatever started it.

Its mark is its work folder, which is unique to the home, the environment and the service.
"""

import hashlib
import os
import re
import socket
import subprocess
import threading
import time
from pathlib import Path

from seatrial.serving.spec import MODULE, SPEC_VARIABLE, TOKEN_VARIABLE
from seatrial.values import Value
from seatrial.work import children, processes

TYPE = "seatrial:index:LocalPredictor"
MARK = "SEATRIAL_PREDICTOR"
DRAIN_SECONDS = 10

# The first two would let a takeover kill it. The rest are secrets that a stranger's model has no use for.
_WITHHELD = re.compile(
    r"SEATRIAL_(RUN|CHILD)|SEATRIAL_.*(SECRET|KEY|TOKEN|DATABASE_URL|KUBECONFIG)"
    r"|(PULUMI|MODAL)_.*|HF_TOKEN|HUGGING_FACE_HUB_TOKEN|KUBECONFIG"
)


class Started(Value):
    pid: int
    url: str
    digest: str
    """Of what it was started with."""


class LocalPredictor:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._record, self._output = folder / "predictor.json", folder / "predictor.log"

    def find(self) -> Started | None:
        try:
            started = Started.model_validate_json(self._record.read_bytes())
        except (OSError, ValueError):
            return None
        return started if processes.has_mark(started.pid, MARK, str(self._folder)) else None

    def exists(self) -> bool:
        """True also for one whose start was never recorded."""
        return bool(self.find() or processes.marked(MARK, str(self._folder)))

    def start(self, spec: str, token: str, *, early: bool = False) -> Started:
        """Adopts the one that runs, if it was started with the same. An early one waits for its files."""
        digest = hashlib.sha256((spec + token).encode()).hexdigest()
        if (found := self.find()) and found.digest == digest and not early:
            return found
        self.stop()
        self._folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        variables = {name: value for name, value in os.environ.items() if not _WITHHELD.fullmatch(name)}
        variables |= {MARK: str(self._folder), SPEC_VARIABLE: spec, TOKEN_VARIABLE: token}
        with socket.socket() as listener, self._output.open("wb") as output:
            listener.bind(("127.0.0.1", 0))  # bound here, so that the URL is known before the model has loaded
            arguments = ["--fd", str(listener.fileno()), "--scratch", str(self._folder / "files")]
            process = subprocess.Popen(
                [*children.python(MODULE), *arguments, *(["--early"] if early else [])],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                cwd=self._folder,
                env=children.QUIET | variables,
                pass_fds=[listener.fileno()],
                start_new_session=True,  # the engine kills its plugins' process groups
            )
            started = Started(pid=process.pid, url=f"http://127.0.0.1:{listener.getsockname()[1]}", digest=digest)
        while process.poll() is None and not processes.has_mark(process.pid, MARK, str(self._folder)):
            time.sleep(0.005)  # the kernel shows a new program's environment a moment after its start
        threading.Thread(target=process.wait, daemon=True).start()
        self._record.write_text(started.model_dump_json())
        return started

    def stop(self) -> None:
        processes.end_marked(MARK, str(self._folder), DRAIN_SECONDS)
        self._record.unlink(missing_ok=True)

    def output(self) -> str:
        try:
            with self._output.open("rb") as file:
                file.seek(max(0, self._output.stat().st_size - 8192))
                return file.read().decode(errors="replace")
        except OSError:
            return ""


def running(work: Path) -> set[str]:
    """The services whose predictors run with a work folder under `work`."""
    return {folder.name for folder in map(Path, processes.marks(MARK)) if folder.parent == work}
