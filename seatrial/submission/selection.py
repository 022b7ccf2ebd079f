"""Which submissions to list, and in what order."""

from typing import Literal

from seatrial.submission.lifecycle import Status
from seatrial.values import Value

Order = Literal[
    "rating", "battles", "win_ratio", "character", "safety", "size", "latency", "cost", "status", "name", "created"
]


class Selection(Value):
    ids: frozenset[str] | None = None
    developer: str | None = None
    statuses: frozenset[Status] | None = None
    search: str = ""
    """Words that must all be found, in any letter case."""
    created_from: float | None = None
    created_before: float | None = None
    order: Order = "created"
    descending: bool = False
    sort_only: str | None = None
    """Only this developer's submissions are put in `order`. The others follow them, by rating."""
    offset: int = 0
    limit: int | None = None
