"""Restoring a backup to an empty home, whole or not at all."""

import filecmp
import io
import json
import os
import re
import shutil
import tempfile
import zlib
from contextlib import ExitStack, closing
from itertools import product
from pathlib import Path, PurePosixPath
from zipfile import BadZipFile, ZipFile

from sqlalchemy import Connection, select
from sqlalchemy.exc import IntegrityError, InvalidRequestError

from kalender.errors import OwnerError
from kalender.settings import Settings
from kalender.store import migrations
from kalender.store.backup.named_files import FOLDER, redirect_accounts
from kalender.store.backup.passphrase import decrypt, is_encrypted
from kalender.store.backup.tables import load_tables
from kalender.store.backup.writing import FORMAT
from kalender.store.database import Store
from kalender.store.key import SecretKey
from kalender.store.tables import metadata
from kalender.store.vault import Vault

_DAMAGE = (BadZipFile, zlib.error, EOFError, LookupError, TypeError, ValueError, RuntimeError)
_OF_THE_OLD_HOME = re.compile(
    rb"""(?im)^[ \t]*["']?(?:kalender_)?(database_url(?:_file)?|secret_key(?:_file)?)\b"""
)


def restore_backup(settings: Settings, backup: bytes, passphrase: str) -> list[str]:
    """Returns what the owner should know of the restored settings and key."""
    try:
        zipped = decrypt(backup, passphrase) if is_encrypted(backup) else backup
        with ZipFile(io.BytesIO(zipped)) as archive:
            revision, named = _manifest(archive)
            _check_key(settings, _key(archive))
            killed = list(settings.home.glob(".restore-*"))
            with (
                closing(Store(settings)) as store,
                tempfile.TemporaryDirectory(dir=settings.home, prefix=".restore-") as folder,
                ExitStack() as way_back,
            ):
                staged = Path(folder, "new")
                notes = _stage(archive, settings, staged, named)
                with store.transaction() as db:
                    _check_empty(db, settings.home, resuming=bool(killed))
                    load_tables(db, archive, revision)
                    redirect_accounts(named, db, Vault(_key(archive)), settings.home)
                    notes += _keep_other_key(store.key, _key(archive), way_back)
                    _move_in(staged, settings.home, way_back)
                    _merge(Path(folder, FOLDER), settings.home, way_back)
                way_back.pop_all()
    except (*_DAMAGE, IntegrityError, InvalidRequestError):
        raise OwnerError(
            "the file is damaged or was not written by `kalender backup`, so nothing was restored"
        ) from None
    for left in killed:  # Each has a key in it.
        shutil.rmtree(left, ignore_errors=True)
    return notes


def _manifest(archive: ZipFile) -> tuple[str, dict[str, str]]:
    """The revision of the tables, and the files that accounts and settings name."""
    manifest = json.loads(archive.read("manifest.json"))
    if manifest["format"] > FORMAT or manifest["revision"] > migrations.HEAD:
        raise OwnerError("the backup was written by a newer kalender: upgrade this one")
    if not re.fullmatch(r"(?!0000)[0-9]{4}", manifest["revision"]):
        raise ValueError("no schema revision")
    named = dict(manifest.get("named", {}))
    for place in named.values():
        _inside(place)
    return manifest["revision"], named


def _inside(name: str) -> PurePosixPath:
    path = PurePosixPath(name)
    if path.is_absolute() or ".." in path.parts:
        raise ValueError("a path leaves the home")
    return path


def _key(archive: ZipFile) -> str:
    return archive.read("secret.key").decode("utf-8-sig", "replace").strip()


def _check_key(settings: Settings, key: str) -> None:
    if settings.secret_key and settings.secret_key.get_secret_value().strip() != key:
        raise OwnerError(
            "the key in the settings (KALENDER_SECRET_KEY or its _FILE) is not the backup's: "
            "unset it, and the backup's is used"
        )


def _check_empty(db: Connection, home: Path, *, resuming: bool) -> None:
    """A home that was only looked at has a database and perhaps a key, and is still empty.

    A restore that was killed may also have moved calendars in.
    """
    tables = (table for table in metadata.sorted_tables if table.name != "facts")
    has_rows = any(db.scalar(select(1).select_from(table).limit(1)) for table in tables)
    if has_rows or (not resuming and any((home / "calendars").glob("*"))):
        raise OwnerError(
            f"the home {home} or its database is not empty, and a restore overwrites nothing: "
            "set KALENDER_HOME to a new folder, and any KALENDER_DATABASE_URL to a new database"
        )


def _stage(archive: ZipFile, settings: Settings, staged: Path, named: dict[str, str]) -> list[str]:
    """Unpack the files beside their places. No entry can become a link or leave the folder."""
    staged.mkdir()
    (files := staged.with_name(FOLDER)).mkdir()
    unpacked_in = {FOLDER: files.parent, "calendars": files}  # So both end up in `files`.
    for entry in archive.infolist():
        if folder := unpacked_in.get(_inside(entry.filename).parts[0]):
            archive.extract(entry, folder)
    if not settings.secret_key:
        _write_private(staged / "secret.key", archive.read("secret.key"))
    if "settings.toml" not in archive.namelist():
        return []
    # Left as they are, those lines would lead the new home back to the old database and key.
    stored = archive.read("settings.toml").removeprefix(b"\xef\xbb\xbf")
    text = _OF_THE_OLD_HOME.sub(rb"# \g<0>", stored)
    # In these settings, a relative path starts at the home.
    for (path, place), quote in product(named.items(), "\"'"):
        text = text.replace(f"{quote}{path}{quote}".encode(), json.dumps(place).encode())
    notes = [
        f"The {name.decode().lower()} in the backup's settings is commented out."
        for name in _OF_THE_OLD_HOME.findall(stored)
    ]
    if (settings.home / "settings.toml").exists():
        _write_private(staged / "settings.restored.toml", text)
        return [
            *notes,
            "This home keeps its settings.toml; the backup's is settings.restored.toml.",
        ]
    _write_private(staged / "settings.toml", text)
    return notes


def _write_private(file: Path, data: bytes) -> None:
    file.touch(0o600)
    file.write_bytes(data)


def _keep_other_key(key: SecretKey, restored: str, way_back: ExitStack) -> list[str]:
    """An empty database does not show that the home's key is unused: another may need it."""
    if not (key.is_own and key.file.exists()) or key.read() == restored:
        return []
    kept = key.set_aside()
    way_back.callback(kept.rename, key.file)
    return [f"The key that was here is kept as {kept.name}. Delete it if no database needs it."]


def _move_in(staged: Path, home: Path, way_back: ExitStack) -> None:
    for new in sorted(staged.iterdir()):
        place, aside = home / new.name, staged.parent / new.name
        if place.exists():
            shutil.move(place, aside)
            way_back.callback(shutil.move, aside, place)
        shutil.move(new, place)
        way_back.callback(shutil.move, place, new)


def _merge(new: Path, place: Path, way_back: ExitStack) -> None:
    """Move calendars and named files in. A folder that is there may be a mount, so it stays."""
    if new.is_dir() and place.is_dir():
        for child in sorted(new.iterdir()):
            _merge(child, place / child.name, way_back)
    elif not os.path.lexists(place):
        new.chmod(0o700 if new.is_dir() else 0o600)
        shutil.move(new, place)
        way_back.callback(shutil.move, place, new)
    elif not (place.exists() and filecmp.cmp(new, place, shallow=False)):
        raise OwnerError(
            f"nothing was restored, as the backup has another {place} than this home: move it away"
        )
