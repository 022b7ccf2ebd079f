"""Times an honest caller on a quiet `seatrial serve`, and then beside every hostile caller at once.

The server is started here, on loopback, with the default limits and a SQLite registry.
"""

import argparse
import multiprocessing
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx
import numpy as np
import psutil

from benchmarks.load import hostile, scripted
from benchmarks.processes import machine
from functions.context import Platform
from infra.local.predictor import MARK, Started
from seatrial.submission.lifecycle import Status
from tests.functions.web.console.simulated import add_crowd
from tests.support.records import add_record
from tests.support.site import Site

ROUNDS_A_SECOND = 8
WARM_UP_SECONDS = 5
MEMORY_READINGS = 6
WHOLE_TEARDOWNS = 3


class Honest:
    """Has a key for each kind of request, since one developer may make only 10 a second."""

    def __init__(self, site: Site, platform: Platform, url: str, stack: ExitStack) -> None:
        self._platform = platform
        self._reader, self._talker, self._remover = (
            stack.enter_context(site.client(url, name)) for name in ("reader", "talker", "remover")
        )
        self._shown = add_record(platform.registry, "org/shown", "reader", Status.TORNDOWN).id
        self._model = scripted_model(site, platform, "talker", "answer")

    def rounds(self, seconds: float) -> dict[str, list[float]]:
        timings, started = defaultdict(list), time.monotonic()
        for number in range(int(seconds * ROUNDS_A_SECOND)):
            with self._held_by_a_worker() as doomed:
                time.sleep(max(0, started + number / ROUNDS_A_SECOND - time.monotonic()))
                answers = {
                    "show": self._reader.get(f"/models/{self._shown}"),
                    "chat": self._talker.post(f"/models/{self._model}/chat", json={}),
                    "teardown": self._remover.post(f"/models/{doomed}/teardown"),
                }
            for name, answer in answers.items():
                timings[name].append(answer.raise_for_status().elapsed.total_seconds())
        return timings

    def whole_teardowns(self) -> Iterator[float]:
        """From the request until the record is `torndown`, the worker's process included."""
        registry = self._platform.registry
        for _ in range(WHOLE_TEARDOWNS):
            name, started = add_record(registry, "org/removed", "remover", Status.FAILED).id, time.monotonic()
            self._remover.post(f"/models/{name}/teardown").raise_for_status()
            while registry.submissions.get(name).status is not Status.TORNDOWN:
                time.sleep(0.02)
            yield time.monotonic() - started

    @contextmanager
    def _held_by_a_worker(self) -> Iterator[str]:
        """This process plays the worker, so that a teardown starts none: eight a second would be most of the load."""
        registry = self._platform.registry
        with registry.transaction():
            name = add_record(registry, "org/doomed", "remover", Status.PENDING).id
            registry.leases.acquire(name, 3600)
        yield name
        registry.submissions.change(registry.submissions.get(name), Status.TORNDOWN, "test", "done", settled=True)


def scripted_model(site: Site, platform: Platform, developer: str, behaviour: str) -> str:
    """A deployed record with a process that the platform takes for its predictor."""
    with platform.registry.transaction():
        entry = add_record(platform.registry, f"{developer}/model", developer)
        folder = platform.environment.work_folder(entry.service)
        folder.mkdir(parents=True)
        process, url = scripted.start(behaviour, site.variables | {MARK: str(folder)})
        (folder / "predictor.json").write_text(Started(pid=process.pid, url=url, digest="").model_dump_json())
        platform.registry.submissions.update(entry.id, url=url)
    return entry.id


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=120, help="Of each phase. A sweep runs every 60.")
    parser.add_argument("--submissions", type=int, default=2000)
    options = parser.parse_args()
    print(machine())
    with tempfile.TemporaryDirectory() as folder, Site(Path(folder)) as site, ExitStack() as stack:
        with site.platform() as platform:
            crowd = add_crowd(platform, options.submissions)
            for entry in (entry for entry in crowd if entry.status is Status.DEPLOYED):
                platform.registry.submissions.change(entry, Status.FAILED, "test", "set up", settled=True)
        hub, receiver = (scripted.start(behaviour, site.variables)[1] for behaviour in ("hang", "drip"))
        site.configure(webhook_urls=[receiver])
        site.variables |= {"HF_ENDPOINT": hub, "SEATRIAL_WEBHOOK_SECRET": "a secret for the benchmark"}
        platform = stack.enter_context(site.platform())
        url = stack.enter_context(site.serving())["url"]
        (server,) = (process for process in site.processes() if "serve" in process.cmdline())
        honest = Honest(site, platform, url, stack)
        keys = {name: platform.registry.keys.create(name) for name in ("lists", "hog", "planner", "stuffer")}
        attack = (httpx.URL(url).port, keys, scripted_model(site, platform, "hog", "hold"))
        _measure(honest, server, attack, options.seconds, site.root / "stop")


def _measure(honest: Honest, server: psutil.Process, attack: tuple[object, ...], seconds: int, stop: Path) -> None:
    honest.rounds(WARM_UP_SECONDS)
    quiet, quiet_whole = honest.rounds(seconds), max(honest.whole_teardowns())
    quiet_memory, memory, loaded = server.memory_info().rss, [], defaultdict(list)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        pool.submit(hostile.kinds, {}, "").exception()  # so that its start and its imports are over
        attacking = pool.submit(hostile.run, *attack, 2 * seconds + 60, stop)
        for _ in range(MEMORY_READINGS):
            for name, timings in honest.rounds(seconds / MEMORY_READINGS).items():
                loaded[name] += timings
            memory.append(server.memory_info().rss)
        loaded_whole = max(honest.whole_teardowns())
        stopped_early = attacking.done()
        stop.touch()
        answers = attacking.result()
        assert not stopped_early, "the hostile callers ran out of time"

    heading = "quiet p50 | loaded p50 | quiet p99 | loaded p99 | ratio | slowest under load"
    print(f"\n| honest request, {len(quiet['show'])} of each | {heading} |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for name in quiet:
        (p50, p99), (loaded_p50, loaded_p99) = (
            np.percentile(phase[name], (50, 99)) * 1000 for phase in (quiet, loaded)
        )
        figures = " | ".join(f"{figure:.1f} ms" for figure in (p50, loaded_p50, p99, loaded_p99))
        print(f"| {name} | {figures} | {loaded_p99 / p99:.2f} | {max(loaded[name]) * 1000:.0f} ms |")
    print(
        f"\nThe slowest of {WHOLE_TEARDOWNS} whole teardowns: {quiet_whole:.2f} s quiet, {loaded_whole:.2f} s loaded."
    )
    readings = ", ".join(f"{size / 2**20:.0f}" for size in memory)
    print(f"The server's MiB: {quiet_memory / 2**20:.0f} quiet, and every {seconds / MEMORY_READINGS:g} s {readings}.")
    print("\n| hostile caller | answers |\n|---|---|")
    for name, counts in answers.items():
        print(f"| {name} | {', '.join(f'{count} x {status}' for status, count in sorted(counts.items()))} |")


if __name__ == "__main__":
    main()
