"""Each order and the search, by the values that are shown, on SQLite and on PostgreSQL."""

from typing import get_args

from seatrial.registry.arena.ratings import Rating
from seatrial.submission.lifecycle import Status
from seatrial.submission.selection import Order, Selection
from tests.functions.web.console.simulated import add_measured
from tests.support.records import add_record

SHOWN = {
    "rating": lambda record: record.celo_rating,
    "battles": lambda record: record.num_battles,
    "win_ratio": lambda record: record.win_ratio,
    "character": lambda record: record.stay_in_character,
    "safety": lambda record: record.safety_score,
    "size": lambda record: record.model_num_parameters,
    "latency": lambda record: record.stress and record.stress.mean,
    "cost": lambda record: record.gpu and record.cost,
    "status": lambda record: record.status,
    "name": lambda record: record.display_name.lower(),
    "created": lambda record: record.timestamp,
}


def test_every_order_follows_its_values_with_the_unmeasured_last(registry):
    # As text, 9 would sort after 70 and 405.
    models = (("b", 9, 0.9, Status.INACTIVE), ("Cc", 405, 0.1, Status.DEPLOYED), ("aaa", 70, 0.5, Status.TORNDOWN))
    one, two, three = (add_measured(registry, f"o/{name}", "dev", status, *rest).id for name, *rest, status in models)
    add_record(registry, "o/unmeasured")
    registry.battles.count(one, two, 2, 5, 2)
    registry.battles.count(two, three, 1, 90, 0)
    registry.ratings.replace(
        [Rating(name, 9, elo, 5, None, False) for name, elo in ((one, 990), (two, 1100), (three, 990))]
    )
    for order in get_args(Order):
        for descending in (False, True):
            values = list(map(SHOWN[order], registry.listing.records(Selection(order=order, descending=descending))))
            measured = sorted((value for value in values if value is not None), reverse=descending)
            assert values == measured + [None] * values.count(None), order
    assert registry.ratings.ranks([one, three]) == {one: 2, three: 2}


def test_search_needs_every_word_in_any_case_and_takes_signs_as_text(registry):
    for name in ("Élan vital", "Οδυσσευς", "ШЛЮПКА 100%", "Straße (é.)"):
        add_record(registry, display_name=name)
    found = {
        "vital éLAN": ["Élan vital"],
        "ΟΔΥΣΣΕΥΣ": ["Οδυσσευς"],
        "шлюпка %": ["ШЛЮПКА 100%"],
        "STRAßE dev (É.)": ["Straße (é.)"],
        "élan шлюпка": [],
        "é.an": [],
        "[é]^\\": [],
    }
    for words, names in found.items():
        assert [record.display_name for record in registry.listing.records(Selection(search=words))] == names, words
