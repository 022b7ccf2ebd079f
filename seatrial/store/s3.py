"""The store as a prefix in a bucket, on AWS or a compatible endpoint."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any, TypeVar

from seatrial.errors import Corrupt, MissingFile, SeatrialError, StoreError
from seatrial.store import UPLOADING, Location, Purged, Store, Write
from seatrial.store.parts import UPLOADS_AT_ONCE, PartBuffer, part_size
from seatrial.store.s3_client import client_for, request

if TYPE_CHECKING:
    from mypy_boto3_s3.type_defs import CompletedPartTypeDef, ObjectIdentifierTypeDef

COPY_PART = 256 * 2**20

T = TypeVar("T")


class S3Store(Store):
    def __init__(self, location: Location) -> None:
        super().__init__(location)
        self._s3 = client_for(location)
        self._bucket, self._prefix = location.bucket, location.prefix

    def files(self) -> dict[str, int]:
        found = self._list("list_objects_v2", "Contents", Delimiter="/")
        return {item["Key"].removeprefix(self._prefix): item["Size"] for item in found}

    def folders(self) -> list[str]:
        found = self._list("list_objects_v2", "CommonPrefixes", Delimiter="/")
        return [item["Prefix"].removeprefix(self._prefix).rstrip("/") for item in found]

    def read(self, name: str) -> bytes:
        return self._ask("read", name, lambda: self._s3.get_object(**self._at(name))["Body"].read())

    def read_into(self, name: str, start: int, buffer: memoryview) -> None:
        if not buffer:
            return
        span = f"bytes={start}-{start + len(buffer) - 1}"
        data = self._ask("read", name, lambda: self._s3.get_object(**self._at(name), Range=span)["Body"].read())
        if len(data) != len(buffer):
            raise Corrupt(f"{self.location.url}/{name} ends early. It was cut short, or changed while it was read.")
        buffer[:] = data

    @contextmanager
    def writer(self, name: str, size: int) -> Iterator[Write]:
        if size <= part_size(size):
            whole = bytearray()
            yield whole.extend
            self._put(name, bytes(whole))
            return
        with self._upload(name) as (upload, parts):

            def send(number: int, data: bytes) -> None:
                sent = self._ask("write", name, lambda: self._s3.upload_part(**upload, PartNumber=number, Body=data))
                parts.append({"PartNumber": number, "ETag": sent["ETag"]})

            with PartBuffer(part_size(size), send) as buffer:
                yield buffer.write

    def copy_from(self, source: Location, name: str, size: int) -> bool:
        if not source.is_s3 or source.endpoint_url != self.location.endpoint_url:
            return False
        origin: Any = {"Bucket": source.bucket, "Key": source.prefix + name}
        if size <= COPY_PART:
            self._ask("copy", name, lambda: self._s3.copy_object(**self._at(name), CopySource=origin))
            return True
        with self._upload(name) as (upload, parts), ThreadPoolExecutor(2 * UPLOADS_AT_ONCE) as pool:

            def copy(start: int) -> CompletedPartTypeDef:
                number, span = start // COPY_PART + 1, f"bytes={start}-{min(start + COPY_PART, size) - 1}"
                arguments = {**upload, "PartNumber": number, "CopySource": origin, "CopySourceRange": span}
                copied = self._ask("copy", name, lambda: self._s3.upload_part_copy(**arguments))
                return {"PartNumber": number, "ETag": copied["CopyPartResult"]["ETag"]}

            parts.extend(pool.map(copy, range(0, size, COPY_PART)))
        return True

    def delete(self, name: str) -> None:
        self._ask("delete", name, lambda: self._s3.delete_object(**self._at(name)))

    def abort_upload(self, name: str) -> None:
        self._ask("delete", name, lambda: self._abort_lost(name))
        self.delete(name + UPLOADING)

    def purge(self) -> Purged:
        keys = [item["Key"] for item in self._list("list_objects_v2", "Contents")]
        marked = [key.removesuffix(UPLOADING) for key in keys if key.endswith(UPLOADING)]
        uploads = {
            (upload["Key"], upload["UploadId"])
            for prefix in (self._prefix, *marked)
            for upload in self._list("list_multipart_uploads", "Uploads", Prefix=prefix)
        }
        for key, upload_id in uploads:
            self._abort(key.removeprefix(self._prefix), upload_id)
        targets = self._versions() or [{"Key": key} for key in keys]
        for start in range(0, len(targets), 1000):
            self._delete_batch(targets[start : start + 1000])
        return Purged(files=len(keys) - len(marked), uploads=len(uploads))

    @contextmanager
    def _upload(self, name: str) -> Iterator[tuple[dict[str, Any], list[CompletedPartTypeDef]]]:
        # MinIO lists open uploads only by exact key, so an empty object marks each before it starts.
        self._put(name + UPLOADING, b"")
        upload, tries = self._at(name), 0
        parts: list[CompletedPartTypeDef] = []

        def start() -> str:
            nonlocal tries
            tries += 1
            if tries > 1:
                self._abort_lost(name)
            return self._s3.create_multipart_upload(**self._at(name))["UploadId"]

        upload["UploadId"] = self._ask("write", name, start)
        try:
            yield upload, parts
            parts.sort(key=lambda part: part["PartNumber"])
            self._complete(name, upload, parts)
        except BaseException:
            with suppress(SeatrialError):  # the marker then stays, and leads a later purge to the upload
                self._abort(name, upload["UploadId"])
                self.delete(name + UPLOADING)
            raise
        self.delete(name + UPLOADING)

    def _abort_lost(self, name: str) -> None:
        """Aborts uploads whose ids we never heard: the answer to a start was lost, or their writer was killed."""
        key = self._prefix + name
        for upload in self._s3.list_multipart_uploads(Bucket=self._bucket, Prefix=key).get("Uploads", []):
            if upload["Key"] == key:
                self._abort(name, upload["UploadId"])

    def _complete(self, name: str, upload: dict[str, Any], parts: list[CompletedPartTypeDef]) -> None:
        try:
            self._ask(
                "write", name, lambda: self._s3.complete_multipart_upload(**upload, MultipartUpload={"Parts": parts})
            )
        except MissingFile:
            # The first try went through and its answer was lost, if the file is there.
            if name not in self.files():
                raise

    def _abort(self, name: str, upload_id: str) -> None:
        with suppress(MissingFile):
            self._ask("delete", name, lambda: self._s3.abort_multipart_upload(**self._at(name), UploadId=upload_id))

    def _versions(self) -> list[ObjectIdentifierTypeDef]:
        """Old versions cost as much as files. Empty where the store has no such listing."""
        try:
            found = self._list("list_object_versions", "Versions", "DeleteMarkers")
        except StoreError as error:
            if "NotImplemented" in str(error) or "AccessDenied" in str(error):
                return []
            raise
        if all(item.get("VersionId", "null") == "null" for item in found):
            return []
        return [{"Key": item["Key"], "VersionId": item["VersionId"]} for item in found]

    def _delete_batch(self, targets: list[ObjectIdentifierTypeDef]) -> None:
        try:
            answer = self._ask(
                "delete", "", lambda: self._s3.delete_objects(Bucket=self._bucket, Delete={"Objects": targets})
            )
            if not answer.get("Errors"):
                return
        except StoreError:
            pass  # older stores refuse boto3's checksum on this call
        for target in targets:
            arguments: dict[str, Any] = {"Bucket": self._bucket, **target}
            self._ask("delete", target["Key"].removeprefix(self._prefix), self._s3.delete_object, **arguments)

    def _list(self, operation: Any, *fields: str, **options: str) -> list[dict[str, Any]]:
        def pages() -> list[dict[str, Any]]:
            arguments = {"Bucket": self._bucket, "Prefix": self._prefix, **options}
            found = self._s3.get_paginator(operation).paginate(**arguments)
            return [item for page in found for field in fields for item in page.get(field, [])]

        return self._ask("list", "", pages)

    def _put(self, name: str, data: bytes) -> None:
        self._ask("write", name, lambda: self._s3.put_object(**self._at(name), Body=data))

    def _at(self, name: str) -> dict[str, Any]:
        return {"Bucket": self._bucket, "Key": self._prefix + name}

    def _ask(self, action: str, name: str, call: Callable[..., T], **arguments: Any) -> T:
        return request(f"{action} {self.location.url}/{name}", lambda: call(**arguments))
