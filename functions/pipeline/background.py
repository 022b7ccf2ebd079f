"""The process in which a local worker advances one submission."""

import sys

from functions.context import Platform
from functions.pipeline.advance import advance
from seatrial.config.environment import Environment

if __name__ == "__main__":
    with Platform(Environment.model_validate_json(sys.stdin.read())) as platform:
        advance(platform, sys.argv[1])
