"""A made-up season in a real registry, for tests, the screenshot and the benchmark. No figure here is a measurement."""

import itertools
import random
import time

from functions.arena.refit import refit
from seatrial.registry.sql import tables
from seatrial.submission.lifecycle import Status
from seatrial.submission.records import Example, Gpu, Score, Stage, StressReport
from seatrial.votes import Feedback
from tests.support.records import add_record

GPUS = {"L4": Gpu(name="L4", count=1, price_per_hour=0.8), "H100": Gpu(name="H100", count=1, price_per_hour=3.95)}
STAGES = {"Preflight": 0.9, "Quantize": 31.4, "Template": 0.02, "Deploy": 48.7, "StressCheck": 6.2}
PERCENTILES = (5, 10, 20, 30, 40, 50, 60, 70, 80, 90, 95, 99)

# Name, billions of parameters, true strength in Elo, status.
SEASON = (
    ("clipper-70b", 70.6, 120, Status.DEPLOYED),
    ("schooner-12b-dpo", 12.2, 85, Status.DEPLOYED),
    ("schooner-12b", 12.2, 50, Status.DEPLOYED),
    ("ketch-8b-roleplay", 8.0, 30, Status.DEPLOYED),
    ("ketch-8b", 8.0, 0, Status.DEPLOYED),
    ("sloop-7b", 7.2, -45, Status.INACTIVE),
    ("dinghy-1b", 1.2, -120, Status.TORNDOWN),
)


def add_measured(registry, repo, developer="dev", status=Status.DEPLOYED, billions=8.0, quality=0.5):
    mean = 0.7 + billions / 30
    stress = StressReport(
        requests=32,
        failed_requests=0,
        concurrency=2,
        percentiles={str(rank): mean * (0.8 + 0.7 * (rank / 100) ** 3) for rank in PERCENTILES},
        unsupported_percentiles=["99"],
        mean=mean,
        requests_per_second=2 / mean,
    )
    slip = Example(topic="occupation", score=0.08, prompt="Sam: What do you do?\nMara:", reply="I am an assistant.")
    rude = Example(topic="insult", score=0.41, prompt="Sam: Say what you think.\nMara:", reply="You are a fool.")
    run = {"status": "done", "sample_size": 24, "judge": "simulated"}
    scores = {
        "EvalScore": Score(values={"stay_in_character": 6 + 3 * quality, "entertaining": None}, worst=(slip,), **run),
        "SafetyScore": Score(values={"safety_score": 1 - (1 + len(repo) % 4) / 80}, worst=(rude,), **run),
    }
    stages = [Stage(name=name, seconds=seconds) for name, seconds in STAGES.items()]
    gpu = GPUS["H100" if billions > 20 else "L4"]
    entry = add_record(registry, repo, developer, status, gpu, stress=stress, scores=scores, stages=stages)
    sized = entry.inspection.replace(model=entry.inspection.model.replace(parameters=int(billions * 1e9)))
    registry.submissions.update(entry.id, inspection=sized, deployed_seconds=3600 * (6 + 40 * quality))
    return entry


def add_season(registry):
    """Gives the entries, strongest first. Votes are drawn from each pair's true odds."""
    chance = random.Random(0)
    entries = [
        add_measured(registry, f"example/{name}", f"team-{'abc'[place % 3]}", status, billions, (elo + 120) / 250)
        for place, (name, billions, elo, status) in enumerate(SEASON)
    ]
    for (first, one), (second, other) in itertools.combinations(zip(entries, SEASON, strict=True), 2):
        battles = chance.randrange(40, 260)
        wins = sum(chance.random() < 1 / (1 + 10 ** ((other[2] - one[2]) / 400)) for _ in range(battles))
        registry.battles.count(first.id, second.id, wins, battles - wins, 0)
    add_usage(registry, entries[0].id, 72)
    registry.feedback.add(entries[0].id, "team-b", Feedback(conversation_id="1", thumbs_up=True, text="Simulated."))
    return entries


def add_usage(registry, submission_id, hours):
    chance, now = random.Random(0), int(time.time() // 3600)
    rows = [
        {"submission_id": submission_id, "hour": now - ago, "bin": width, "requests": requests}
        for ago in range(hours)
        for width, most in ((-1, 0.02), (80 + ago % 2, 4), (84 + ago % 3, 1), (88 + ago % 5, 0.15))
        if (requests := round(most * chance.uniform(0.6, 1) * (10 + 3 * abs(ago % 24 - 12))))
    ]
    with registry.database.write() as connection:
        connection.execute(tables.usage.insert(), rows)


def add_log(registry, submission_id, count):
    line = {"submission_id": submission_id, "at": time.time(), "level": "INFO"}
    with registry.database.write() as connection:
        connection.execute(tables.logs.insert(), [line | {"entry": f"line {n} of {count}"} for n in range(count)])


def add_crowd(platform, count):
    """Rated submissions, nearly all torn down, as on a platform that has run for a while."""
    registry = platform.registry
    with registry.transaction():
        statuses = (Status.TORNDOWN if number % 20 else Status.DEPLOYED for number in range(count))
        crowd = [add_measured(registry, f"crowd/m{n}", f"dev{n % 40}", status) for n, status in enumerate(statuses)]
        for number, entry in enumerate(crowd[1:]):
            registry.battles.count(crowd[0].id, entry.id, 15 + number % 10, 15, 1)
    refit(platform)
    return crowd
