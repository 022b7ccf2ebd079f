"""One refit, as a whole process, over 100,000 past players and a million simulated battles in SQLite."""

import sys
import tempfile
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from benchmarks.processes import machine, measure
from functions.arena.refit import refit
from functions.context import Platform
from seatrial.config.environment import Environment
from seatrial.config.settings import Arena, Settings

PLAYERS, BATTLES = 100_000, 1_000_000
SHAPES = {
    "20 deployed at a time": 20,
    "200 deployed at a time": 200,
    "anyone meets anyone": PLAYERS,
}


def opened(folder: Path) -> Platform:
    settings = Settings(arena=Arena(min_battles=5, anchor=name(0)))
    return Platform(Environment(name="local", settings=settings, folder=folder, overrides={}))


def name(number: int) -> str:
    return f"some-organisation-model-{number:06}_v1"


def fill(platform: Platform, at_a_time: int) -> NDArray[np.float64]:
    """Writes the counts that the votes would have left, and returns the true strengths."""
    chance = np.random.default_rng(1)
    strength, first = chance.normal(0, 0.5, PLAYERS), chance.integers(PLAYERS - 1, size=BATTLES)
    second = first + chance.integers(1, np.minimum(at_a_time, PLAYERS - first))
    won = chance.random(BATTLES) < 1 / (1 + np.exp(strength[second] - strength[first]))
    pairs, pair_of = np.unique(first * PLAYERS + second, return_inverse=True)
    wins, losses = (np.bincount(pair_of[side], minlength=len(pairs)).tolist() for side in (won, ~won))
    winners, losers = np.where(won, first, second), np.where(won, second, first)
    names = [name(number) for number in range(PLAYERS)]
    rows = [
        (names[pair // PLAYERS], names[pair % PLAYERS], *counts)
        for pair, *counts in zip(pairs.tolist(), wins, losses, strict=True)
    ]
    tallies = zip(names, *(np.bincount(side, minlength=PLAYERS).tolist() for side in (winners, losers)), strict=True)
    with platform.registry.database.write() as connection:
        connection.exec_driver_sql("INSERT INTO pairs (first, second, wins, losses) VALUES (?, ?, ?, ?)", rows)
        connection.exec_driver_sql("INSERT INTO tallies (submission_id, wins, losses) VALUES (?, ?, ?)", list(tallies))
    return strength


def main() -> None:
    from functions.arena.ratings import ANCHOR_RATING, ELO

    print(machine())
    for shape, at_a_time in SHAPES.items():
        with tempfile.TemporaryDirectory() as folder, opened(Path(folder)) as platform:
            strength = fill(platform, at_a_time)
            cost = measure([sys.executable, "-m", "benchmarks.refit", folder])
            fitted = platform.registry.ratings.last_fit()
            truth = {name(number): ANCHOR_RATING + ELO * (one - strength[0]) for number, one in enumerate(strength)}
            covered = np.mean([abs(rating - truth[player]) <= margin for player, (rating, margin) in fitted.items()])
            print(
                f"{shape}: {cost.seconds:.1f} s ({cost.cpu_seconds:.1f} of CPU), {cost.peak_mib:.0f} MiB, "
                f"{len(fitted):,} rated, {covered:.1%} within their interval"
            )


if __name__ == "__main__":
    if len(sys.argv) > 1:
        with opened(Path(sys.argv[1])) as measured:
            refit(measured)
    else:
        main()
