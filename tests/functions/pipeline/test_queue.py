"""`limits.workers`. Where a test needs no worker to run, it only notes who was handed to one."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from functions.context import Platform
from functions.operating.sweep import sweep
from functions.pipeline.advance import advance, start_work
from functions.submissions import status
from seatrial.callers import OPERATOR
from seatrial.registry import Registry
from seatrial.registry.work_queue import Waiting, in_turn
from seatrial.submission.lifecycle import Status
from tests.support.pool import add_prepared, scripted_site
from tests.support.records import add_record


@pytest.fixture
def platform(tmp_path, monkeypatch):
    with scripted_site(tmp_path, limits={"workers": 1}) as site, site.platform() as platform:
        platform.handed = []
        monkeypatch.setattr(platform.worker, "dispatch", lambda name, **_: platform.handed.append(name))
        yield platform


def submitted(platform, repo, developer):
    entry = add_prepared(platform, repo, developer)
    start_work(platform, entry)
    return entry.id


def test_developers_take_turns_beginning_with_whoever_has_gone_longest_without():
    line = [Waiting(name, name[0]) for name in ("a1", "a2", "a3", "b1", "c1", "b2")]
    assert in_turn(line, {"a": 20, "b": 10}) == ["c1", "b1", "a1", "b2", "a2", "a3"]


def test_work_waits_in_turn_shows_its_place_and_a_teardown_never_waits(platform):
    running, second, third = (submitted(platform, f"ann/m{number}", "ann") for number in range(3))
    latecomer = submitted(platform, "bob/m", "bob")
    assert platform.handed == [running]
    with Platform(platform.environment) as restarted:
        positions = [restarted.registry.listing.record(name).queue_position for name in (running, latecomer, third)]
        assert positions == [None, 1, 3]

    advance(platform, second)
    assert platform.registry.submissions.get(second).work.attempts == 0
    assert "number 2 in the queue" in platform.registry.logs.after(second, 0)[-1].entry

    status.request(platform, OPERATOR, "teardown", third)
    assert platform.handed == [running, third]
    advance(platform, third)
    assert platform.registry.submissions.get(third).status is Status.TORNDOWN

    advance(platform, running)
    assert platform.registry.submissions.get(running).status is Status.DEPLOYED
    assert platform.handed == [running, third, latecomer]


def test_the_sweep_resumes_only_work_that_has_a_slot_and_gives_away_a_slot_that_was_left(platform):
    first, second = (submitted(platform, f"ann/m{number}", "ann") for number in range(2))
    assert [(action.action, action.name) for action in sweep(platform)] == [("resume", first)]
    submissions = platform.registry.submissions
    submissions.change(submissions.get(first), Status.INACTIVE, "test", "its worker died just after", settled=True)
    assert [(action.action, action.name) for action in sweep(platform)] == [("resume", second)]


def test_many_processes_at_once_admit_no_more_than_the_limit(database_url):
    with closing(Registry(database_url, workers=3)) as registry, ThreadPoolExecutor(8) as threads:
        for number in range(10):
            add_record(registry, f"org/m{number}", status=Status.PENDING)
        assert sum(threads.map(lambda _: len(registry.queue.admit()), range(8))) == 3
        assert sorted(registry.queue.positions().values()) == list(range(1, 8))
