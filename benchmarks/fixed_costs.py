"""What every submission pays, however small its model: core-seconds to deploy, and the time of a teardown.

The peer is the first release, on the same tiny model, through Pulumi, with the default stress check.
"""

import argparse
import ctypes
import os
import tempfile
import time
from statistics import median

import psutil

import tests.conftest  # noqa: F401 (sets the dummy keys, and turns downloads and telemetry off)
from benchmarks.processes import machine
from tests.support.models import tiny
from tests.support.release import as_release
from tests.support.site import Site

PR_SET_CHILD_SUBREAPER = 36


def busy_seconds() -> float:
    """The CPU time of all that we have started: what has ended, and what still runs."""
    me = psutil.Process()
    trees = [process.cpu_times() for process in me.children(recursive=True)]
    living = sum(times.user + times.system + times.children_user + times.children_system for times in trees)
    return living + me.cpu_times().children_user + me.cpu_times().children_system


def measure(variables: dict[str, str]) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as folder, Site(folder, driver="pulumi", variables=variables, stress={}) as site:
        site.run("list")
        before = busy_seconds()
        name = site.run("submit", tiny())["submission_id"]
        core_seconds = busy_seconds() - before
        started = time.perf_counter()
        site.run("teardown", name)
        return core_seconds, time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    runs = parser.parse_args().runs
    del os.environ["OMP_WAIT_POLICY"]  # This is the tests' setting, and not a user's.
    # A process that outlives its parent, as a predictor does, then becomes our child and is still counted.
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1)
    sides = {"e709b40": as_release(), "now": {}}
    for variables in sides.values():  # The first run of each writes its bytecode.
        measure(variables)
    results = [[measure(variables) for variables in sides.values()] for _ in range(runs)]
    print(f"{machine()}, medians of {runs} runs in turn.")
    for column, name in enumerate(("Submit, core-seconds", "Teardown, seconds")):
        then, now = (median(run[side][column] for run in results) for side in (0, 1))
        print(f"{name}: e709b40 {then:.2f}, now {now:.2f}, ratio {now / then:.2f}")


if __name__ == "__main__":
    main()
