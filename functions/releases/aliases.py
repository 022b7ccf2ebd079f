"""Aliases: the stable names that users are served under."""

from functions.context import Platform
from seatrial.releases import Alias


def list_aliases(platform: Platform) -> list[Alias]:
    return platform.registry.aliases.all()


def aliases_naming(platform: Platform, submission_id: str) -> list[Alias]:
    return platform.registry.aliases.naming(submission_id)


def roll_back(platform: Platform, name: str) -> Alias:
    return platform.registry.aliases.roll_back(name, None, "operator", "rolled back")
