"""A submission's page says what is so."""

from playwright.sync_api import expect

from functions.operating.sweep import sweep
from seatrial.submission.lifecycle import Status
from seatrial.submission.records import Stage
from tests.support.browser import press
from tests.support.pool import add_prepared, add_sleepers
from tests.support.records import add_record
from tests.support.tools import until

FIRST_RUN = [Stage(name=name, seconds=1) for name in ("Preflight", "Quantize", "Template", "Deploy", "StressCheck")]


def stages(page):
    return page.locator(".timeline li").evaluate_all("all => all.map(li => [li.firstChild.data, li.className])")


def test_a_redeploy_shows_its_own_stages_and_a_teardown_cancels_one(console, open_page):
    entry, script = add_prepared(console.platform, "org/again", status=Status.INACTIVE), console.site.script
    console.registry.submissions.update(entry.id, stages=[*FIRST_RUN, Stage(name="StopService", seconds=1)])
    page = open_page("dev", f"submissions/{entry.id}")
    with script.told(entry.id, "load"):
        press(page, "Redeploy")
        until(lambda: script.events("started", entry.id))
        expect(page.locator(".timeline .running")).to_contain_text("Deploy")
        assert stages(page) == [["Template", "done"], ["Deploy", "running"], ["StressCheck", "waiting"]]
        with script.told(entry.id, "linger"):
            press(page, "Tear down", "link")
            press(page, "Tear down")
            assert page.locator("h1 .badge").inner_text() == "tearing down"
            assert "torn down" not in page.locator("main").inner_text()
            # The model stays unloaded until the worker has noticed, or Deploy could still finish.
            expect(page.locator(".timeline .cancelled")).to_contain_text("Deploy")
    expect(page.locator("h1 .badge")).to_have_text("torn down")
    assert stages(page)[1:] == [["Deploy", "cancelled"], ["DeleteService", "done"], ["DeleteModel", "done"]]


def test_a_failed_redeploy_names_the_stage_that_failed_this_time(console, open_page):
    entry = add_prepared(console.platform, "org/crashes", status=Status.INACTIVE)
    failed_before = [*FIRST_RUN[:-1], Stage(name="StressCheck", seconds=1, failed=True)]
    console.registry.submissions.update(entry.id, stages=failed_before)
    page = open_page("dev", f"submissions/{entry.id}")
    with console.site.script.told(entry.id, "crash"):
        press(page, "Redeploy")
        expect(page.locator("h1 .badge")).to_have_text("inactive")
    assert page.locator("#summary .alert b").inner_text() == "Deploy failed"
    assert stages(page) == [["Template", "done"], ["Deploy", "failed"], ["StopService", "done"]]


def test_a_status_that_has_not_come_true_yet_is_not_claimed(console, open_page):
    page = open_page("dev")
    for status, shown in ((Status.INACTIVE, "stopping"), (Status.TORNDOWN, "tearing down")):
        entry = add_record(console.registry, f"org/unsettled-{status}", status=status)
        console.registry.submissions.update(entry.id, settled=False)
        for path in (f"submissions/{entry.id}", f"?q={entry.id}"):
            page.goto(f"/console/{path}")
            assert page.locator("main .badge").first.inner_text() == shown
        console.registry.submissions.update(entry.id, settled=True)


def test_a_loser_says_before_its_redeploy_that_it_would_be_retired_again(console, open_page):
    winner, loser = add_sleepers(console.platform, "org/winner", "org/loser")
    console.registry.battles.count(winner, loser, 90, 10, 0)
    innocent = add_record(console.registry, "org/innocent", status=Status.INACTIVE)
    assert ("retire", loser) in [(done.action, done.name) for done in sweep(console.platform, wait=True)]
    page = open_page("dev", f"submissions/{loser}")
    warning = page.locator("#retirement").inner_text()
    assert all(words in warning for words in ("the next sweep will retire it", "10 wins, 90 losses", "Resubmit"))
    page.goto(f"/console/submissions/{innocent.id}")
    assert page.locator("#retirement").count() == 0
