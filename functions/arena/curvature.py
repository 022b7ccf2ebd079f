"""The linear algebra of a rating fit, without a matrix over every pair of players.

The likelihood's curvature is the Laplacian of the graph of battles, less the anchor's row and column. Models meet
only those that are deployed at the same time, so in the right order it is usually a narrow band, which is factored
exactly. Where the band is wide the players are well mixed, and then conjugate gradients need few steps.
"""

import math

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, sparse
from scipy.sparse.linalg import LinearOperator, cg

MAX_BAND_CELLS = 8_000_000
"""Players times the width of their band. Any 2,800 players fit, and 100,000 in a band of 80."""
GROUPS = 1000
VARIANCE_DRAWS = 32

Floats = NDArray[np.float64]
Numbers = NDArray[np.intp]


class Graph:
    """Who has met whom. Players 0 to `size - 1` are rated, and player `size` is the anchor.

    Neighbours should have close numbers.
    """

    def __init__(self, first: Numbers, second: Numbers, size: int) -> None:
        self.first, self.second, self.size = first, second, size
        lower, higher = np.minimum(first, second), np.maximum(first, second)
        inner = np.flatnonzero(higher < size)
        self.inner = inner[np.argsort(lower[inner], kind="stable")]
        """The pairs without the anchor, in the order of their lower player."""
        self.lower, self.higher = lower[self.inner], higher[self.inner]
        self.width = int((self.higher - self.lower).max(initial=0)) + 1

    def net(self, amounts: Floats) -> Floats:
        """Each rated player's total, when each pair's amount goes from its second player to its first."""
        return self._totals(self.first, amounts) - self._totals(self.second, amounts)

    def curvature(self, weights: Floats) -> "Banded | Iterative":
        degree = self._totals(self.first, weights) + self._totals(self.second, weights)
        kind = Banded if self.size * self.width <= MAX_BAND_CELLS else Iterative
        return kind(self, weights, degree)

    def _totals(self, players: Numbers, amounts: Floats) -> Floats:
        return np.asarray(np.bincount(players, amounts, self.size + 1)[:-1], np.float64)


class Banded:
    def __init__(self, graph: Graph, weights: Floats, degree: Floats) -> None:
        self._size, self._width = graph.size, graph.width
        band = np.zeros((graph.width, graph.size), order="F")
        band[0] = degree
        np.subtract.at(band, (graph.higher - graph.lower, graph.lower), weights[graph.inner])
        self._factor = linalg.cholesky_banded(band, overwrite_ab=True, lower=True, check_finite=False)

    def solve(self, target: Floats) -> Floats:
        return np.asarray(linalg.cho_solve_banded((self._factor, True), target, check_finite=False))

    def variances(self) -> Floats:
        """The diagonal of the inverse, by Takahashi's recurrence: each block of it follows from the next one."""
        step = max(self._width, 64)
        variances, covariance = np.empty(self._size), np.zeros((0, 0))
        for start in reversed(range(0, self._size, step)):
            columns = min(step, self._size - start)
            panel = self._panel(start, columns, columns + len(covariance))
            inverse = linalg.solve_triangular(panel[:columns], np.eye(columns), lower=True, check_finite=False)
            carried = panel[columns:] @ inverse
            covariance = inverse.T @ inverse + carried.T @ covariance @ carried
            variances[start : start + columns] = np.diag(covariance)
        return variances

    def _panel(self, start: int, columns: int, rows: int) -> Floats:
        """A part of the factor that begins on its diagonal, as an ordinary matrix."""
        diagonals = self._factor[:, start : start + columns]
        return np.asarray(sparse.dia_array((diagonals, -np.arange(self._width)), shape=(rows, columns)).toarray())


class Iterative:
    """Conjugate gradients, helped by an exact solution in which each group of neighbours has one value."""

    def __init__(self, graph: Graph, weights: Floats, degree: Floats) -> None:
        self._graph, self._weights, self._degree = graph, weights, degree
        size, inner = graph.size, weights[graph.inner]
        row_starts = np.searchsorted(graph.lower, np.arange(size + 1))
        self._links = sparse.csr_array((inner, graph.higher, row_starts), shape=(size, size))
        self._group = np.arange(size) // math.ceil(size / GROUPS)
        groups = int(self._group[-1]) + 1
        cells = self._group[graph.lower] * groups + self._group[graph.higher]
        between = np.bincount(cells, inner, groups * groups).reshape(groups, groups)
        self._inverse_of_groups = linalg.inv(np.diag(np.bincount(self._group, degree)) - between - between.T)

    def solve(self, target: Floats, tolerance: float = 1e-3) -> Floats:
        shape = self._links.shape
        matrix = LinearOperator(shape, lambda x: self._degree * x - self._from_neighbours(x), dtype=float)
        guess = LinearOperator(shape, lambda x: x / self._degree + self._solve_by_groups(x), dtype=float)
        return np.asarray(cg(matrix, target, rtol=tolerance, maxiter=2000, M=guess)[0])

    def variances(self) -> Floats:
        """The diagonal of the inverse, of which a part is estimated from random draws.

        A strength's variance is what it has with its opponents' strengths held fixed, which is known, plus the variance
        of their weighted mean. The groups' exact variances give most of that, and the draws estimate only the rest.
        """
        chance, spread, rest = np.random.default_rng(0), np.sqrt(self._weights), np.zeros(self._graph.size)
        for _ in range(VARIANCE_DRAWS):
            noise = self._graph.net(spread * chance.standard_normal(len(spread), np.float32))
            opponents = self._from_neighbours(self.solve(noise, 1e-2)) / self._degree
            rest += opponents**2 - self._solve_by_groups(noise) ** 2
        of_groups = np.diag(self._inverse_of_groups)[self._group]
        return np.asarray(1 / self._degree + np.maximum(of_groups + rest / VARIANCE_DRAWS, 0))

    def _from_neighbours(self, values: Floats) -> Floats:
        return np.asarray(self._links @ values + values @ self._links)

    def _solve_by_groups(self, target: Floats) -> Floats:
        return np.asarray((self._inverse_of_groups @ np.bincount(self._group, target))[self._group])
