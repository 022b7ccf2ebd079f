"""From a loopback Hub at 100 MB/s into MinIO: the one stream, beside download, then quantize, then upload."""

import os
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import boto3
import httpx

from benchmarks.processes import SEATRIAL, machine, measure
from benchmarks.quantize import llama_shaped
from tests.support.stand_ins.hub import hub_server
from tests.support.stores import minio_server, new_bucket

REPO = "benchmark/llama-3gb"


def timed(step: Callable[[], object]) -> float:
    start = time.perf_counter()
    step()
    return time.perf_counter() - start


def download(url: str, names: list[str], folder: Path) -> None:
    folder.mkdir()
    for name in names:
        address = f"{url}/{REPO}/resolve/main/{name}"
        with httpx.stream("GET", address, follow_redirects=True) as answer, (folder / name).open("wb") as file:
            file.writelines(answer.raise_for_status().iter_raw())


def upload(folder: Path, bucket: str) -> None:
    s3 = boto3.client("s3")
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda path: s3.upload_file(str(path), bucket, f"serial/{path.name}"), folder.iterdir()))


def main() -> None:
    print(machine(), end="\n\n")
    source = llama_shaped.on_disk()
    for name in [name for name in os.environ if name.startswith(("AWS_", "HF_"))]:
        del os.environ[name]
    os.environ.update(AWS_ACCESS_KEY_ID="benchmark", AWS_SECRET_ACCESS_KEY="benchmark", AWS_DEFAULT_REGION="us-east-1")
    with (
        tempfile.TemporaryDirectory(dir=source.parent) as scratch,
        minio_server(Path(scratch, "minio")) as minio,
        hub_server() as hub,
    ):
        os.environ.update(HF_ENDPOINT=hub.url, HF_HOME=scratch, AWS_ENDPOINT_URL=minio)
        hub.add(REPO, source)
        hub.bytes_per_second = 100e6
        store, original, quantized = new_bucket(minio), Path(scratch, "original"), Path(scratch, "quantized")
        legs = {
            "download": timed(lambda: download(hub.url, [path.name for path in source.iterdir()], original)),
            "quantize": measure([SEATRIAL, "quantize", original, quantized, "--scheme", "int8"]).seconds,
            "upload": timed(lambda: upload(quantized, store.bucket)),
        }
        stream = measure([SEATRIAL, "quantize", REPO, f"{store.url}/stream", "--scheme", "int8"])
    rows = {f"{leg} alone": seconds for leg, seconds in legs.items()}
    rows |= {"one after another": sum(legs.values()), "`seatrial quantize`, one stream": stream.seconds}
    print("| int8 | seconds | over the slowest leg |\n|---|---|---|")
    for name, seconds in rows.items():
        print(f"| {name} | {seconds:.1f} | {seconds / max(legs.values()):.2f}x |")
    print(f"\nThe stream took {stream.cpu_seconds:.1f} CPU seconds and {stream.peak_mib:.0f} MiB.")


if __name__ == "__main__":
    main()
