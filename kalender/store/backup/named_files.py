"""Files in the home that an account or a setting names, such as an .ics file or a certificate."""

import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, select, update

from kalender.settings import Settings
from kalender.store.database import Store
from kalender.store.tables.core import accounts
from kalender.store.vault import KeyLost, Vault

FOLDER = "files"
"""Where a backup has them, unless they are in `calendars`."""


def find_named(settings: Settings, store: Store) -> dict[str, str]:
    """Each path as it is stored, with its place in the home."""
    files = settings.metrics_token_file, settings.feedback_url_file, settings.backup_passphrase_file
    texts = [str(file) for file in files if file]
    for _, values in _account_settings(store.read(select(accounts)), store.vault):
        texts += (value for value in values.values() if isinstance(value, str))
    return {
        text: path.relative_to(home).as_posix()
        for text in texts
        for home in (settings.home, settings.home.resolve())
        if home in (path := Path(os.path.normpath(text))).parents
    }


def places_to_add(named: Mapping[str, str]) -> list[Path]:
    """Those that lie neither in `calendars` nor in one another."""
    places = {Path("calendars"), *map(Path, named.values())}
    return sorted(p for p in places - {Path("calendars")} if places.isdisjoint(p.parents))


def move_named(
    named: Mapping[str, str], staged: Path, home: Path, way_back: ExitStack
) -> list[str]:
    """Put the unpacked files into the home, over none that is there. Returns notes."""
    notes = []
    for place in (place for place in places_to_add(named) if (staged / place).exists()):
        if os.path.lexists(home / place):
            notes.append(f"This home keeps its {place}, and the backup's is not restored.")
            continue
        (staged / place).chmod(0o700 if (staged / place).is_dir() else 0o600)
        (home / place).parent.mkdir(0o700, parents=True, exist_ok=True)
        shutil.move(staged / place, home / place)
        way_back.callback(shutil.move, home / place, staged / place)
    return notes


def redirect_accounts(named: Mapping[str, str], db: Connection, vault: Vault, home: Path) -> None:
    """Have the accounts use the restored files, and not those of the old home."""
    for account_id, values in _account_settings(db.execute(select(accounts)).all(), vault):
        moved = {k: str(home / named[v]) for k, v in values.items() if str(v) in named}
        if moved:
            sealed = bytes(vault.seal(values | moved))
            db.execute(update(accounts).where(accounts.c.id == account_id).values(settings=sealed))


def _account_settings(rows: Any, vault: Vault) -> Iterator[tuple[str, dict[str, Any]]]:
    for row in rows:
        with suppress(KeyLost):  # One damaged account must not cost the backup.
            yield row.id, vault.unseal(row.settings)
