"""Who asks for an operation."""

import hashlib

from seatrial.values import Value


class Caller(Value):
    """`name` is the developer. `key` is the key's digest, and None for whoever runs a command on the machine."""

    name: str
    admin: bool = False
    key: str | None = None


OPERATOR = Caller(name="operator", admin=True)


def digest(key: str) -> str:
    # Keys are random, so a slow hash would add nothing.
    return hashlib.sha256(key.encode(errors="replace")).hexdigest()
