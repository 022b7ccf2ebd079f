"""The first release's code meets today's manifests, as it does in a predictor image that was not rebuilt."""

import os
import subprocess
import sys

from seatrial.store import Location
from tests.support.models import quantized
from tests.support.release import as_release
from tests.support.stores import new_bucket

VERIFY = """
import sys
from seatrial.errors import SeatrialError
from seatrial.manifest import read_manifest
from seatrial.store import Location
from seatrial.transfer import verify

for place in sys.argv[1:]:
    store = Location.model_validate_json(place).open()
    try:
        verify(store, read_manifest(store))
        print("verified")
    except SeatrialError as error:
        print(error)
"""


def test_the_release_verifies_a_bucket_and_asks_for_an_upgrade_at_a_folder(tmp_path, tiny_model, minio):
    bucket, folder = new_bucket(minio), Location.of(str(tmp_path / "prepared"))
    places = [
        quantized(tiny_model, bucket / "quantized"),
        quantized(tiny_model, folder),
        quantized(folder.url, bucket / "copied"),
    ]
    command = [sys.executable, "-P", "-c", VERIFY, *(place.model_dump_json() for place in places)]
    done = subprocess.run(command, env=os.environ | as_release(), stdout=subprocess.PIPE, text=True, check=True)
    refusal = f"{folder.url}/seatrial-manifest.json has format 2, and this Seatrial reads 1. Upgrade it."
    assert done.stdout.splitlines() == ["verified", refusal, "verified"]
