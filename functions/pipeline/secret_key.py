"""Which secret key is this registry's."""

from functions.context import Platform
from seatrial.config import vault
from seatrial.errors import InvalidInput
from seatrial.serving import predictor_client
from seatrial.submission.lifecycle import Status

PREDICTORS_ASKED = 3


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


def _a_predictor_refuses_our_token(platform: Platform) -> bool:
    """The first release recorded no fingerprint, so only what it deployed can tell."""
    serving = [entry for entry in platform.registry.submissions.having(Status.DEPLOYED) if entry.deployment.url]
    return any(predictor_client.refuses_token(platform.endpoint(entry)) for entry in serving[-PREDICTORS_ASKED:])
