"""Where the secret key is: in the home's `secret.key`, unless the settings give it."""

import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path

from kalender.errors import OwnerError
from kalender.settings import Settings
from kalender.store.owner import copy_owner
from kalender.store.vault import KeyLost, fingerprint


class SecretKey:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.is_own = settings.secret_key is None
        """Whether kalender keeps it. One that the settings give is never written."""
        self.file = settings.secret_key_file or settings.home / "secret.key"

    def read(self) -> str:
        """A file is read each time, so that a key that is put there needs no restart."""
        if self._settings.secret_key and not self._settings.secret_key_file:
            return self._settings.secret_key.get_secret_value().strip()
        try:
            return _read(self.file)
        except OSError as error:
            raise self._lost(f"cannot be read ({error.strerror})") from error

    def read_or_create(self) -> str:
        if self.is_own and not self.file.exists():
            try:
                _write_once(self.file, new_secret(), owned_like=self.file.parent)
            except OSError as error:
                raise self._lost(f"cannot be written ({error.strerror})") from error
        return self.read()

    def matching(self, key_record: str) -> str:
        """The key that the database is sealed with. A staged one is put in its place now."""
        wanted = key_record.partition(" ")[0]
        with suppress(OSError):
            staged = self._staged(wanted)
            secret = _read(staged)
            with suppress(OSError):  # Another process was first.
                staged.replace(self.file.resolve())
            return secret
        if fingerprint(secret := self.read()) != wanted:
            raise self._lost("is not the one that this database is sealed with")
        return secret

    def stage(self, present: str, new: str) -> None:
        """Put a new key beside the present one, before the database is sealed with it.

        Whenever the process dies, the key that the database then needs is on the disk.
        """
        trial = self._staged(fingerprint(present))
        try:
            # A mounted file cannot be replaced, and what lies beside it may go with its container.
            _write_once(trial, present, owned_like=self.file)
            with suppress(FileNotFoundError):  # Another process has put it in its place.
                trial.replace(self.file.resolve())
            for unused in trial.parent.glob(self._staged("*").name):
                unused.unlink()
            _write_once(self._staged(fingerprint(new)), new, owned_like=self.file)
        except OSError as error:
            with suppress(OSError):
                if _read(self.file) == present:
                    trial.unlink()
            raise OwnerError(
                f"{self.file} cannot be replaced ({error.strerror}), so the key stays. If it is "
                "mounted, name it in KALENDER_SECRET_KEY_FILE and use `rotate-key --new-key-file`"
            ) from error

    def set_aside(self) -> Path:
        """Move the file out of the way without losing it, since it may be another database's."""
        return self.file.rename(f"{self.file}.{secrets.token_hex(3)}.old")

    def _staged(self, key_fingerprint: str) -> Path:
        return Path(f"{self.file.resolve()}.{key_fingerprint[:12]}.new")

    def _lost(self, what: str) -> KeyLost:
        in_file = self.is_own or self._settings.secret_key_file
        key = f"the key {self.file}" if in_file else "KALENDER_SECRET_KEY"
        return KeyLost(
            f"{key} {what}: put the right key there, which after `kalender rotate-key` is the new "
            "one. If it is gone for good, run `kalender reset-key`"
        )


def new_secret() -> str:
    return secrets.token_urlsafe(32)


def _read(file: Path) -> str:
    return file.read_text("utf-8-sig", "replace").strip()


def _write_once(file: Path, secret: str, owned_like: Path) -> None:
    """Write a key, whole or not at all, unless another process has just done so."""
    # Mode 0600. Named like a staged key, so that a rotation removes one that a kill left behind.
    with tempfile.NamedTemporaryFile(
        dir=file.parent, prefix=f"{file.name}.", suffix=".new"
    ) as draft:
        draft.write(f"{secret}\n".encode())
        draft.flush()
        copy_owner(owned_like, Path(draft.name))
        os.fsync(draft.fileno())
        with suppress(FileExistsError):
            file.hardlink_to(draft.name)
    if os.name == "posix":  # The name, too, has to outlast a power cut.
        folder = os.open(file.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
