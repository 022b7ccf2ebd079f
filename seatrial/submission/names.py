"""Submission ids and service names."""

import hashlib
import re

ID_LENGTH = 32
# KServe allows 52 characters for name and namespace together, and a name is at most an id and a prefix.
NAMESPACE_LENGTH = 52 - ID_LENGTH - len("m-")
REWARD_SUFFIX = "_reward"


def slug(repo: str) -> str:
    # An id that starts with a hyphen would be read as an option on the command line.
    return re.sub(r"[^a-z0-9]", "-", repo.lower()).lstrip("-") or "model"


def submission_id(repo: str, version: int) -> str:
    stem, suffix = slug(repo), f"_v{version}"
    if len(stem + suffix) <= ID_LENGTH:
        return stem + suffix
    tag = str(int(hashlib.sha256(repo.encode()).hexdigest(), 16) % 100_000)[:4]
    return f"{stem[: ID_LENGTH - 5 - len(suffix)]}_{tag}{suffix}"


def service_name(submission_id: str) -> str:
    name = submission_id.replace("_", "-")
    return name if name[0].isalpha() else f"m-{name}"


def model_group(repo: str) -> str:
    return repo[:24]


def model_size(parameters: int) -> str:
    return f"{round(parameters / 1e9)}B"
