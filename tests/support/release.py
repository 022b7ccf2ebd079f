"""The code of a past release, to store and start things exactly as it did.

A clone may have no history, so each release is kept as an archive, made by:

    git archive COMMIT seatrial functions gpu infra stacks Pulumi.yaml | xz -9e > tests/upgrade/COMMIT.tar.xz
"""

import shutil
import tarfile
import tempfile
from pathlib import Path

from seatrial.config.environment import tool_cache
from tests.support.tools import ROOT

FIRST = "e709b40"


def release_folder(commit=FIRST):
    """Unpacked once into the tool cache, where its bytecode lasts too."""
    folder = tool_cache() / "releases" / commit
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        draft = Path(tempfile.mkdtemp(dir=folder.parent))
        with tarfile.open(ROOT / f"tests/upgrade/{commit}.tar.xz") as archive:
            archive.extraction_filter = getattr(tarfile, "data_filter", None)  # Python has it since 3.11.4.
            archive.extractall(draft)
        try:
            draft.rename(folder)
        except OSError:  # Another test process was first.
            shutil.rmtree(draft)
    return folder


def as_release(commit=FIRST):
    """Variables under which `seatrial`, Python and all their children run that release's code."""
    return {"PYTHONPATH": str(release_folder(commit))}
