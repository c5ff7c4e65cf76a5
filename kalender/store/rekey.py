"""Changing the key: rotating one that works, and going on after one is lost for good."""

from contextlib import suppress

from sqlalchemy import Connection, Table, Update, bindparam, delete, select, update

from kalender.errors import OwnerError
from kalender.settings import SHORTEST_KEY
from kalender.store.database import Store, new_id
from kalender.store.key import new_secret
from kalender.store.tables import metadata
from kalender.store.tables.columns import Sealed
from kalender.store.tables.core import accounts, created_events, facts
from kalender.store.vault import KeyLost, Vault, fingerprint

_BATCH = 500


def check_rotation(store: Store, secret: str | None) -> None:
    """Raise unless `rotate_key` can go ahead."""
    store.check_key()
    if secret is None and not store.key.is_own:
        raise OwnerError(
            "the key comes from your settings, so kalender cannot replace it there. Put a new "
            "random key in a file, and run `kalender rotate-key --new-key-file FILE`"
        )
    if secret is not None and len(secret) < SHORTEST_KEY:
        raise OwnerError(f"the new key needs at least {SHORTEST_KEY} characters, all random")
    if secret == store.secret():
        raise OwnerError("the new key is the present one")


async def rotate_key(store: Store, secret: str | None = None) -> None:
    """Seal everything under `secret` or else a random key, whole or not at all."""
    check_rotation(store, secret)
    new = secret or new_secret()

    def rotate(db: Connection) -> None:
        present = store.vault.key_record
        record = store.vault.key_record_for(new)
        db.execute(_recording(record))  # First: it waits for other writers, and holds them off.
        if store.key.is_own:
            store.key.stage(new, present)
        vault = Vault(store.key.matching(present))
        vault.change_key(new, record)
        for table in metadata.sorted_tables:
            for column in _sealed_columns(table):
                _reseal(db, vault, table, column)

    await store.transact(rotate)
    if store.key.is_own:
        store.check_key()
    await store.drop_old_pages()


def check_key_is_lost(store: Store) -> None:
    try:
        store.check_key()
    except KeyLost:
        return
    raise OwnerError("the key works, so there is nothing to reset: `rotate-key` changes it")


async def reset_key(store: Store) -> None:
    """Drop what the old key sealed. Each account stays, with empty settings and credentials."""
    check_key_is_lost(store)
    if store.key.is_own and store.key.file.exists():  # It may be another home's.
        store.key.file.rename(f"{store.key.file}.{new_id()[:6]}.old")
    secret = store.key.read_or_create()
    nothing = Vault(secret).seal({})
    sealed = [t for t in reversed(metadata.sorted_tables) if _sealed_columns(t)]
    await store.write(
        *(delete(table) for table in sealed if table is not accounts),
        delete(created_events),  # It knows events by digests under the old key.
        update(accounts).values(settings=nothing, credentials=nothing, revision=new_id()),
        _recording(fingerprint(secret)),
    )


def _recording(key_record: str) -> Update:
    return update(facts).where(facts.c.name == "key").values(value=key_record)


def _sealed_columns(table: Table) -> list[str]:
    return [column.name for column in table.c if isinstance(column.type, Sealed)]


def _reseal(db: Connection, vault: Vault, table: Table, name: str) -> None:
    column = table.c[name]
    keys = {f"key{n}": key for n, key in enumerate(list(table.primary_key) or [column])}
    rows = select(column.label("old"), *(key.label(label) for label, key in keys.items()))
    this_row = (key == bindparam(label) for label, key in keys.items())
    replace = update(table).where(*this_row).values({name: bindparam("new")})
    found = db.execute(rows.where(column.is_not(None)).execution_options(yield_per=_BATCH))
    for batch in found.mappings().partitions():
        resealed = []
        for row in batch:
            with suppress(KeyLost):  # A damaged value must not keep the rest under the old key.
                resealed.append({**row, "new": vault.reseal(row["old"])})
        if resealed:
            db.execute(replace, resealed)
