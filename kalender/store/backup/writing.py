"""Writing a backup."""

import asyncio
import io
import json
import os
import re
import tempfile
from contextlib import suppress
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

from kalender.errors import OwnerError
from kalender.settings import Settings
from kalender.store import migrations
from kalender.store.backup.named_files import FOLDER, find_named, places_to_add
from kalender.store.backup.passphrase import encrypt
from kalender.store.backup.tables import dump_tables
from kalender.store.database import Store
from kalender.store.lease import key_lease

FORMAT = 1


async def make_backup(settings: Settings, store: Store, passphrase: str | None) -> bytes:
    """Made in memory, so that with a passphrase the key touches no disk in the clear."""
    if passphrase is not None and not passphrase.strip():
        raise OwnerError("the passphrase is blank, so it would protect nothing")
    async with key_lease(store):
        archive = await asyncio.to_thread(_archive, settings, store)
    return await asyncio.to_thread(encrypt, archive, passphrase) if passphrase else archive


def _archive(settings: Settings, store: Store) -> bytes:
    home, named = settings.home, find_named(settings, store)
    secret = settings.backup_passphrase_file  # In a plain backup, it would open all the others.
    key, stream = store.secret(), io.BytesIO()
    with ZipFile(stream, "w", ZIP_DEFLATED, strict_timestamps=False) as archive:
        manifest = {"format": FORMAT, "revision": migrations.HEAD, "named": named}
        archive.writestr("manifest.json", json.dumps(manifest))
        archive.writestr("secret.key", f"{key}\n")
        with store.explained():
            dump_tables(store.engine, archive)
        for name in "settings.toml", "calendars":
            _add(archive, home / name, Path(name), secret)
        for place in places_to_add(named, home):
            _add(archive, home / place, FOLDER / place, secret)
    return stream.getvalue()


def save_backup(backup: bytes, file: Path) -> None:
    """`file` appears whole or not at all, readable only by its owner."""
    try:
        with tempfile.TemporaryDirectory(dir=file.parent, prefix=".kalender-") as folder:
            draft = Path(folder, "backup")
            draft.touch(0o600)
            with draft.open("r+b") as stream:
                stream.write(backup)
                stream.flush()
                os.fsync(stream.fileno())
            draft.replace(file)
    except OSError as error:
        raise OwnerError(f"{file} was not written: {error.strerror}") from error


def _add(archive: ZipFile, path: Path, name: Path, secret: Path | None) -> None:
    """Folders are entries too, since an empty one is an empty calendar."""
    if re.search(r"[\ud800-\udfff]", path.name):
        raise OwnerError(f"the name of {path} is not in UTF-8, as a backup needs it: rename it")
    if secret and path.name == secret.name and path.resolve() == secret.resolve():
        return
    if path.is_symlink() and path.parent.resolve().is_relative_to(os.path.realpath(path)):
        return  # A link to a folder that it is in has no end.
    with suppress(FileNotFoundError):  # An event may be deleted meanwhile.
        if path.is_file() or path.is_dir():
            archive.write(path, name)
        if path.is_dir():
            for child in sorted(path.iterdir()):
                _add(archive, child, name / child.name, secret)
