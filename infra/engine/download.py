"""Downloads the Pulumi CLI into our cache, as a process of its own. It unpacks only what matches its digest."""

import hashlib
import platform
import sys
import tarfile
import tempfile
from contextlib import suppress
from pathlib import Path

import httpx

from infra.engine.pulumi_cli import RELEASE_URL, SHA256, VERSION, archive_name, download_root
from seatrial.config.environment import tool_cache
from seatrial.errors import Corrupt, SeatrialError, describe


def download(release_url: str, name: str) -> None:
    tool_cache().mkdir(parents=True, exist_ok=True)
    with (
        httpx.Client(base_url=release_url, follow_redirects=True, timeout=10) as http,
        tempfile.TemporaryDirectory(dir=tool_cache()) as folder,
    ):
        draft = Path(folder)
        expected = SHA256.get(name) or _published_digest(http, name)
        if _fetch(http, name, draft / name) != expected:
            raise Corrupt(f"{name} does not match its SHA-256, so it was not installed")
        with tarfile.open(draft / name) as archive:
            # Debian 12's Python is too old to have filters. There the digest alone vouches for the archive.
            archive.extraction_filter = getattr(tarfile, "data_filter", None)
            archive.extractall(draft / "root")
        (draft / "root/pulumi").rename(draft / "root/bin")
        with suppress(OSError):  # Another process was first.
            (draft / "root").rename(download_root())


def _published_digest(http: httpx.Client, name: str) -> str:
    for line in _checked(http.get(f"pulumi-{VERSION}-checksums.txt")).text.splitlines():
        digest, _, listed = line.partition(" ")
        if listed.strip() == name:
            return digest
    raise SeatrialError(f"Pulumi publishes no {name}")


def _fetch(http: httpx.Client, name: str, path: Path) -> str:
    """Returns the SHA-256 of what it wrote."""
    digest = hashlib.sha256()
    with http.stream("GET", name) as response, path.open("wb") as file:
        for chunk in _checked(response).iter_bytes():
            digest.update(chunk)
            file.write(chunk)
    return digest.hexdigest()


def _checked(response: httpx.Response) -> httpx.Response:
    if not response.is_success:
        raise SeatrialError(f"{response.url.host} answered {response.status_code}")
    return response


if __name__ == "__main__":
    try:
        download(RELEASE_URL, archive_name(platform.system(), platform.machine()))
    except Exception as error:
        sys.exit(describe(error))
