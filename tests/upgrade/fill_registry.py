"""Run under the first release: puts rows into every table of its registry, and prints what it then reports."""

import json
import sys
from pathlib import Path

import seatrial
from functions.context import Platform
from functions.leaderboard import refit
from seatrial.environment import load_environment
from seatrial.formatter import Conversation
from seatrial.inspection import Inspection, ModelFacts, Source
from seatrial.lifecycle import Status
from seatrial.records import Gpu, Reply, Score
from seatrial.registry.battles import Battle
from seatrial.registry.feedback import Feedback
from seatrial.registry.listing import Selection
from seatrial.submission import Submission

assert "releases" in Path(seatrial.__file__).parts, "this must run under the release's code"

PATHS = {
    "org/winner": [Status.DEPLOYED],
    "org/loser": [Status.DEPLOYED],
    "org/stopped": [Status.DEPLOYED, Status.INACTIVE],
    "org/broken": [Status.FAILED],
    "org/gone": [Status.TEARING_DOWN, Status.TORNDOWN],
    "_ckpt": [Status.DEPLOYED, Status.INACTIVE],
}


def add(platform, repo, path):
    source = Source(kind="hub", name=repo, revision="0" * 40)
    facts = ModelFacts(source=source, architecture="LlamaForCausalLM", parameters=10**9, scheme="int8", stored_bytes=9)
    entry = platform.registry.submissions.claim(
        repo,
        1,
        "dev",
        developer="dev",
        internal=False,
        display_name=f"{repo} é",
        submission=Submission.parse({"model_repo": repo, "generation_params": {"temperature": 0.5, "best_of": 2}}),
        inspection=Inspection(model=facts, gpu=Gpu(name="L4", count=1, price_per_hour=0.8)),
        files=platform.environment.models,
        scores={"SafetyScore": Score(status="done", values={"safety_score": 0.9}, sample_size=12, judge="a judge")},
    )
    for status in path:
        address = {"url": "http://127.0.0.1:9"} if status is Status.DEPLOYED else {}
        entry = platform.registry.submissions.change(entry, status, "dev", "set up", settled=True, **address)
    return entry.id


with Platform(load_environment("local")) as platform:
    registry = platform.registry
    winner, loser, *_ = ids = [add(platform, repo, path) for repo, path in PATHS.items()]
    talk = Conversation.parse({"chat_history": [{"sender": "user", "message": "Hello"}]})
    for vote in ["a"] * 20 + ["b"] * 8 + ["tie"] * 2:
        battle = Battle(opener="voter", a=winner, b=loser, counts=True, conversation=talk, reply_a="A", reply_b="B")
        registry.battles.vote(registry.battles.open(battle).id, "voter", vote)
    refit(platform)
    registry.aliases.move("default", loser)
    registry.aliases.move("default", winner)
    registry.feedback.add(winner, "voter", Feedback(conversation_id="c1", thumbs_up=True, text="Good"))
    registry.usage.answered(
        winner, 1.0, "Hi", Reply(model_input="", reward_input=None, model_output="Yo", model_name="")
    )
    registry.submissions.reserve(["org-reserved-v1"])
    registry.events.receive("msg_1", "{}")
    keys = {name: registry.keys.create(name, admin=name == "boss") for name in ("dev", "boss", "revoked")}
    registry.keys.revoke("revoked")
    report = {
        "keys": keys,
        "records": [record.model_dump(mode="json") for record in registry.listing.records(Selection())],
        "logs": {name: [line.model_dump() for line in registry.logs.after(name)] for name in ids},
        "history": {name: [each.model_dump() for each in registry.submissions.history(name)] for name in ids},
    }
json.dump(report, sys.stdout)
