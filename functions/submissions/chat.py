"""Every reply goes through here, so that each is counted and each failure lands in the right log."""

import random
import time

from functions.context import Platform
from seatrial.callers import Caller
from seatrial.errors import Conflict, InvalidInput, SeatrialError, Unavailable
from seatrial.registry.entry import Entry
from seatrial.serving import predictor_client
from seatrial.serving.predictor_client import ChatRequest
from seatrial.submission.lifecycle import Status
from seatrial.submission.records import Reply

LOGGED_FAILURES_AN_HOUR = 20


def chat(platform: Platform, caller: Caller, name: str, request: ChatRequest) -> Reply:
    """`name` is one of the caller's own submissions, or an alias, which is open to every key."""
    alias = platform.registry.aliases.find(name)
    entry = platform.registry.submissions.get(alias.current) if alias else platform.visible(caller, name)
    reply = answer(platform, entry, request)
    if caller.admin or entry.developer == caller.name:
        return reply
    return reply.replace(model_input="", reward_input=None)  # they show the developer's templates


def answer(platform: Platform, entry: Entry, request: ChatRequest) -> Reply:
    if entry.status is not Status.DEPLOYED:
        advice = " Redeploy it first." if entry.status is Status.INACTIVE else ""
        raise Conflict(f"{entry.id} is {entry.status}, and only a deployed submission answers.{advice}")
    started, usage = time.monotonic(), platform.registry.usage
    try:
        if entry.is_blend:
            reply = _any_member(platform, entry, request)
        else:
            reply = predictor_client.chat(platform.endpoint(entry), request).replace(model_name=entry.id)
    except InvalidInput:
        raise
    except SeatrialError as error:
        if usage.failed(entry.id) <= LOGGED_FAILURES_AN_HOUR:
            platform.registry.logs.append(entry.id, f"A request failed: {error}", "WARNING")
        raise
    history = request.conversation.chat_history
    usage.answered(entry.id, time.monotonic() - started, history[-1].message if history else "", reply)
    return reply


def _any_member(platform: Platform, blend: Entry, request: ChatRequest) -> Reply:
    for member in random.sample(blend.members, len(blend.members)):
        try:
            return answer(platform, platform.registry.submissions.get(member), request)
        except InvalidInput:
            raise
        except SeatrialError:
            continue  # its own log has the cause
    raise Unavailable(f"No member of {blend.id} answers. Redeploy one of them.")
