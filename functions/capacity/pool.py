"""Applies the policy to the registry. Whoever waits for something calls `step`, and so does the sweep."""

import time
from contextlib import suppress
from typing import Literal, NamedTuple

from functions.capacity import phases, policy
from functions.context import Platform
from seatrial.errors import Corrupt, SeatrialError, Unavailable, describe
from seatrial.registry.entry import Entry
from seatrial.registry.places import Tenant
from seatrial.submission.lifecycle import ACTIVE, Phase, Status

MIN_POLL_SECONDS = 0.1


class Event(NamedTuple):
    action: Literal["sleep", "wake", "restart", "skip"]
    submission_id: str
    reason: str
    error: str | None = None


def step(platform: Platform) -> list[Event]:
    """Does all that can be done without waiting. Any number of processes may call it at once."""
    seen = tenants(platform)
    moving = [tenant.id for tenant in seen if is_moving(tenant)]
    events = _carry_on(platform, moving)
    if moving:
        seen = tenants(platform)
    if any(policy.plan(seen, platform.settings.serving, time.time())):
        decided = _decide(platform)
        events += decided + _carry_on(platform, [event.submission_id for event in decided])
    return events


def preview(platform: Platform) -> list[Event]:
    """What `step` would decide now."""
    plan = policy.plan(tenants(platform), platform.settings.serving, time.time())
    return [*(Event("sleep", tenant.id, reason) for tenant, reason in plan.evict), *map(_admission, plan.admit)]


def tenants(platform: Platform) -> list[Tenant]:
    return platform.registry.places.tenants(pinned(platform))


def pinned(platform: Platform) -> set[str]:
    """The models that stay awake because an alias serves them, or serves a blend of them."""
    if not platform.settings.serving.aliases_stay_awake:
        return set()
    targets = {target for alias in platform.registry.aliases.all() for target in alias.targets}
    return targets | platform.registry.places.members_of(targets)


def is_moving(tenant: Tenant) -> bool:
    return tenant.deployed and tenant.phase not in (None, Phase.AWAKE, Phase.ASLEEP)


def poll_seconds(platform: Platform) -> float:
    return max(platform.services.poll_seconds, MIN_POLL_SECONDS)


def refuse_hopeless_wait(platform: Platform, entry: Entry) -> None:
    limit = platform.settings.serving.max_awake
    if limit is None or entry.place.phase not in (None, Phase.ASLEEP):
        return
    if sum(each.pinned and each.phase is Phase.AWAKE for each in tenants(platform)) >= limit:
        raise Unavailable(
            f"{entry.id} cannot get a place: aliases keep all {limit} awake. "
            "Raise serving.max_awake, or set serving.aliases_stay_awake to false."
        )


def take_spare_place(platform: Platform, submission_id: str) -> bool:
    """For a deploy that could start early. It gets a place only if nobody waits and another stays free."""
    registry, limit = platform.registry, platform.settings.serving.max_awake
    with registry.transaction():
        registry.database.serialize("pool")
        others = [each for each in tenants(platform) if each.id != submission_id]
        taken = sum(each.wanted_at is not None or each.phase not in (None, Phase.ASLEEP) for each in others)
        entry = registry.submissions.get(submission_id, lock=True)
        if entry.status is not Status.PENDING or (limit is not None and limit - taken < 2):
            return False
        registry.places.move(entry, Phase.RESERVED, wanted_at=None)
        return True


def _decide(platform: Platform) -> list[Event]:
    """Places are given only here and in `take_spare_place`, under one lock. That is what keeps the limit."""
    registry, events = platform.registry, []
    with registry.transaction():
        registry.database.serialize("pool")
        plan = policy.plan(tenants(platform), platform.settings.serving, time.time())
        for tenant, reason in plan.evict:
            entry = _locked(platform, tenant)
            if entry and entry.status is Status.DEPLOYED and entry.place.phase is Phase.AWAKE:
                drain(platform, entry, reason)
                events.append(Event("sleep", entry.id, reason))
        for tenant in plan.admit:
            entry = _locked(platform, tenant)
            if entry and entry.status in ACTIVE and entry.place.phase is tenant.phase:
                registry.places.move(entry, Phase.RESERVED, wanted_at=None, kept_asleep=False)
                events.append(_admission(tenant))
    return events


def drain(platform: Platform, entry: Entry, reason: str) -> None:
    """Call with the row of an awake service locked."""
    platform.registry.places.move(entry, Phase.DRAINING)
    platform.registry.logs.append(entry.id, f"Going to sleep: {reason}")


def _locked(platform: Platform, tenant: Tenant) -> Entry | None:
    try:
        return platform.registry.submissions.get(tenant.id, lock=True)
    except Corrupt:
        return None  # The sweep reports it, and it must not keep the others from their places.


def _admission(tenant: Tenant) -> Event:
    return Event("wake", tenant.id, "an alias serves it" if tenant.pinned else "it waited for a place")


def _carry_on(platform: Platform, submission_ids: list[str]) -> list[Event]:
    """One service that cannot be reached must not hold the others up."""
    failures = []
    for submission_id in submission_ids:
        try:
            phases.carry_on(platform, submission_id)
        except (SeatrialError, OSError) as error:
            failures.append(Event("skip", submission_id, "its sleep or wake cannot go on", describe(error)))
            with suppress(Unavailable):
                phases.log_once(platform, submission_id, f"Its sleep or wake cannot go on yet. {error}", "WARNING")
    return failures
