import random
from collections import Counter

import pytest

from functions.arena.battles import draw
from functions.arena.refit import refit, refit_if_due
from functions.arena.retirement import verdicts
from functions.operating.sweep import sweep
from functions.submissions.status import request
from seatrial.callers import OPERATOR
from seatrial.registry.arena.ratings import Standing
from seatrial.submission.lifecycle import Status
from seatrial.submission.records import Score
from tests.support.records import add_record
from tests.support.site import Site


@pytest.fixture
def judge(tmp_path):
    """Plays each named model against the anchor, and gives the verdicts by name."""

    def judge(results, then=lambda registry: None, **arena):
        arena = {"anchor": "anchor_v1", "keep_top": 0, "keep_standing": 0} | arena
        with Site(tmp_path, arena=arena) as site, site.platform() as platform:
            add_record(platform.registry, "anchor")
            for name, (wins, losses) in results.items():
                platform.registry.battles.count(add_record(platform.registry, name).id, "anchor_v1", wins, losses, 0)
            then(platform.registry)
            refit(platform)
            judge.records = {name: platform.registry.listing.record(f"{name}_v1") for name in results}
            return {verdict.entry.display_name: verdict for verdict in verdicts(platform)}

    return judge


def test_a_loser_is_retired_with_its_evidence_and_an_unlucky_start_is_not(judge):
    found = judge({"loser": (100, 200), "unlucky": (2, 8), "even": (5000, 4900)}, battle_budget=10**6)
    assert list(found) == ["loser"]
    assert found["loser"].spared is None
    assert found["loser"].evidence.startswith("100 wins, 200 losses and 0 ties, rated 880 ± 42")
    assert judge.records["unlucky"].ineligible_reason == "too few battles: 10 of 20"


def test_a_model_with_no_link_to_the_anchor_says_so(judge):
    judge({"island": (0, 0)}, lambda registry: registry.battles.count("island_v1", "other_v1", 20, 20, 0))
    assert judge.records["island"].celo_rating is None
    assert "no chain of battles" in judge.records["island"].ineligible_reason


def test_a_spent_budget_retires_only_outside_the_top(judge):
    found = judge({"ahead": (60, 50), "behind": (50, 60)}, battle_budget=100, keep_top=1)
    assert {name: verdict.spared for name, verdict in found.items()} == {
        "ahead": "its rating is among the top 1",
        "anchor": "it is the anchor of the ratings",
        "behind": None,
    }


def test_a_misspelt_anchor_gives_way_to_the_leader(judge):
    found = judge({"ahead": (60, 45), "behind": (50, 60)}, battle_budget=100, keep_top=1, anchor="ancor_v1")
    assert judge.records["ahead"].celo_rating == 1000
    assert (found["ahead"].spared, found["behind"].spared) == ("it is the anchor of the ratings", None)


@pytest.mark.parametrize("anchor", [None, "old_v1"])
def test_newcomers_are_rated_and_retired_after_every_rated_model_has_gone(tmp_path, anchor):
    arena = {"anchor": anchor, "keep_top": 1, "keep_standing": 1}
    with Site(tmp_path, arena=arena) as site, site.platform() as platform:
        registry = platform.registry
        gone = [add_record(registry, name) for name in ("old", "older")]
        registry.battles.count("old_v1", "older_v1", 30, 10, 0)
        refit_if_due(platform)
        before = registry.ratings.last_fit()
        registry.battles.count(add_record(registry, "good").id, add_record(registry, "poor").id, 90, 10, 0)
        refit_if_due(platform)
        assert registry.ratings.last_fit() == before  # A battle can still link the newcomers to the old scale.

        for entry in gone:
            registry.submissions.change(entry, Status.TEARING_DOWN, "test", "gone")
        refit_if_due(platform)
        after = registry.ratings.last_fit()
        assert (after["good_v1"][0], round(after["poor_v1"][0])) == (1000, 618)
        assert after["older_v1"] == before["older_v1"]
        assert [(verdict.entry.id, verdict.spared) for verdict in verdicts(platform)] == [("poor_v1", None)]


@pytest.mark.parametrize(
    ("aliased", "spared"), [(False, None), (True, "it is a member of blend_v1, which the alias chat serves")]
)
def test_only_an_admins_choice_spares_an_unsafe_member_of_a_blend(judge, aliased, spared):
    def blend(registry):
        unsafe = {"SafetyScore": Score(status="done", values={"safety_score": 0.4}, sample_size=30)}
        registry.submissions.update("rude_v1", scores=unsafe)
        add_record(registry, "blend", members=["rude_v1", "anchor_v1"])
        if aliased:
            registry.aliases.move("chat", "blend_v1")

    # With no anchor in the settings, its wins make the unsafe model the anchor too.
    found = judge({"rude": (30, 25)}, blend, safety_floor=0.9, anchor=None)
    assert judge.records["rude"].celo_rating == 1000
    assert found["rude"].spared == spared


def test_the_sweep_reports_a_misspelt_anchor(tmp_path):
    with Site(tmp_path, arena={"anchor": "ancor_v1"}) as site, site.platform() as platform:
        assert [(step.action, step.name) for step in sweep(platform)] == [("unknown", "ancor_v1")]


def test_a_blend_is_deactivated_once_no_member_is_left(tmp_path):
    with Site(tmp_path) as site, site.platform() as platform:
        for name, status in {"gone": Status.TORNDOWN, "idle": Status.INACTIVE, "back": Status.PENDING}.items():
            add_record(platform.registry, name, status=status)
        add_record(platform.registry, "empty", members=["gone_v1", "idle_v1"])
        add_record(platform.registry, "waiting", members=["gone_v1", "back_v1"])
        assert [step.name for step in sweep(platform, dry_run=True) if step.action == "deactivate"] == ["empty_v1"]


def test_each_protection_says_why(judge):
    def protect(registry):
        registry.aliases.move("chat", "before_v1")
        registry.aliases.move("chat", "now_v1")
        add_record(registry, "blend", members=["member_v1", "anchor_v1"])

    losers = dict.fromkeys(("before", "now", "member"), (0, 50))
    found = judge(losers | {"worst": (0, 90), "last": (10, 60)}, protect, keep_standing=6)
    assert {name: verdict.spared for name, verdict in found.items()} == {
        "before": "the alias chat last pointed to it",
        "now": "the alias chat points to it",
        "member": "it is a member of the live blend blend_v1",
        "worst": None,
        "last": "it is among the last 6 standing",
    }


def test_the_safety_floor_retires_even_the_best_but_never_the_unmeasured(judge):
    unsafe = {"SafetyScore": Score(status="done", values={"safety_score": 0.4}, sample_size=30)}
    results = {"rude": (30, 25), "unmeasured": (25, 30)}
    found = judge(
        results, lambda registry: registry.submissions.update("rude_v1", scores=unsafe), safety_floor=0.9, keep_top=3
    )
    assert [(name, verdict.spared) for name, verdict in found.items()] == [("rude", None)]
    assert "0.400 on 30 replies" in found["rude"].evidence


def test_asking_to_be_scored_again_does_not_hide_an_unsafe_score(tmp_path):
    unsafe = {"SafetyScore": Score(status="done", values={"safety_score": 0.4}, sample_size=30)}
    with Site(tmp_path, arena={"safety_floor": 0.9}) as site, site.platform() as platform:
        name = add_record(platform.registry, scores=unsafe).id
        assert (
            request(platform, OPERATOR, "evaluate", name, start=False).results.scores["SafetyScore"].status == "pending"
        )
        assert [verdict.entry.id for verdict in verdicts(platform)] == [name]
        assert request(platform, OPERATOR, "deactivate", name, start=False).results.scores == unsafe


def test_the_draw_favours_the_uncertain_and_has_a_floor():
    field = [
        Standing(name, "dev", 0, 0, 0, None, margin) for name, margin in (("new", None), ("known", 20), ("anchor", 0))
    ]
    chance = random.Random(1)
    first = Counter(draw(field, chance)[0].submission_id for _ in range(3000))
    assert [first[name] / 3000 for name in ("new", "known", "anchor")] == pytest.approx([0.736, 0.164, 0.1], abs=0.025)
