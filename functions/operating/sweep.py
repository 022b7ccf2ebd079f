"""The sweep: finishes what was interrupted, retires losers, and reports what it does not know.

It deletes only what the registry records as failed or torn down.
"""

import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from functions.arena import retirement
from functions.arena.leaderboard import refit
from functions.context import Platform
from functions.pipeline import outgoing_webhooks
from functions.pipeline.advance import see_through, wake
from functions.pipeline.teardown import has_files, is_anothers
from functions.submissions.status import REDEPLOY
from seatrial.errors import Conflict, SeatrialError
from seatrial.registry.entry import Entry
from seatrial.registry.leases import is_held
from seatrial.store import Location
from seatrial.submission.lifecycle import ACTIVE, GONE, Status
from seatrial.submission.names import REWARD_SUFFIX
from seatrial.values import Value

ACTOR = "sweep"
DAY = 86400
STUBBORN_SECONDS = 3600
"""How long to leave a clean-up alone once it has failed `max_attempts` times."""


class Action(Value):
    action: str
    name: str
    """A submission's id, or for `unknown` the name that was found."""
    reason: str
    error: str | None = None

    def __str__(self) -> str:
        return f"{self.action} {self.name}: {self.reason}" + (f". Failed: {self.error}" if self.error else "")


class Step(NamedTuple):
    action: Action
    perform: Callable[[], Entry | None] | None = None


def sweep(platform: Platform, *, dry_run: bool = False, wait: bool = False) -> list[Action]:
    """With `wait` the work is seen through. Otherwise it is handed to workers."""
    if not dry_run:
        _keep_house(platform)
    done = []
    for survey in (_abandoned, _drifted, _leftovers, _losers, _expired):
        try:
            steps = list(survey(platform))
        except SeatrialError as error:  # a store or cluster that is down must not stop the other surveys
            steps = [
                Step(Action(action="skip", name=survey.__name__.strip("_"), reason="cannot look", error=str(error)))
            ]
        done += [step.action if dry_run else _perform(platform, step, wait) for step in steps]
    if not dry_run:
        outgoing_webhooks.deliver(platform)
    return done


def _perform(platform: Platform, step: Step, wait: bool) -> Action:
    try:
        if step.perform and (entry := step.perform()):
            if wait:
                see_through(platform, entry.id)
            else:
                wake(platform, entry)
    except Conflict as error:
        return step.action.replace(action="skip", reason=str(error))
    except SeatrialError as error:
        return step.action.replace(error=str(error))
    return step.action


def _abandoned(platform: Platform) -> Iterator[Step]:
    for entry in platform.registry.submissions.with_work():
        stubborn = entry.status is not Status.PENDING and entry.attempts > platform.settings.recovery.max_attempts
        if is_held(entry):
            continue
        if stubborn and time.time() - entry.lease_expires < STUBBORN_SECONDS:
            yield _note("wait", entry, f"{entry.attempts} attempts have failed, so it is tried hourly: {entry.setback}")
        else:
            action = Action(action="resume", name=entry.id, reason=f"it is {entry.status}, and no worker holds it")
            yield Step(action, partial(platform.registry.submissions.get, entry.id))


def _drifted(platform: Platform) -> Iterator[Step]:
    # Records first, services second: a change in between then fails the compare-and-set.
    entries = platform.registry.submissions.having(Status.DEPLOYED, Status.INACTIVE)
    running = platform.services.running()
    for entry in entries:
        if not entry.settled:
            continue
        if entry.is_blend:
            members = map(platform.registry.submissions.get, entry.members)
            if entry.status is Status.DEPLOYED and not any(member.status in ACTIVE for member in members):
                yield _change(platform, "deactivate", entry, Status.INACTIVE, "none of its members is deployed")
        elif entry.status is Status.DEPLOYED and entry.service not in running:
            if has_files(platform.environment, entry):
                yield _change(platform, "deactivate", entry, Status.INACTIVE, "its service has gone; its files remain")
            else:
                cause = "Its service and its files have gone: something else deleted them. Resubmit it."
                yield _change(platform, "fail", entry, Status.FAILED, cause, error=cause)
        elif entry.status is Status.INACTIVE and entry.service in running:
            yield _change(platform, "adopt", entry, Status.PENDING, "its service was brought up by hand", **REDEPLOY)


def _leftovers(platform: Platform) -> Iterator[Step]:
    environment, submissions = platform.environment, platform.registry.submissions
    stores = (environment.models, environment.rewards, Location.of(str(environment.work_folder(""))))
    found = {name.removesuffix(REWARD_SUFFIX) for store in stores for name in store.open().folders()}
    found |= platform.services.running() | platform.services.stacks()
    found = {name for name in found if not name.startswith("_")}  # set aside: no service's name starts so
    known = submissions.by_service(found)
    for service in sorted(found):
        entry = known.get(service)
        if entry and not (entry.status in GONE and entry.settled):
            continue
        if entry is None or is_anothers(environment, entry):
            reason = "this registry did not make it, so it is left alone and its name is never issued"
            yield Step(Action(action="unknown", name=service, reason=reason), partial(submissions.reserve, [service]))
        else:
            action = Action(action="clean", name=entry.id, reason=f"it is {entry.status}, yet something of it exists")
            yield Step(action, partial(_clean_again, platform, entry))


def _losers(platform: Platform) -> Iterator[Step]:
    for entry, case, spared in retirement.verdicts(platform):
        if spared:
            yield _note("spare", entry, f"{spared}, despite {case}")
        else:
            yield _change(platform, "retire", entry, Status.INACTIVE, f"retired: {case}", retiring=True)


def _expired(platform: Platform) -> Iterator[Step]:
    hours, protections = platform.settings.retention.inactive_hours, retirement.protected(platform)
    for entry in platform.registry.submissions.having(Status.INACTIVE):
        if time.time() - entry.changed_at < hours * 3600:
            continue
        case = f"inactive for over {hours:g} hours"
        if entry.id in protections:
            yield _note("spare", entry, f"{protections[entry.id]}, despite being {case}")
        elif entry.settled and not platform.services.exists(entry.service):
            yield _change(platform, "teardown", entry, Status.TEARING_DOWN, case, retiring=True)


def _note(action: str, entry: Entry, reason: str) -> Step:
    return Step(Action(action=action, name=entry.id, reason=reason))


def _change(
    platform: Platform, action: str, entry: Entry, to: Status, reason: str, retiring: bool = False, **columns: object
) -> Step:
    def perform() -> Entry:
        with platform.registry.transaction():
            changed = platform.registry.submissions.change(entry, to, ACTOR, reason, **columns)
            if retiring and platform.registry.aliases.naming(entry.id):
                raise Conflict("an alias was pointed to it meanwhile")
            return changed

    return Step(Action(action=action, name=entry.id, reason=reason), perform)


def _clean_again(platform: Platform, entry: Entry) -> Entry:
    submissions = platform.registry.submissions
    with platform.registry.transaction():
        submissions.request_work(submissions.get(entry.id, lock=True))
        return submissions.get(entry.id)


def _keep_house(platform: Platform) -> None:
    registry, retention, now = platform.registry, platform.settings.retention, time.time()
    if registry.ratings.unfitted()[0] or platform.settings.arena.anchor not in (None, registry.ratings.anchor()):
        refit(platform)
    conversations = now - retention.conversation_days * DAY
    registry.battles.forget(conversations)
    registry.feedback.forget(conversations)
    registry.usage.forget(now - retention.usage_days * DAY, conversations)
    registry.keys.forget_old_rates()
    registry.events.forget_received()
