"""How torch's threads wait for work."""

import os


def share_cores() -> None:
    """Call before torch is imported.

    By default an idle thread spins for milliseconds. Beside other predictors or a scorer, that takes the very core
    that the thread with the work is waiting for.
    """
    os.environ.setdefault("GOMP_SPINCOUNT", "1000")
