"""Apart from hub.py, so that work on a folder never waits for httpx to load."""

import os
from pathlib import Path


def ambient_token() -> str | None:
    """The operator's own token: HF_TOKEN, or what `hf auth login` saved."""
    if token := os.environ.get("HF_TOKEN", "").strip():
        return token
    home = os.environ.get("HF_HOME") or Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache") / "huggingface"
    try:
        return Path(os.environ.get("HF_TOKEN_PATH") or Path(home) / "token").expanduser().read_text().strip() or None
    except (OSError, UnicodeDecodeError):
        return None
