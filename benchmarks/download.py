"""Keeps a copy of a real model in the tool cache."""

import re
from pathlib import Path

from huggingface_hub import hf_hub_download, list_repo_tree

from seatrial.config.environment import tool_cache

NEEDED = r"(.*config|tokenizer|special_tokens_map|vocab)\.json|merges\.txt|.*\.safetensors(\.index\.json)?"


def download(repo: str) -> Path:
    """File by file, because `snapshot_download` lists a repo by commit, which some mirrors refuse."""
    names = [entry.path for entry in list_repo_tree(repo) if re.fullmatch(NEEDED, entry.path)]
    paths = [hf_hub_download(repo, name, cache_dir=tool_cache() / "benchmarks/hub") for name in names]
    return Path(paths[0]).parent
