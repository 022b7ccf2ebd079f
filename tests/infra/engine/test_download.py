import hashlib
import tarfile
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from infra.engine import pulumi_cli
from infra.engine.download import download
from seatrial.errors import SeatrialError

MAC, LINUX = pulumi_cli.archive_name("Darwin", "arm64"), pulumi_cli.archive_name("Linux", "x86_64")


@pytest.fixture
def release(tmp_path, monkeypatch):
    """A release whose checksums file vouches for both of its archives."""
    monkeypatch.setenv("SEATRIAL_CACHE", str(tmp_path / "cache"))
    program = tmp_path / "program"
    program.touch(0o755)
    with (tmp_path / f"pulumi-{pulumi_cli.VERSION}-checksums.txt").open("w") as checksums:
        for name in (LINUX, MAC):
            with tarfile.open(tmp_path / name, "w:gz") as archive:
                archive.add(program, "pulumi/pulumi")
            print(hashlib.sha256((tmp_path / name).read_bytes()).hexdigest(), name, sep="  ", file=checksums)
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_an_archive_that_matches_its_checksum_is_installed(release):
    download(release, MAC)
    assert pulumi_cli.cached_pulumi() == str(pulumi_cli.download_root() / "bin/pulumi")


def test_a_changed_archive_leaves_nothing(release, tmp_path):
    with (tmp_path / MAC).open("ab") as archive:
        archive.write(b"\0")
    with pytest.raises(SeatrialError, match="does not match its SHA-256"):
        download(release, MAC)
    assert not list((tmp_path / "cache").iterdir())


def test_a_pinned_digest_wins_over_the_checksums_file(release):
    with pytest.raises(SeatrialError, match="does not match its SHA-256"):
        download(release, LINUX)


def test_a_machine_that_pulumi_is_not_built_for_is_named(release):
    with pytest.raises(SeatrialError, match=r"publishes no .*linux-riscv64"):
        download(release, pulumi_cli.archive_name("Linux", "riscv64"))


def test_the_pinned_digests_are_of_the_pinned_version():
    assert set(pulumi_cli.SHA256) == {LINUX, pulumi_cli.archive_name("Linux", "aarch64")}
