"""A repo's configs, tokenizer and safetensors, as `hf download` fetches them. Usage: download.py REPO FOLDER

That command lists the files by commit, which some mirrors refuse. This uses its library and its eight threads.
"""

import re
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from huggingface_hub import hf_hub_download, list_repo_tree

NEEDED = r"(.*config|tokenizer|special_tokens_map|vocab)\.json|merges\.txt|.*\.safetensors(\.index\.json)?"


def download(repo: str, folder: Path) -> Path:
    names = [entry.path for entry in list_repo_tree(repo) if re.fullmatch(NEEDED, entry.path)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(partial(hf_hub_download, repo, local_dir=folder), names))
    return folder


if __name__ == "__main__":
    download(sys.argv[1], Path(sys.argv[2]))
