"""Where the secret key is: in the home's `secret.key`, unless the settings give it."""

import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path

from kalender.settings import Settings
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
            return read_key_file(self.file)
        except OSError as error:
            raise self._lost(f"cannot be read ({error.strerror})") from error

    def read_or_create(self) -> str:
        if self.is_own and not self.file.exists():
            try:
                _write_once(self.file, new_secret())
            except OSError as error:
                raise self._lost(f"cannot be written ({error.strerror})") from error
        return self.read()

    def matching(self, key_record: str) -> str:
        """The key that the database is sealed with. A staged one is put in its place now."""
        wanted = key_record.partition(" ")[0]
        with suppress(OSError):
            staged = self._staged(wanted)
            secret = read_key_file(staged)
            with suppress(OSError):  # Another process was first, or the key is a mount.
                staged.replace(self.file.resolve())
            return secret
        if fingerprint(secret := self.read()) != wanted:
            raise self._lost("is not the one that this database is sealed with")
        return secret

    def stage(self, secret: str, key_record: str) -> None:
        """Put a new key beside the present one, before the database is sealed with it.

        Whenever the process dies, the key that the database then needs is on the disk.
        """
        in_use = self._staged(key_record.partition(" ")[0])
        for unused in set(in_use.parent.glob(self._staged("*").name)) - {in_use}:
            unused.unlink()
        _write_once(self._staged(fingerprint(secret)), secret)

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


def read_key_file(file: Path) -> str:
    return file.read_text("utf-8-sig", "replace").strip()


def _write_once(file: Path, secret: str) -> None:
    """Write a key, whole or not at all, unless another process has just done so."""
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", dir=file.parent) as draft:  # Mode 0600.
        draft.write(f"{secret}\n")
        draft.flush()
        os.fsync(draft.fileno())
        with suppress(FileExistsError):
            file.hardlink_to(draft.name)
    if os.name == "posix":  # The name, too, has to outlast a power cut.
        folder = os.open(file.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
