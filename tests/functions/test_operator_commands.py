import json

import pytest
from typer.testing import CliRunner

from functions.cli.main import app
from seatrial.errors import InvalidInput, NotFound, SeatrialError
from seatrial.submission.lifecycle import Status
from tests.support.browser import web_app
from tests.support.records import add_record
from tests.support.site import Site


@pytest.fixture
def platform(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with Site(tmp_path) as site, site.platform() as platform:
        yield platform


@pytest.fixture(params=["here", "against a server"])
def anywhere(request, platform, monkeypatch):
    if request.param == "here":
        yield
        return
    with web_app(platform) as url:
        monkeypatch.setenv("SEATRIAL_URL", url)
        monkeypatch.setenv("SEATRIAL_API_KEY", platform.registry.keys.create("boss", admin=True))
        yield


def run(*arguments, typed=None):
    result = CliRunner().invoke(app, [*arguments, "--json"], input=typed, catch_exceptions=False)
    return json.loads(result.stdout[result.stdout.index("{" if typed else "") :])


def test_keys_are_listed_without_their_secrets_and_revoked_one_by_one(anywhere):
    first, second = run("keys", "create", "app", "--scope", "chat", "--expires", "30d"), run("keys", "create", "app")
    assert run("keys", "revoke", "app", "--id", second["id"]) == {"name": "app", "revoked": 1}
    listed = [key for key in run("keys", "list") if key["name"] == "app"]
    assert [(key["id"], key["scope"], key["status"], bool(key["expires_at"])) for key in listed] == [
        (first["id"], "chat", "active", True),
        (second["id"], "all", "revoked", False),
    ]
    assert first["key"] not in json.dumps(listed)
    with pytest.raises(NotFound, match="no key named 'other' with the id"):
        run("keys", "revoke", "other", "--id", first["id"])


def test_list_filters_by_status(anywhere, platform):
    ids = {status: add_record(platform.registry, status=status).id for status in Status}
    listed = run("list", "--status", "failed", "--status", "Deployed,inactive")
    assert {one["submission_id"] for one in listed} == {ids[name] for name in ("deployed", "inactive", "failed")}
    with pytest.raises(InvalidInput, match="Did you mean 'deployed'"):
        run("list", "--status", "deploied")


def test_teardown_all_asks_first_and_spares_what_an_alias_needs_unless_forced(platform):
    registry = platform.registry
    old, member, idle = (add_record(registry).id for _ in range(3))
    failed = add_record(registry, status=Status.FAILED).id
    blend = add_record(registry, "blend", members=[member], submission=None, inspection=None).id
    for name in (old, blend):
        registry.aliases.move("live", name)

    def torn_down():
        return {entry.id for entry in registry.submissions.having(Status.TORNDOWN)}

    for typed, refusal in ((None, "Add --yes"), ("n\n", "Nothing was torn down")):
        with pytest.raises(SeatrialError, match=refusal):
            run("teardown", "--all", typed=typed)
    assert not torn_down()
    assert run("teardown", "--all", "--status", "failed", typed="y\n")["torn_down"] == [failed]
    assert set(run("teardown", "--all", "--yes")["spared"]) == {old, member, blend}
    assert torn_down() == {failed, idle}
    run("teardown", "--all", "--yes", "--force")
    assert torn_down() == {failed, idle, old, member, blend}


@pytest.mark.parametrize("arguments", [(), ("some_v1", "--all"), ("some_v1", "--status", "failed")])
def test_teardown_takes_either_an_id_or_all(arguments):
    with pytest.raises(InvalidInput, match="--all"):
        run("teardown", *arguments)
