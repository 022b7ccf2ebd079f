"""Opt in with SEATRIAL_TEST_VLLM_PYTHON: a Python that has vLLM, and tenacity. docs/predictor.md has the steps."""

import os
import subprocess

import pytest

from gpu.stress import stress_check
from seatrial.config.settings import Stress
from seatrial.submission.formatter import Formatter
from seatrial.work.jobs import StressJob
from tests.support.models import REAL_MODEL, REAL_REWARD
from tests.support.predictors import GREETING, predictor, quantized, spec_for
from tests.support.tools import ROOT, Recorder

PYTHON = os.environ.get("SEATRIAL_TEST_VLLM_PYTHON")
ON_A_CPU = {
    "TORCH_COMPILE_DISABLE": "1",
    "GLOO_SOCKET_IFNAME": "lo",
    "VLLM_CPU_KVCACHE_SPACE": "1",
    "VLLM_CPU_OMP_THREADS_BIND": "nobind",
}


@pytest.mark.skipif(not PYTHON, reason="set SEATRIAL_TEST_VLLM_PYTHON to a Python that has vLLM")
@pytest.mark.timeout(1500)
def test_real_vllm_serves_our_int8_files(tmp_path):
    model, reward = (
        quantized(REAL_MODEL, tmp_path / "model", "int8"),
        quantized(REAL_REWARD, tmp_path / "reward", "none"),
    )
    spec = spec_for(model, reward, engine="vllm", formatter=Formatter.parse("chatml"))
    variables = {"PYTHONPATH": f"{ROOT}{os.pathsep}{tmp_path}"}
    asked = [PYTHON, "-c", "from importlib.metadata import version; print(version('vllm-cpu'))"]
    if version := subprocess.run(asked, capture_output=True, text=True).stdout.strip():
        # vLLM's command looks itself up as `vllm`, and this build has another name.
        (record := tmp_path / f"vllm-{version}.dist-info").mkdir()
        (record / "METADATA").write_text(f"Name: vllm\nVersion: {version}+cpu\n")
        variables |= ON_A_CPU
    with predictor(spec, interpreter=PYTHON, **variables) as running:
        running.ready(seconds=1200)
        question = GREETING.replace(chat_history=()).then("user", "What is the capital of France?")
        answer = running.chat(question, temperature=0).model_output
        assert "Paris" in answer
        cut = running.chat(question, temperature=0, stopping_words=["#1", "#2", "#3", "#4", "aris"])
        assert cut.model_output == answer.partition("aris")[0]
        sampled = running.chat(min_p=0.02, presence_penalty=0.5, frequency_penalty=0.5)
        assert len({candidate.text for candidate in sampled.candidates}) == 4
        assert sampled.model_output == max(sampled.candidates, key=lambda candidate: candidate.score).text
        assert (
            stress_check(StressJob(endpoint=running.endpoint, settings=Stress(requests=4)), Recorder()).failure is None
        )
        print(answer, sampled.candidates, running.lines)
    assert running.process.returncode == 0
