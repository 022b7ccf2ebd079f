"""API keys: making and revoking them, and finding who is behind one."""

from functions.context import Platform
from seatrial.callers import OPERATOR, Caller
from seatrial.errors import Forbidden, Unauthorized


def create_key(platform: Platform, name: str, *, admin: bool = False) -> str:
    return platform.registry.keys.create(name, admin=admin)


def revoke_keys(platform: Platform, name: str) -> int:
    return platform.registry.keys.revoke(name)


def redeem_sign_in(platform: Platform, ticket: str) -> str | None:
    """A new operator's key the first time that a ticket is shown, and None after that."""
    if not platform.registry.events.receive(f"sign-in:{ticket}", ""):
        return None
    # Nobody ever sees this key. It gives the browser a key's limits, and can be revoked like any other.
    return create_key(platform, OPERATOR.name, admin=True)


def authenticate(platform: Platform, key_digest: str) -> Caller:
    keys = platform.registry.keys
    if (caller := keys.caller(key_digest)) is None:
        raise Unauthorized("This key is unknown or revoked. Ask the operator for a new one.")
    if not caller.admin:
        keys.spend("requests", caller.name, platform.settings.limits.requests_per_minute)
    return caller


def require_admin(caller: Caller) -> None:
    if not caller.admin:
        raise Forbidden("This takes an admin's key.")
