"""Bradley-Terry ratings on the Elo scale, and the rule that retires a loser. docs/ratings.md has the method."""

import math
from collections.abc import Sequence
from operator import itemgetter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

ANCHOR_RATING = 1000.0
ELO = 400 / math.log(10)
RETIRE_AT = 100.0
_MARGINS = (0.005, 0.01, 0.02, 0.04, 0.08, 0.16)

Matrix = NDArray[np.float64]


class Fitted(NamedTuple):
    rating: float
    margin: float
    """Half of the 95% interval of the difference from the anchor."""


def fit(pairs: Sequence[tuple[str, str, int, int, int]], anchor: str) -> dict[str, Fitted]:
    """Rate everyone whom battles link to the anchor. A pair is two names and the first's wins, losses and ties."""
    firsts, seconds, *counts = (list(map(itemgetter(column), pairs)) for column in range(5))
    names = [anchor, *sorted({*firsts, *seconds} - {anchor})]
    index = {name: number for number, name in enumerate(names)}
    first, second = (np.fromiter(map(index.__getitem__, side), np.int64) for side in (firsts, seconds))
    won, lost, tied = np.array(counts, np.float64)
    wins = np.zeros((len(names), len(names)))
    np.add.at(wins, (first, second), won + tied / 2)
    np.add.at(wins, (second, first), lost + tied / 2)

    linked = np.flatnonzero(_reached(wins + wins.T))
    wins = wins[np.ix_(linked, linked)]
    # An unbeaten or winless group has no finite best fit. One tie with the anchor gives it one, and moves nobody else.
    unbounded = ~(_reached(wins) & _reached(wins.T))
    wins[0, unbounded] += 0.5
    wins[unbounded, 0] += 0.5

    strength, variance = _newton(wins)
    return {
        names[number]: Fitted(ANCHOR_RATING + ELO * float(value), 1.959964 * ELO * math.sqrt(spread))
        for number, value, spread in zip(linked, strength, variance, strict=True)
    }


def evidence(wins: int, losses: int) -> float:
    """The odds that a model loses more often than it wins. They may be looked at after every battle."""
    logs = (wins * math.log1p(-2 * margin) + losses * math.log1p(2 * margin) for margin in _MARGINS)
    return sum(math.exp(min(value, 600)) for value in logs) / len(_MARGINS)


def _reached(edges: Matrix) -> NDArray[np.bool_]:
    reached: NDArray[np.bool_] = np.arange(len(edges)) == 0
    frontier = reached
    while frontier.any():
        frontier = (edges[frontier] > 0).any(axis=0) & ~reached
        reached = reached | frontier
    return reached


def _newton(wins: Matrix) -> tuple[Matrix, Matrix]:
    """Strengths and their variances, with the first held at zero."""
    size = len(wins)
    winner, loser = np.nonzero(wins)
    count, strength = wins[winner, loser], np.zeros(size)

    def loss(at: Matrix) -> float:
        return float(count @ np.logaddexp(0, at[loser] - at[winner]))

    for _ in range(200):
        upset = (1 - np.tanh((strength[winner] - strength[loser]) / 2)) / 2
        gradient = np.bincount(winner, count * upset, size) - np.bincount(loser, count * upset, size)
        hessian = np.zeros((size, size))
        hessian[winner, loser] = -count * np.maximum(upset * (1 - upset), 1e-12)
        hessian = hessian + hessian.T
        np.fill_diagonal(hessian, -hessian.sum(axis=1))
        step = np.append(0.0, np.linalg.solve(hessian[1:, 1:], gradient[1:]))
        while np.abs(step).max() > 1e-3 and loss(strength + step) > loss(strength):
            step /= 2
        strength += step
        if np.abs(step).max() < 1e-5:
            break
    return strength, np.append(0.0, np.diag(np.linalg.inv(hessian[1:, 1:])))
