"""A submission's statuses and the changes between them."""

from enum import StrEnum


class Status(StrEnum):
    PENDING = "pending"
    DEPLOYED = "deployed"
    FAILED = "failed"
    INACTIVE = "inactive"
    TEARING_DOWN = "tearing_down"
    TORNDOWN = "torndown"


NEXT: dict[Status, frozenset[Status]] = {
    Status.PENDING: frozenset({Status.DEPLOYED, Status.FAILED, Status.INACTIVE, Status.TEARING_DOWN}),
    Status.DEPLOYED: frozenset({Status.INACTIVE, Status.FAILED, Status.TEARING_DOWN}),
    Status.INACTIVE: frozenset({Status.PENDING, Status.TEARING_DOWN}),
    Status.FAILED: frozenset({Status.TEARING_DOWN}),
    Status.TEARING_DOWN: frozenset({Status.TORNDOWN}),
    Status.TORNDOWN: frozenset(),
}

ACTIVE = frozenset({Status.PENDING, Status.DEPLOYED})
"""These hold a GPU, or are about to."""

HOLDS_FILES = frozenset({Status.PENDING, Status.DEPLOYED, Status.INACTIVE})

GONE = frozenset({Status.FAILED, Status.TORNDOWN})
"""Nothing of these may remain."""
