import itertools
import math
import statistics

import choix
import numpy as np
import pytest

from functions.arena.ratings import ANCHOR_RATING, ELO, RETIRE_AT, evidence, fit


def tournament(chance, strengths, games):
    pairs = []
    for first, second in itertools.combinations(range(len(strengths)), 2):
        wins = int(chance.binomial(games, 1 / (1 + math.exp(strengths[second] - strengths[first]))))
        pairs.append((str(first), str(second), wins, games - wins, 0))
    return pairs


def retired_after(chance, ratio, battles):
    """The rule is asked after every loss, since a win can only lower the odds."""
    won = chance.random(battles) < ratio
    wins = np.cumsum(won)
    for battle in np.flatnonzero(~won & (wins < np.arange(1, battles + 1) / 2)).tolist():
        if evidence(int(wins[battle]), battle + 1 - int(wins[battle])) >= RETIRE_AT:
            return battle + 1
    return math.inf


def test_ratings_agree_with_choix():
    chance = np.random.default_rng(1)
    pairs = tournament(chance, chance.normal(0, 0.8, 25), 12)
    games = [
        game for a, b, wins, losses, _ in pairs for game in [(int(a), int(b))] * wins + [(int(b), int(a))] * losses
    ]
    theirs, ours = choix.ilsr_pairwise(25, games, tol=1e-12), fit(pairs, "0")
    expected = ANCHOR_RATING + ELO * (theirs - theirs[0])
    assert [ours[str(number)].rating for number in range(25)] == pytest.approx(expected, abs=0.01)


def test_the_intervals_cover_93_to_97_percent():
    chance, covered = np.random.default_rng(2), []
    for _ in range(400):
        strengths = chance.normal(0, 0.5, 10)
        fitted = fit(tournament(chance, strengths, 30), "0")
        truth = ANCHOR_RATING + ELO * (strengths - strengths[0])
        covered += [abs(fitted[str(n)].rating - truth[n]) <= fitted[str(n)].margin for n in range(1, 10)]
    print(f"covered {np.mean(covered):.1%}")
    assert 0.93 <= np.mean(covered) <= 0.97


def test_a_slightly_worse_model_is_retired_in_time():
    chance = np.random.default_rng(3)
    median = statistics.median(retired_after(chance, 0.465, 6000) for _ in range(300))
    print(f"median {median}")
    assert median <= 3000


def test_even_models_are_almost_never_retired():
    chance = np.random.default_rng(4)
    share = statistics.mean(retired_after(chance, 0.5, 10_000) < math.inf for _ in range(1000))
    print(f"retired {share:.1%}")
    assert share <= 0.01


@pytest.mark.parametrize("anchor", ["champion", "other"])
def test_an_unbeaten_model_has_a_finite_rating(anchor):
    fitted = fit([("champion", "other", 5000, 0, 0), ("other", "third", 5, 5, 0)], anchor)
    assert 1000 < fitted["champion"].rating - fitted["other"].rating < 2000
    assert fitted[anchor] == (ANCHOR_RATING, 0)


def test_a_tie_is_half_a_win_and_an_island_is_not_rated():
    fitted = fit([("a", "b", 2, 0, 2), ("x", "y", 3, 3, 0)], "b")
    assert set(fitted) == {"a", "b"}
    assert fitted["a"].rating == pytest.approx(ANCHOR_RATING + 400 * math.log10(3))
