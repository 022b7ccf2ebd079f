"""The Bradley-Terry fit, on the Elo scale. docs/ratings.md has the method."""

import itertools
import math
from collections import defaultdict
from collections.abc import Collection, Iterable
from operator import itemgetter
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph
from scipy.special import expit

from functions.arena.curvature import Floats, Graph, Numbers

ANCHOR_RATING = 1000.0
ELO = 400 / math.log(10)
_BATCH = 20_000


class Fitted(NamedTuple):
    rating: float
    margin: float
    """Half of the 95% interval of the difference from the anchor."""


class Results:
    """Every pair's battles, held in arrays. A pair is two names and the first's wins, losses and ties."""

    def __init__(self, pairs: Iterable[tuple[str, str, int, int, int]]) -> None:
        numbers: dict[str, int] = defaultdict(itertools.count().__next__)
        players, points = [np.zeros((2, 0), np.intp)], [np.zeros((2, 0))]
        remaining = iter(pairs)
        while batch := list(itertools.islice(remaining, _BATCH)):
            firsts, seconds, *counts = (map(itemgetter(column), batch) for column in range(5))
            players.append(
                np.stack([np.fromiter(map(numbers.__getitem__, side), np.intp) for side in (firsts, seconds)])
            )
            wins, losses, ties = (np.fromiter(count, np.float64) for count in counts)
            points.append(np.stack([wins + ties / 2, losses + ties / 2]))
        self._numbers, self._names = dict(numbers), list(numbers)
        all_points = np.hstack(points)
        played = all_points.any(axis=0)
        self._first, self._second = np.hstack(players)[:, played]
        self._won, self._lost = all_points[:, played]
        _, self._island = csgraph.connected_components(_links(self._first, self._second, len(numbers)), directed=False)

    def linked_to(self, names: Collection[str]) -> set[str]:
        """These players, and everyone whom a chain of battles links to one of them."""
        islands = self._island[[self._numbers[name] for name in names if name in self._numbers]]
        return {*names, *itertools.compress(self._names, np.isin(self._island, islands).tolist())}

    def fit(self, anchor: str) -> dict[str, Fitted]:
        """Rates everyone whom battles link to the anchor."""
        fitted = {anchor: Fitted(ANCHOR_RATING, 0.0)}
        if anchor not in self._numbers:
            return fitted
        rated = self._in_order_of_neighbours(self._numbers[anchor])
        if not len(rated):
            return fitted
        strength, variance = _newton(*self._battles_of(rated, self._numbers[anchor]))
        ratings, margins = ANCHOR_RATING + ELO * strength, 1.959964 * ELO * np.sqrt(variance)
        for number, rating, margin in zip(rated.tolist(), ratings.tolist(), margins.tolist(), strict=True):
            fitted[self._names[number]] = Fitted(rating, margin)
        return fitted

    def _in_order_of_neighbours(self, anchor: int) -> Numbers:
        """The players that are linked to the anchor. It has met so many that it would spoil the order."""
        others = (self._first != anchor) & (self._second != anchor)
        order = csgraph.reverse_cuthill_mckee(_links(self._first[others], self._second[others], len(self._names)))
        return np.asarray(order[(self._island[order] == self._island[anchor]) & (order != anchor)], np.intp)

    def _battles_of(self, rated: Numbers, anchor: int) -> tuple[Graph, Floats, Floats]:
        """The graph of those players and the anchor, and each pair's points won and lost."""
        size, kept = len(rated), self._island[self._first] == self._island[anchor]
        renumbered = np.full(len(self._names), size)
        renumbered[rated] = np.arange(size)
        first, second = renumbered[self._first[kept]], renumbered[self._second[kept]]
        won, lost = self._won[kept], self._lost[kept]
        # An unbeaten or winless group has no finite best fit. A tie with the anchor gives it one, and moves no other.
        beat = _links(np.r_[first[won > 0], second[lost > 0]], np.r_[second[won > 0], first[lost > 0]], size + 1)
        _, circle = csgraph.connected_components(beat, connection="strong")
        unbounded = np.flatnonzero(circle != circle[size])
        half = np.full(len(unbounded), 0.5)
        graph = Graph(np.r_[first, unbounded], np.r_[second, np.full(len(unbounded), size)], size)
        return graph, np.r_[won, half], np.r_[lost, half]


def _links(sources: Numbers, targets: Numbers, size: int) -> sparse.csr_array:
    ends = (sources.astype(np.int32), targets.astype(np.int32))
    return sparse.csr_array((np.ones(len(sources), np.float32), ends), shape=(size, size))


def _newton(graph: Graph, won: Floats, lost: Floats) -> tuple[Floats, Floats]:
    """Strengths and their variances, with the anchor's strength held at zero."""
    games, strength = won + lost, np.zeros(graph.size)

    def leads(at: Floats) -> Floats:
        with_anchor = np.append(at, 0)
        return np.asarray(with_anchor[graph.first] - with_anchor[graph.second])

    def loss(at: Floats) -> float:
        lead = leads(at)
        return float(games @ np.logaddexp(0, lead) - won @ lead)

    for _ in range(200):
        chance = expit(leads(strength))
        curvature = graph.curvature(games * np.maximum(chance * (1 - chance), 1e-9))
        step = curvature.solve(graph.net(won - games * chance))
        # Only a step that changes some pair's log odds by more than one can overshoot.
        while np.abs(leads(step)).max() > 1 and loss(strength + step) > loss(strength):
            step /= 2
        strength += step
        if np.abs(step).max() < 1e-3:
            break
    return strength, curvature.variances()
