"""Which secret key is this registry's, and which records a rotation has yet to reach."""

from functions.context import Platform
from seatrial.config import vault
from seatrial.errors import InvalidInput
from seatrial.registry.entry import Entry
from seatrial.submission.lifecycle import Status

STAGE = "RotateKey"
MIN_KEY_LENGTH = 16
PREDICTORS_ASKED = 3
_LIVE = (Status.PENDING, Status.DEPLOYED, Status.INACTIVE)


def registry_fingerprint(platform: Platform) -> str | None:
    """A registry that has no key yet adopts this machine's, unless its predictors show that to be the wrong one.

    None if they do, or if this machine has no key.
    """
    facts = platform.registry.facts
    if known := facts.key_fingerprint():
        return known
    try:
        first_key = platform.environment.secret_keys[-1]
    except InvalidInput:
        return None
    if _a_predictor_refuses_our_token(platform):
        return None
    facts.adopt_key(vault.fingerprint(first_key))
    return facts.key_fingerprint()


def is_on_old_key(entry: Entry, fingerprint: str | None) -> bool:
    return not entry.is_blend and entry.deployment.key_fingerprint not in (None, fingerprint)


def restart_was_cut_short(entry: Entry) -> bool:
    unfinished = [stage.name for stage in entry.results.stages if stage.failed or stage.seconds is None]
    return entry.status is Status.DEPLOYED and not entry.work.settled and STAGE in unfinished


def left_on_old_key(platform: Platform) -> list[Entry]:
    """Those that may still have a predictor, a stack or a sealed token that an earlier key opens, or are half moved."""
    submissions, fingerprint = platform.registry.submissions, platform.registry.facts.key_fingerprint()
    being_removed = [entry for entry in submissions.with_work() if entry.status not in _LIVE]
    entries = submissions.having(*_LIVE) + being_removed
    return [entry for entry in entries if is_on_old_key(entry, fingerprint) or restart_was_cut_short(entry)]


def check_length(secret_key: str) -> None:
    if len(secret_key) < MIN_KEY_LENGTH:
        raise InvalidInput(
            f"The key is under {MIN_KEY_LENGTH} characters, and every token follows from it. Choose a longer one."
        )


def _a_predictor_refuses_our_token(platform: Platform) -> bool:
    """The first release recorded no fingerprint, so only what it deployed can tell."""
    from seatrial.serving import predictor_client

    serving = [entry for entry in platform.registry.submissions.having(Status.DEPLOYED) if entry.deployment.url]
    return any(predictor_client.refuses_token(platform.endpoint(entry)) for entry in serving[-PREDICTORS_ASKED:])
