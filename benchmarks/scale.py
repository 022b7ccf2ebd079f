"""Many tiny submissions through deploy and teardown, on the real engine, PostgreSQL and MinIO."""

import argparse
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import boto3

import tests.conftest  # noqa: F401 (sets the dummy keys, and turns downloads and telemetry off)
from tests.support.databases import new_database, postgres_server
from tests.support.models import tiny
from tests.support.site import Site
from tests.support.stand_ins.hub import hub_server
from tests.support.stores import minio_server, new_bucket


@dataclass(frozen=True)
class Installation:
    site: Site
    minio: str
    bucket: str

    def cycle(self) -> float:
        started = time.perf_counter()
        self.site.run("teardown", self.site.submit("org/tiny")["submission_id"])
        return time.perf_counter() - started

    def leftovers(self) -> list[object]:
        s3 = boto3.client("s3", endpoint_url=self.minio)
        pages = s3.get_paginator("list_objects_v2").paginate(Bucket=self.bucket)
        return [
            *(item["Key"] for page in pages for item in page.get("Contents", []) if "org-tiny" in item["Key"]),
            *s3.list_multipart_uploads(Bucket=self.bucket).get("Uploads", []),
            *self.site.processes(),
            *self.site.home.rglob("*org-tiny*"),
        ]


@contextmanager
def installation(hub_url: str) -> Iterator[Installation]:
    """With servers of its own, so that whatever ages in them counts."""
    with (
        tempfile.TemporaryDirectory() as scratch,
        postgres_server() as postgres,
        minio_server(Path(scratch) / "minio") as minio,
    ):
        bucket = new_bucket(minio)
        storage = {"models_url": f"{bucket.url}/models", "rewards_url": f"{bucket.url}/rewards", "endpoint_url": minio}
        variables = {"SEATRIAL_DATABASE_URL": new_database(postgres), "HF_ENDPOINT": hub_url}
        settings = {"storage": storage, "state": {"backend_url": f"{bucket.url}/state"}}
        with Site(Path(scratch) / "site", driver="pulumi", variables=variables, **settings) as site:
            yield Installation(site, minio, bucket.bucket)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=200)
    parser.add_argument("--at-once", type=int, default=8)
    parser.add_argument("--pairs", type=int, default=16, help="cycles compared afterwards, on each side")
    options = parser.parse_args()
    with hub_server() as hub, installation(hub.url) as used, ThreadPoolExecutor(options.at_once) as pool:
        hub.add("org/tiny", tiny())
        started = time.perf_counter()
        list(pool.map(Installation.cycle, [used] * options.count))
        wall = time.perf_counter() - started
        done = sum(record["status"] == "torndown" and not record["error"] for record in used.site.run("list"))
        left = used.leftovers()
        print(f"{done} of {options.count} deployed and torn down in {wall:.0f} s: {86400 * done / wall:,.0f} a day")
        print(f"Left behind: {left or 'nothing'}", flush=True)

        # A machine's speed drifts in an hour, so the start is run again, at the same time as the end.
        with installation(hub.url) as new:
            new.cycle()  # which makes its schema and its state
            seconds = list(pool.map(Installation.cycle, [new, used] * options.pairs))
    first, last = median(seconds[::2]), median(seconds[1::2])
    print(f"One takes {first:.1f} s in a new installation and {last:.1f} s in the used one: {last / first:.2f}x")
    raise SystemExit(done != options.count or bool(left))


if __name__ == "__main__":
    main()
