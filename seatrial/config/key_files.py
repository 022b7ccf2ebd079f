"""The secret key of an environment that was given none, which one machine keeps under SEATRIAL_HOME."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


class KeyFiles:
    def __init__(self, folder: Path) -> None:
        self._current, self._previous = folder / "secret.key", folder / "previous-secret.key"

    def read(self) -> tuple[str, str | None]:
        """The current key, made if need be, and during a rotation the previous one."""
        if not self._current.exists():
            # Of several processes that try at once, one wins, and nobody sees half a file.
            with self._new_key() as draft, suppress(FileExistsError):
                self._current.hardlink_to(draft)
        # In this order, a rotation that begins between the two reads cannot hide the old key.
        current = self._current.read_text().strip()
        try:
            return current, self._previous.read_text().strip()
        except FileNotFoundError:
            return current, None

    def begin_rotation(self) -> None:
        """Keeps the key as the previous one and makes a new one, unless an unfinished rotation has done so."""
        current, previous = self.read()
        if previous not in (None, current):
            return
        with suppress(FileExistsError):
            self._previous.hardlink_to(self._current)
        with self._new_key() as draft:
            draft.replace(self._current)

    def forget_previous(self) -> None:
        self._previous.unlink(missing_ok=True)

    @contextmanager
    def _new_key(self) -> Iterator[Path]:
        self._current.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        draft = self._current.with_name(f".{secrets.token_hex(8)}")
        draft.touch(0o600)
        try:
            draft.write_text(secrets.token_urlsafe(32))
            yield draft
        finally:
            draft.unlink(missing_ok=True)
