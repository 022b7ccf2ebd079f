"""Taking a submission away. Each step reports what it finds, never what the record remembers."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from functions.pipeline.hold import Hold
from seatrial.config.environment import Environment
from seatrial.errors import Conflict, Corrupt, SeatrialError, StoreError, Unavailable
from seatrial.prepared.manifest import read_manifest
from seatrial.registry.entry import Entry
from seatrial.store import Location
from seatrial.submission.lifecycle import Status


def finish(hold: Hold) -> None:
    if not hold.entry.is_blend:
        remove_everything(hold)
    if hold.entry.status is Status.TEARING_DOWN:
        hold.become(Status.TORNDOWN, hold.entry.reason, settled=True)
    else:
        hold.update(settled=True)


def stop(hold: Hold) -> None:
    if not hold.entry.is_blend:
        stop_service(hold)
    hold.update(settled=True)


def remove_everything(hold: Hold) -> None:
    with _freeing_the_gpu(hold):
        if is_anothers(hold.platform.environment, hold.entry):
            hold.log(_anothers(hold.entry), "WARNING")
            return
        hold.update(prepared=False)
        delete_service(hold)
    delete_model(hold)


def delete_service(hold: Hold) -> None:
    with hold.stage("DeleteService"), hold.stack():
        hold.platform.services.destroy(hold.entry.service, hold)


def delete_model(hold: Hold) -> None:
    environment, service = hold.platform.environment, hold.entry.service
    with hold.stage("DeleteModel"):
        found = [
            files.open().purge() for files in (environment.model_files(service), environment.reward_files(service))
        ]
        Location.of(str(environment.work_folder(service))).open().purge()
        files, uploads = sum(purged.files for purged in found), sum(purged.uploads for purged in found)
        if files or uploads:
            hold.log(f"Deleted {files} files and aborted {uploads} open uploads")
        else:
            hold.log("Found no files or open uploads left")


def stop_service(hold: Hold) -> None:
    services, entry = hold.platform.services, hold.entry
    with hold.stage("StopService"), _freeing_the_gpu(hold), hold.stack():
        if has_files(hold.platform.environment, entry):
            services.up(hold.platform.spec(entry, serving=False), entry.driver, hold)
        else:  # `up` refuses a stack without its files, and the GPU must be freed all the same
            services.destroy(entry.service, hold)


def clear_partial_files(hold: Hold) -> None:
    environment, entry = hold.platform.environment, hold.entry
    if is_anothers(environment, entry):
        raise Conflict(_anothers(entry))
    environment.model_files(entry.service).open().purge()
    environment.reward_files(entry.service).open().purge()


def has_files(environment: Environment, entry: Entry) -> bool:
    places = [_model_files(environment, entry)]
    if entry.model[1].reward:
        places.append(environment.reward_files(entry.service))
    try:
        return all(read_manifest(place.open()) for place in places)
    except Corrupt:
        return False


def is_anothers(environment: Environment, entry: Entry) -> bool:
    """True when the files under this name were made by a different registry, as after a wrong restore."""
    try:
        manifest = read_manifest(_model_files(environment, entry).open())
    except Corrupt:
        return False
    return manifest is not None and manifest.owner != entry.uid


def _model_files(environment: Environment, entry: Entry) -> Location:
    """Under other settings the files would seem to be gone, and a teardown would report success and leak them."""
    here = environment.model_files(entry.service)
    if entry.files and entry.files != environment.models and here.open().is_empty():
        with suppress(StoreError, Unavailable):  # a store that was given up must not block the record for ever
            if not (entry.files / entry.service).open().is_empty():
                raise Conflict(
                    f"The files of {entry.id} are in {entry.files.url}, and these settings name "
                    f"{environment.models.url}. Use the stack file and variables that it was submitted with."
                )
    return here


@contextmanager
def _freeing_the_gpu(hold: Hold) -> Iterator[None]:
    """The files and the state can wait for a store that fails. The service costs money meanwhile."""
    try:
        yield
    except (StoreError, Unavailable):
        with suppress(SeatrialError):
            hold.log("Removing the service by name, so that it costs nothing meanwhile", "WARNING")
            hold.check()
            hold.platform.services.remove(hold.entry.service, hold)
        raise


def _anothers(entry: Entry) -> str:
    return f"The files of {entry.service} belong to another registry, so they were left alone. Check the database URL."
