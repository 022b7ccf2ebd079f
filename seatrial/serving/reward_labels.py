"""Which of a reward model's two labels stands for the better reply."""

from collections.abc import Sequence

_GOOD = frozenset({"good", "positive", "pos", "chosen", "accepted", "helpful", "correct", "safe", "harmless"})
_BAD = frozenset({"bad", "negative", "neg", "rejected", "unhelpful", "incorrect", "unsafe", "harmful", "toxic"})


def rewarded_label(labels: Sequence[str]) -> int:
    """The second, as is usual, unless their names say that it is the first."""
    first, second = (label.lower() for label in labels)
    return 0 if first in _GOOD or second in _BAD else 1
