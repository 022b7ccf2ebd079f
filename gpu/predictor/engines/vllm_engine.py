"""The engine for a GPU: vLLM's own server, as a child process that only we can reach."""

import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections import deque
from contextlib import suppress
from pathlib import Path

import httpx
import torch

from gpu.models.vocabulary import Vocabulary
from gpu.predictor.engines.engine import Draft
from seatrial.errors import InvalidInput, SeatrialError, Unavailable
from seatrial.serving.spec import TOKEN_VARIABLE, PredictorSpec
from seatrial.submission.fields import GenerationParams
from seatrial.work.children import python

MOST_STOP_STRINGS = 4
HOTTEST = 2.0
REPLY_SECONDS = 600
SPARE_BYTES = 2**30
"""GPU memory that vLLM leaves free for the reward model's batch."""

_ERROR = re.compile(r"\b\w*(Error|Exception): .+")


class VllmEngine:
    def __init__(self, folder: Path, vocabulary: Vocabulary, spec: PredictorSpec) -> None:
        self._vocabulary, self._name = vocabulary, spec.name
        _check_temperature(spec.generation_params)
        # Some of vLLM's routes ignore its API key, so it gets a socket file and no port.
        self._private = Path(tempfile.mkdtemp(prefix="vllm-"))
        self._socket = self._private / "socket"
        socket = str(self._socket)
        transport = httpx.HTTPTransport(uds=socket, limits=httpx.Limits(max_connections=None, keepalive_expiry=2))
        self._client = httpx.Client(transport=transport, base_url="http://localhost", timeout=REPLY_SECONDS)
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(("AWS_", TOKEN_VARIABLE))}
        self._child = subprocess.Popen(
            [*python("vllm.entrypoints.cli.main"), "serve", str(folder), "--uds", socket, *_options(spec)],
            env={"VLLM_HOST_IP": "127.0.0.1", **inherited, "VLLM_NO_USAGE_STATS": "1"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            start_new_session=True,  # a signal to our group must not end it while we drain
        )
        self._output: deque[str] = deque(maxlen=400)
        self._reader = threading.Thread(target=self._output.extend, args=[self._child.stdout], daemon=True)
        self._reader.start()

    def __str__(self) -> str:
        return "vLLM"

    def wait_until_up(self) -> None:
        while self._health() != 200:
            if self._child.poll() is not None:
                raise self._death()
            time.sleep(0.1)
        self._output.clear()  # an error that it got over while starting is not the cause of a later death

    def watch(self) -> None:
        # vLLM's server can outlive the engine behind it, and then says so on /health.
        while self._child.poll() is None and (self._health() or 200) < 500:
            time.sleep(1)
        raise self._death()

    def close(self) -> None:
        self._child.terminate()
        with suppress(subprocess.TimeoutExpired):
            self._child.wait(5)
        with suppress(ProcessLookupError, PermissionError):  # its workers can outlive it, and they hold the GPU
            os.killpg(self._child.pid, signal.SIGKILL)
        with self._child:  # closes its pipe, and waits for it
            self._reader.join(2)
        self._client.close()
        shutil.rmtree(self._private, ignore_errors=True)

    def sample(self, prompt: list[int], params: GenerationParams, seed: int) -> list[Draft]:
        _check_temperature(params)
        body = (
            params.model_dump(include={"temperature", "top_p", "top_k", "min_p"})
            | {
                "model": self._name,
                "prompt": prompt,
                "n": params.best_of,  # vLLM takes `best_of`, and ignores it
                "seed": seed,
                "max_tokens": params.max_output_tokens,
                "presence_penalty": params.presence_penalty,
                "frequency_penalty": params.frequency_penalty,
                # These only save time: each draft is cut here, at any of the stopping words.
                "stop": params.stopping_words[:MOST_STOP_STRINGS],
                "stop_token_ids": sorted(self._vocabulary.end_tokens),
                "skip_special_tokens": False,
                "logprobs": 0,
                "return_token_ids": True,
            }
        )
        try:
            response = self._client.post("/v1/completions", json=body)
        except httpx.TransportError as error:
            raise Unavailable(f"vLLM did not answer ({type(error).__name__}). Try again shortly.") from None
        if response.status_code != 200:
            kind = InvalidInput if response.status_code == 400 else SeatrialError
            raise kind(f"vLLM answered {response.status_code}: {response.text[:500]}")
        drafts = []
        for choice in response.json()["choices"]:
            drafts.append(draft := Draft(self._vocabulary, prompt, params))
            for token, chance in zip(choice["token_ids"], choice["logprobs"]["token_logprobs"], strict=True):
                if not draft.finish_reason:
                    draft.add(token, chance)
        return drafts

    def _health(self) -> int | None:
        try:
            return self._client.get("/health", timeout=5).status_code if self._socket.exists() else None
        except httpx.TransportError:
            return None

    def _death(self) -> SeatrialError:
        self._reader.join(2)
        lines, status = list(self._output), self._child.poll()
        sys.stderr.writelines(lines[-15:])
        # The first error is the cause. Those after it only say that the engine is gone.
        cause = next((found[0][:500] for line in lines if (found := _ERROR.search(line))), None)
        if cause is None:
            cause = "It was killed, most often for lack of memory." if status == -9 else "Its last lines are above."
        return SeatrialError(f"vLLM {'lost its engine' if status is None else f'ended with status {status}'}. {cause}")


def _check_temperature(params: GenerationParams) -> None:
    if params.temperature > HOTTEST:
        raise InvalidInput(f"temperature is above {HOTTEST:g}, the most that vLLM takes. Lower it.", "temperature")


def _options(spec: PredictorSpec) -> list[str]:
    params = spec.generation_params
    options = {
        "served-model-name": spec.name,
        "max-model-len": params.total_tokens,
        "max-num-seqs": spec.concurrency * params.best_of,
        "tensor-parallel-size": max(spec.gpu_count, 1),
        "load-format": "safetensors",
        "generation-config": "vllm",  # or the repo's own defaults, such as a repetition penalty, would apply
    }
    if torch.cuda.is_available():
        free, total = torch.cuda.mem_get_info(0)
        options["gpu-memory-utilization"] = f"{min(0.92, (free - SPARE_BYTES) / total):.3f}"
    return ["--disable-uvicorn-access-log", *(f"--{name}={value}" for name, value in options.items())]
