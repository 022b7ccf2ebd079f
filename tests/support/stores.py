"""Real S3 servers on loopback: MinIO for real behaviour, moto for AWS's."""

import os
import subprocess
import sys
import uuid
from contextlib import contextmanager

import boto3
import pytest

from seatrial.store import Location
from tests.support.http import LoopbackClient
from tests.support.stand_ins.faulty_proxy import faulty_proxy
from tests.support.tools import free_port, listening, tool, until


@contextmanager
def running(command, port, **variables):
    quiet = subprocess.DEVNULL
    with subprocess.Popen(command, env={**os.environ, **variables}, stdout=quiet, stderr=quiet) as server:
        try:
            until(lambda: listening(port))
            yield f"http://127.0.0.1:{port}"
        finally:
            server.kill()


@contextmanager
def minio_server(folder):
    port = free_port()
    with running(
        [tool("minio"), "server", str(folder), "--address", f"127.0.0.1:{port}"],
        port,
        MINIO_ROOT_USER=os.environ["AWS_ACCESS_KEY_ID"],
        MINIO_ROOT_PASSWORD=os.environ["AWS_SECRET_ACCESS_KEY"],
        MINIO_UPDATE="off",
        MINIO_BROWSER="off",
        MINIO_SCANNER_SPEED="slowest",
        MINIO_CALLHOME_ENABLE="off",
    ) as url:
        with LoopbackClient(url) as client:
            until(lambda: client.get("/minio/health/cluster").status_code == 200)
        yield url


def new_bucket(endpoint_url):
    name = f"test-{uuid.uuid4().hex[:12]}"
    boto3.client("s3", endpoint_url=endpoint_url).create_bucket(Bucket=name)
    return Location.of(f"s3://{name}", endpoint_url)


@pytest.fixture(scope="session")
def minio(tmp_path_factory):
    with minio_server(tmp_path_factory.mktemp("minio")) as url:
        yield url


@pytest.fixture(scope="session")
def moto():
    port = free_port()
    with running([sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", str(port)], port) as url:
        yield url


@pytest.fixture
def proxy(minio):
    """MinIO behind a proxy that fails on request. `new_bucket(proxy.url)` gives a location through it."""
    with faulty_proxy(minio) as running_proxy:
        yield running_proxy


def leftovers(location):
    """Every key and open upload in the location's bucket, as boto3 itself lists them."""
    s3 = boto3.client("s3", endpoint_url=location.endpoint_url)
    versions = s3.list_object_versions(Bucket=location.bucket)
    uploads = s3.list_multipart_uploads(Bucket=location.bucket).get("Uploads", [])
    return [item["Key"] for item in (*versions.get("Versions", []), *versions.get("DeleteMarkers", []), *uploads)]
