"""Blind battles between deployed submissions."""

import json
import random
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

from functions.context import Platform
from functions.submissions.chat import answer
from functions.submissions.storage_limits import conversation_size, spend_storage
from seatrial.callers import Caller
from seatrial.errors import Conflict, Forbidden, InvalidInput, SeatrialError, Unavailable
from seatrial.registry.ratings import Standing
from seatrial.serving.predictor_client import ChatRequest
from seatrial.submission.formatter import USER, Conversation
from seatrial.votes import Battle, Vote

FLOOR = 0.3
"""This share of the draw is spread evenly. The rest goes by how uncertain each rating is."""
WIDEST_MARGIN = 200.0
MAX_CONTENDERS = 6

_random = random.SystemRandom()


def open_battle(platform: Platform, caller: Caller, conversation: Conversation) -> Battle:
    size = conversation_size(platform, conversation)
    waiting = draw(platform.registry.ratings.deployed(), _random)[:MAX_CONTENDERS]
    if len(waiting) < 2:
        raise Conflict(f"A battle needs two deployed submissions, and there are {len(waiting)}. Submit another.")
    spend_storage(platform, caller, size)
    lock = threading.Lock()

    def one_side(_: int) -> tuple[Standing, str]:
        while True:
            with lock:
                if not waiting:
                    raise Unavailable("Fewer than two contenders answered. Try again shortly.")
                contender = waiting.pop(0)
            try:
                entry = platform.registry.submissions.get(contender.submission_id)
                return contender, answer(platform, entry, ChatRequest(conversation=conversation)).model_output
            except InvalidInput:
                if not waiting:  # so it is the conversation that is wrong, and not one contender
                    raise InvalidInput("The contenders refuse this conversation. Shorten it and its names.") from None
            except SeatrialError:
                continue  # the cause is in that contender's log, and would give its name away here

    with ThreadPoolExecutor(2) as pool:
        (a, reply_a), (b, reply_b) = _random.sample(list(pool.map(one_side, range(2))), 2)
    battle = Battle(
        opener=caller.key or caller.name,
        a=a.submission_id,
        b=b.submission_id,
        counts=caller.name not in (a.developer, b.developer),
        conversation=conversation,
        reply_a=reply_a,
        reply_b=reply_b,
    )
    spend_storage(platform, caller, len(reply_a.encode(errors="replace")) + len(reply_b.encode(errors="replace")))
    return platform.registry.battles.open(battle)


def vote(platform: Platform, caller: Caller, battle_id: str, choice: Vote) -> Battle:
    platform.registry.keys.spend("votes", caller.name, platform.settings.limits.votes_per_minute)
    return platform.registry.battles.vote(battle_id, caller.key or caller.name, choice)


def draw(standings: Sequence[Standing], chance: random.Random) -> list[Standing]:
    """Everyone, in a weighted random order."""
    doubts = [WIDEST_MARGIN if one.margin is None else min(one.margin, WIDEST_MARGIN) for one in standings]
    total = sum(doubts) or 1.0
    weights = [FLOOR / len(doubts) + (1 - FLOOR) * doubt / total for doubt in doubts]
    arrivals = sorted((chance.expovariate(weight), number) for number, weight in enumerate(weights))
    return [standings[number] for _, number in arrivals]


def preferences(platform: Platform, caller: Caller, submission_id: str | None = None) -> Iterator[str]:
    """JSON lines in TRL's conversational preference format. Those of every submission are for admins only."""
    if submission_id is not None:
        submission_id = platform.visible(caller, submission_id).id
    elif not caller.admin:
        raise Forbidden("This takes an admin's key.")
    return _preference_lines(platform.registry.battles.decided(submission_id))


def _preference_lines(battles: Iterator[Battle]) -> Iterator[str]:
    for battle in battles:
        talk = battle.conversation
        chosen, rejected = (battle.reply_a, battle.reply_b) if battle.vote == "a" else (battle.reply_b, battle.reply_a)
        persona = "\n".join(part for part in (talk.memory, talk.prompt) if part)
        prompt = [{"role": "system", "content": persona}] if persona else []
        prompt += [
            {"role": "user" if turn.sender == USER else "assistant", "content": turn.message}
            for turn in talk.chat_history
        ]
        sides = {"chosen": chosen, "rejected": rejected}
        replies = {side: [{"role": "assistant", "content": text}] for side, text in sides.items()}
        yield json.dumps({"prompt": prompt, **replies}) + "\n"
