"""Files in the home that an account or a setting names, such as an .ics file or a certificate."""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, select, update

from kalender.settings import Settings
from kalender.store.database import Store
from kalender.store.tables.core import accounts
from kalender.store.vault import KeyLost, Vault

FOLDER = "files"
"""Where a backup has them, unless they are in `calendars`."""
_CALENDARS = Path("calendars")


def find_named(settings: Settings, store: Store) -> dict[str, str]:
    """Each path as it is stored, with its place in the home. Links count as what they lead to."""
    texts = [
        str(file) for file in (settings.metrics_token_file, settings.feedback_url_file) if file
    ]
    for _, values in _account_settings(store.read(select(accounts)), store.vault):
        texts += (value for value in values.values() if isinstance(value, str))
    real = {t: Path(os.path.realpath(t)) for t in texts if Path(t).is_absolute() and "\0" not in t}
    # The calendars may be on another disk.
    folders = {place: (settings.home / place).resolve() for place in (Path(), _CALENDARS)}
    return {
        text: (place / path.relative_to(folder)).as_posix()
        for place, folder in folders.items()
        for text, path in real.items()
        if path.is_relative_to(folder)
    }


def places_to_add(named: Mapping[str, str], home: Path) -> list[Path]:
    """Those that lie neither in `calendars` nor in one another."""
    places = {_CALENDARS, *map(Path, named.values())}
    if Path() in places:  # The home itself is a folder of calendars.
        found = (p for p in home.iterdir() if p.is_dir() or p.suffix.lower() == ".ics")
        places = (places - {Path()}) | {Path(p.name) for p in found if p.name[0] != "."}
    return sorted(p for p in places - {_CALENDARS} if places.isdisjoint(p.parents))


def redirect_accounts(named: Mapping[str, str], db: Connection, vault: Vault, home: Path) -> None:
    """Have the accounts use the restored files, and not those of the old home."""
    for account_id, values in _account_settings(db.execute(select(accounts)).all(), vault):
        moved = {k: str(home / named[v]) for k, v in values.items() if str(v) in named}
        if moved:
            sealed = vault.seal(values | moved)
            db.execute(update(accounts).where(accounts.c.id == account_id).values(settings=sealed))


def _account_settings(rows: Any, vault: Vault) -> Iterator[tuple[str, dict[str, Any]]]:
    for row in rows:
        with suppress(KeyLost):  # One damaged account must not cost the backup.
            yield row.id, vault.unseal(row.settings)
