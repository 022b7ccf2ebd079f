"""A real instruct model under the chat profile, unquantized, behind `seatrial serve`."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import tests.conftest  # noqa: F401 (sets the dummy keys, and turns downloads and telemetry off)
from tests.support.site import Site

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


@dataclass(frozen=True)
class Gateway:
    url: str
    key: str
    model: str


@contextmanager
def gateway(repo: str) -> Iterator[Gateway]:
    with tempfile.TemporaryDirectory() as folder, Site(folder, stress={"requests": 1}) as site:
        record = site.run("submit", repo, "--profile", "chat", "--scheme", "none", "-p", "temperature=0")
        key = site.run("keys", "create", "benchmark", "--admin")["key"]
        with site.serving() as links:
            yield Gateway(f"{links['url']}/v1", key, record["submission_id"])
