import pytest
import sqlalchemy as sa

from functions.operating import sweep as sweeping
from seatrial.errors import Corrupt
from seatrial.submission.lifecycle import Status
from seatrial.submission.selection import Selection
from tests.support.records import add_record
from tests.support.site import Site


@pytest.fixture
def platform(tmp_path):
    with Site(tmp_path, retention={"inactive_hours": 0}) as site, site.platform() as platform:
        platform.worker.dispatch = lambda *_, **__: None
        yield platform


def swept(platform):
    return {(action.action, action.name): action.error for action in sweeping.sweep(platform)}


@pytest.mark.parametrize(("column", "damage"), [("inspection", '{"model": 1}'), ("stages", "not json")])
def test_a_record_that_cannot_be_read_is_reported_and_stops_nothing(platform, column, damage):
    damaged, sound = (add_record(platform.registry, status=Status.INACTIVE).id for _ in range(2))
    statement = sa.text(f"UPDATE submissions SET {column} = :damage WHERE id = :id")
    platform.registry.database.run(statement.bindparams(damage=damage, id=damaged))

    actions = swept(platform)
    assert actions.keys() == {("skip", damaged), ("teardown", sound)}
    assert column in actions["skip", damaged]
    errors = {record.submission_id: record.error for record in platform.registry.listing.records(Selection())}
    assert errors == {damaged: actions["skip", damaged], sound: None}
    with pytest.raises(Corrupt, match=damaged):
        platform.registry.submissions.get(damaged)


def test_a_chore_that_fails_is_reported_and_stops_nothing(platform, monkeypatch):
    def refit(platform):
        raise MemoryError

    monkeypatch.setattr(sweeping, "refit_if_due", refit)
    name = add_record(platform.registry, status=Status.INACTIVE).id
    assert swept(platform) == {("skip", "ratings"): "MemoryError", ("teardown", name): None}
