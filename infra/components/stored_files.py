"""A submission's stored files as a resource: quantize writes them, and the stack adopts and later removes them."""

from seatrial.errors import MissingFile
from seatrial.prepared.manifest import Manifest, read_manifest
from seatrial.store import Location

TYPE = "seatrial:index:StoredFiles"


def adopt(location: Location) -> Manifest:
    if manifest := read_manifest(location.open()):
        return manifest
    raise MissingFile(
        f"The files of {location.url.rpartition('/')[2]} are missing or incomplete: they have no manifest. "
        "Prepare them with `seatrial submit SOURCE --no-deploy`, or `seatrial resubmit ID`."
    )
