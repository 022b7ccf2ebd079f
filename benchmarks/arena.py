"""The leaderboard, a vote and a refit at 100,000 and 1,000,000 simulated battles among 2,000 submissions."""

import tempfile
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from statistics import median

import choix
import numpy as np

from functions.arena import battles
from functions.arena.leaderboard import leaderboard
from functions.arena.ratings import ELO
from functions.arena.refit import refit
from functions.context import Platform
from seatrial.callers import Caller
from seatrial.config.environment import Environment
from seatrial.config.settings import Limits, Settings
from seatrial.registry.sql import tables
from seatrial.submission.formatter import Conversation
from seatrial.submission.selection import Selection
from seatrial.votes import Battle
from tests.support.records import add_record

PLAYERS = 2000


def seconds(call: Callable[[], object]) -> float:
    started = time.perf_counter()
    call()
    return time.perf_counter() - started


def fill(platform: Platform, count: int) -> tuple[list[str], list[tuple[int, int]]]:
    """Writes what `count` votes would have written, and returns the ids and each battle's winner and loser."""
    chance = np.random.default_rng(1)
    strength, first = chance.normal(0, 0.5, PLAYERS), chance.integers(PLAYERS, size=count)
    second = (first + chance.integers(1, PLAYERS, size=count)) % PLAYERS
    won = chance.random(count) < 1 / (1 + np.exp(strength[second] - strength[first]))
    games = list(zip(np.where(won, first, second).tolist(), np.where(won, second, first).tolist(), strict=True))
    beat, wins, losses = Counter(games), Counter(w for w, _ in games), Counter(loser for _, loser in games)
    with platform.registry.database.write() as connection:
        ids = [add_record(platform.registry, f"org/m{number:04}").id for number in range(PLAYERS)]
        met = {(min(game), max(game)) for game in beat}
        pairs = [{"first": ids[a], "second": ids[b], "wins": beat[a, b], "losses": beat[b, a]} for a, b in met]
        connection.execute(tables.pairs.insert(), pairs)
        tallies = [{"submission_id": ids[n], "wins": wins[n], "losses": losses[n]} for n in range(PLAYERS)]
        connection.execute(tables.tallies.insert(), tallies)
        connection.exec_driver_sql(
            "INSERT INTO battles VALUES (hex(randomblob(16)), 0, 'voter', ?, ?, 1, '{}', 'one', 'other', 'a')",
            [(ids[winner], ids[loser]) for winner, loser in games],
        )
    return ids, games


def vote(platform: Platform, a: str, b: str) -> float:
    blind = Battle(opener="voter", a=a, b=b, counts=True, conversation=Conversation(), reply_a="x", reply_b="y")
    battle = platform.registry.battles.open(blind)
    return seconds(lambda: battles.vote(platform, Caller(name="voter"), battle.id, "a"))


def main() -> None:
    settings, best_first = Settings(limits=Limits(votes_per_minute=10**6)), Selection(order="rating", descending=True)
    with ExitStack() as stack:
        sides = []
        for count in (100_000, 1_000_000):
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            environment = Environment(name="local", settings=settings, folder=folder, overrides={})
            sides.append(platform := stack.enter_context(Platform(environment)))
            ids, games = fill(platform, count)
            ours = seconds(lambda: refit(platform))
            started = time.perf_counter()
            strengths = choix.ilsr_pairwise(PLAYERS, games)
            theirs = time.perf_counter() - started
            rated = {record.submission_id: record.celo_rating for record in leaderboard(platform, best_first)}
            gap = np.ptp([rated[name] - ELO * strength for name, strength in zip(ids, strengths, strict=True)])
            print(
                f"{count:,} battles: refit {ours:.1f} s, choix {theirs:.1f} s, {theirs / ours:.1f}x; within {gap:.4f}"
            )
        boards = [[seconds(lambda: leaderboard(side, best_first)) for side in sides] for _ in range(7)]  # noqa: B023
        votes = [[vote(side, ids[number], ids[-1]) for side in sides] for number in range(200)]
        for name, runs in (("leaderboard", boards), ("vote", votes)):
            small, large = (1000 * median(times) for times in zip(*runs, strict=True))
            print(f"{name}: {small:.1f} ms, then {large:.1f} ms: {large / small:.2f}x")


if __name__ == "__main__":
    main()
