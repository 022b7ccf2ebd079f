"""The process in which a local worker carries one comparison through."""

import sys

from functions.arena.compare.work import run_comparison
from functions.context import Platform
from seatrial.config.environment import Environment

if __name__ == "__main__":
    with Platform(Environment.model_validate_json(sys.stdin.read())) as platform:
        run_comparison(platform, sys.argv[1])
