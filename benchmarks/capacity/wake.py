"""From a sleeping model to its first reply, beside the first release's way: `redeploy` from stored files, then `chat`.

Both sides are whole commands on Pulumi, timed in turn, with the default generation parameters and stress check.
"""

import argparse
import tempfile
import time
from pathlib import Path
from statistics import median

import tests.conftest  # noqa: F401 (sets the dummy keys, and turns downloads and telemetry off)
from benchmarks.processes import machine
from tests.support.models import REAL_MODEL
from tests.support.release import as_release
from tests.support.site import SHORT, Site

QUESTION = "What should I pack for a week at sea?"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repo", nargs="?", default=REAL_MODEL)
    parser.add_argument("--runs", type=int, default=2)
    parser.add_argument("--short", action="store_true", help="best of 2 and 8 tokens, which shortens the stress check")
    arguments = parser.parse_args()
    submit = ("submit", arguments.repo, *(SHORT if arguments.short else ()))
    print(machine(), flush=True)
    with (
        tempfile.TemporaryDirectory() as folder,
        Site(Path(folder) / "release", driver="pulumi", variables=as_release(), stress={}) as release,
        Site(Path(folder) / "today", driver="pulumi") as today,
    ):
        old = release.run(*submit, "--no-deploy")["submission_id"]
        new = today.run(*submit)["submission_id"]
        ratios = []
        for _ in range(arguments.runs):
            assert today.run("sleep", new)["asleep"]
            started = time.perf_counter()
            stages = {stage["name"]: stage["seconds"] for stage in release.run("redeploy", old)["stages"]}
            assert release.run("chat", old, QUESTION)["model_output"]
            redeploy = time.perf_counter() - started
            release.run("deactivate", old)

            started = time.perf_counter()
            assert today.run("chat", new, QUESTION)["model_output"]
            wake = time.perf_counter() - started
            ratios.append(redeploy / wake)
            parts = f"Deploy {stages['Deploy']:.1f} s, StressCheck {stages['StressCheck']:.1f} s"
            print(f"redeploy {redeploy:.1f} s ({parts}), wake {wake:.1f} s: {ratios[-1]:.2f}x", flush=True)
    print(f"A wake is {median(ratios):.2f} times as fast, in the median")


if __name__ == "__main__":
    main()
