"""Changing the key: rotating one that works, and going on after one is lost for good."""

import os
from collections.abc import Iterator
from contextlib import suppress
from threading import Event

from sqlalchemy import Connection, Table, Update, delete, func, select, text, update

from kalender.errors import OwnerError
from kalender.settings import SHORTEST_KEY
from kalender.store.database import Store, new_id
from kalender.store.key import new_secret
from kalender.store.lease import key_lease
from kalender.store.tables import metadata
from kalender.store.tables.columns import Sealed
from kalender.store.tables.core import accounts, created_events, facts, written_texts
from kalender.store.vault import KeyLost, Vault, fingerprint

_BATCH_ROWS = 2000
_BATCH_BYTES = 4_000_000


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
    new, abandoned = secret or new_secret(), Event()

    def rotate(db: Connection) -> None:
        present, record = store.secret(), store.vault.key_record_for(new)
        db.execute(_recording(record))  # First: it waits for other writers, and holds them off.
        if store.key.is_own:
            store.key.stage(present, new)
        vault = Vault(present)
        vault.change_key(new, record)
        for _ in _reseal(db, vault):
            if abandoned.is_set():  # Ctrl-C ends the waiting for this thread, not the thread.
                raise InterruptedError

    async with key_lease(store):
        check_rotation(store, secret)
        try:
            await store.transact(rotate)
        finally:
            abandoned.set()
        if store.key.is_own:
            store.check_key()
        await store.drop_old_pages()


def check_key_is_lost(store: Store) -> None:
    try:
        store.check_key()
    except KeyLost as error:
        if isinstance(cause := error.__cause__, OSError) and not isinstance(
            cause, FileNotFoundError
        ):
            raise OwnerError(
                f"{store.key.file} cannot be read ({cause.strerror}), but may be the right key: "
                "let this user read it, or else move it away"
            ) from error
        return
    raise OwnerError("the key works, so there is nothing to reset: `rotate-key` changes it")


async def reset_key(store: Store) -> None:
    """Drop what the old key sealed. Each account stays, with empty settings and credentials."""
    async with key_lease(store):
        check_key_is_lost(store)
        if store.key.is_own and os.path.lexists(store.key.file):
            store.key.set_aside()
        secret = store.key.read_or_create()
        nothing = Vault(secret).seal({})
        sealed = [t for t in reversed(metadata.sorted_tables) if _sealed_columns(t)]
        await store.write(
            *(delete(table) for table in sealed if table is not accounts),
            *map(delete, (created_events, written_texts)),  # They hold digests under the old key.
            update(accounts).values(settings=nothing, credentials=nothing, revision=new_id()),
            _recording(fingerprint(secret)),
        )
        await store.drop_old_pages()


def _recording(key_record: str) -> Update:
    return update(facts).where(facts.c.name == "key").values(value=key_record)


def _sealed_columns(table: Table) -> list[str]:
    return [column.name for column in table.c if isinstance(column.type, Sealed)]


def _reseal(db: Connection, vault: Vault) -> Iterator[None]:
    """Seal every value anew, and yield after each batch.

    All other writes wait meanwhile, so rows are found in the quickest way: by their place.
    """
    place = "rowid" if db.dialect.name == "sqlite" else "ctid"
    for table in metadata.sorted_tables:
        for name in _sealed_columns(table):
            column = table.c[name]
            largest = db.scalar(select(func.max(func.length(column)))) or 1
            size = min(_BATCH_ROWS, _BATCH_BYTES // largest + 1)
            rows = select(text(place), column).where(column.is_not(None))
            with db.execute(rows.execution_options(yield_per=size)) as found:
                for batch in found.partitions():
                    resealed = {}
                    for where, old in batch:
                        with suppress(KeyLost):  # A damaged value must not hold up the rest.
                            resealed[where] = vault.reseal(old)
                    if resealed:
                        _replace(db, table.name, name, resealed)
                    yield


def _replace(db: Connection, table: str, column: str, by_place: dict[object, bytes]) -> None:
    if db.dialect.name == "sqlite":
        statement = f'UPDATE "{table}" SET "{column}" = ? WHERE rowid = ?'
        db.exec_driver_sql(statement, [(new, place) for place, new in by_place.items()])
        return
    db.exec_driver_sql(
        f'UPDATE "{table}" SET "{column}" = given.new '
        "FROM unnest(%(places)s::tid[], %(values)b::bytea[]) AS given (place, new) "
        "WHERE ctid = given.place AND ctid = ANY(%(places)s::tid[])",
        {"places": list(by_place), "values": list(by_place.values())},
    )
