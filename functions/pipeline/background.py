"""The process in which a local worker advances one submission, or with a run's number stress-checks it."""

import gc
import sys

from seatrial.quick_start import start_quickly


def main() -> None:
    start_quickly()  # It comes before the other imports, which are most of a short piece of work.
    from functions.context import Platform
    from functions.pipeline.advance import advance
    from functions.pipeline.stress_again import run_stress
    from seatrial.config.environment import Environment

    with Platform(Environment.model_validate_json(sys.stdin.read())) as platform:
        if len(sys.argv) > 2:
            run_stress(platform, sys.argv[1], int(sys.argv[2]))
        else:
            advance(platform, sys.argv[1])
    gc.freeze()  # Otherwise Python would walk every object once more on its way out.


if __name__ == "__main__":
    main()
