"""Leases: one holder at a time for a name, among all processes that share the database.

A lease is a lock that the database keeps for a connection. It needs no renewing, and a dead
holder's is free at once.
"""

import asyncio
import hashlib
import sqlite3
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import (
    AbstractAsyncContextManager,
    asynccontextmanager,
    closing,
    contextmanager,
    suppress,
)
from pathlib import Path

from sqlalchemy import func, select
from sqlalchemy.exc import DBAPIError

from kalender.errors import OwnerError
from kalender.store.database import Store, StoreError
from kalender.store.owner import copy_owner


class LeaseTaken(OwnerError):
    """Someone else holds the lease."""


@asynccontextmanager
async def lease(store: Store, name: str, wait: float = 0) -> AsyncIterator[None]:
    """Hold `name` for the block, waiting up to `wait` seconds for its present holder."""
    number = int.from_bytes(hashlib.sha256(name.encode()).digest()[:7])
    attempt = _sqlite_lock if store.engine.dialect.name == "sqlite" else _advisory_lock
    deadline = time.monotonic() + wait
    while True:
        with attempt(store, number) as held:
            if held:
                yield
                return
        if time.monotonic() >= deadline:
            raise LeaseTaken("another kalender process is at the same work: try again shortly")
        await asyncio.sleep(0.03)


def key_lease(store: Store) -> AbstractAsyncContextManager[None]:
    """Backups and changes of the key take turns."""
    return lease(store, "key", wait=300)


@contextmanager
def _sqlite_lock(store: Store, number: int) -> Iterator[bool]:
    """SQLite locks whole files, so each lease has an empty database of its own."""
    folder = Path(f"{store.engine.url.database}-leases")
    file = folder / f"{number:x}"
    try:
        folder.mkdir(exist_ok=True)
        lock = sqlite3.connect(file, timeout=0, isolation_level=None)
    except (OSError, sqlite3.Error) as error:
        raise StoreError(f"no lease can be kept in {folder}: {error}") from error
    for made in (folder, file):
        copy_owner(Path(str(store.engine.url.database)), made)
    with closing(lock):
        with suppress(sqlite3.OperationalError):
            lock.execute("PRAGMA journal_mode = OFF")
            lock.execute("BEGIN IMMEDIATE")
        yield lock.in_transaction


@contextmanager
def _advisory_lock(store: Store, number: int) -> Iterator[bool]:
    with store.explained():
        connection = store.engine.connect().execution_options(isolation_level="AUTOCOMMIT")
    with connection:
        with store.explained():
            held = bool(connection.scalar(select(func.pg_try_advisory_lock(number))))
        try:
            yield held
        finally:
            if held:
                with suppress(DBAPIError):  # A lost connection has released it already.
                    connection.execute(select(func.pg_advisory_unlock(number)))
