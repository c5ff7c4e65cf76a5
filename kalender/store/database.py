"""The store: one database, read in place and written from a thread."""

import asyncio
import re
import secrets
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from importlib import import_module
from typing import Any, TypeVar

from sqlalchemy import Connection, Executable, Table, select
from sqlalchemy.exc import DBAPIError, IntegrityError

from kalender.errors import OwnerError
from kalender.settings import Settings
from kalender.store.engine import connect, lock_sqlite
from kalender.store.key import SecretKey
from kalender.store.migrations import migrate
from kalender.store.tables.core import facts
from kalender.store.vault import KeyLost, Vault, fingerprint

T = TypeVar("T")

_KEY_RECORD = select(facts.c.value).where(facts.c.name == "key")
_KEY_RECORD_HELD = _KEY_RECORD.with_for_update(read=True)


class StoreError(OwnerError):
    """The database cannot be used just now."""


ID = re.compile(r"[0-9a-f]{20}")
"""What `new_id` gives."""


def new_id() -> str:
    return secrets.token_hex(10)


class Store:
    def __init__(self, settings: Settings) -> None:
        self.key = SecretKey(settings)
        self._vault: Vault | None = None
        try:
            settings.home.mkdir(mode=0o700, parents=True, exist_ok=True)
            settings.home.chmod(0o700)
        except OSError as error:
            raise OwnerError(
                f"{settings.home} cannot be the home ({error.strerror}): set KALENDER_HOME"
            ) from error
        self.engine = connect(settings)
        # Its own threads, so that a write never queues behind the parsing of a calendar.
        # SQLite keeps no queue for its lock, so among several threads a pause or a revocation
        # could be overtaken by any number of a sync's writes.
        self._is_sqlite = self.engine.dialect.name == "sqlite"
        self._writers = ThreadPoolExecutor(1 if self._is_sqlite else 16, "store")
        with self.explained():
            migrate(self.engine)

    def close(self) -> None:
        self._writers.shutdown()
        self.engine.dispose()

    def read(self, query: Executable) -> Sequence[Any]:
        """Readers never wait for writers in either database, so this needs no thread."""
        with self.explained(), self.engine.connect() as connection:
            return connection.execute(query).all()

    async def write(self, *statements: Executable) -> int:
        """Run statements in one transaction, and return how many rows the last one touched."""
        return await self.transact(lambda db: [db.execute(s).rowcount for s in statements][-1])

    async def transact(self, work: Callable[[Connection], T]) -> T:
        asked = time.monotonic()

        def run() -> T:
            with self.transaction(waited=time.monotonic() - asked) as connection:
                return work(connection)

        return await asyncio.get_running_loop().run_in_executor(self._writers, run)

    def upsert(self, table: Table) -> Any:
        """An INSERT with the `on_conflict_…` methods, which both dialects have."""
        return import_module(f"sqlalchemy.dialects.{self.engine.dialect.name}").insert(table)

    async def drop_old_pages(self) -> None:
        """Overwrite what SQLite's file and journal still hold of earlier transactions."""

        def checkpoint() -> None:
            with self.explained(), self.engine.connect() as connection:
                connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")

        if self._is_sqlite:
            await asyncio.get_running_loop().run_in_executor(self._writers, checkpoint)

    @property
    def vault(self) -> Vault:
        """Loaded at first use and until that works, so a key that is put back needs no restart."""
        if self._vault is None:
            secret, record = self._present_key()
            vault = Vault(secret, self.check_key)
            vault.change_key(secret, record)
            self._vault = vault
        return self._vault

    def secret(self) -> str:
        """The key that the database is sealed with now."""
        return self._present_key()[0]

    def check_key(self) -> None:
        """Raise `KeyLost` unless this process has the right key, or can load it."""
        if self.vault.key_record != self._key_record():
            self.vault.change_key(*self._present_key())

    @contextmanager
    def explained(self) -> Iterator[None]:
        """Turn a failing database into a message. A broken constraint is the caller's to word."""
        try:
            yield
        except IntegrityError:
            raise
        except DBAPIError as error:
            cause = str(error.orig).strip().partition("\n")[0]
            raise StoreError(
                f"the database cannot be used ({cause}): check that its disk has room, that no "
                "other program holds it locked, and that its server is up"
            ) from error

    @contextmanager
    def transaction(self, waited: float = 0) -> Iterator[Connection]:
        """It blocks while others write, so where an event loop runs, use `transact`."""
        with self.explained(), self.engine.begin() as connection:
            if self._is_sqlite:
                lock_sqlite(connection, waited)
            # Held to the end, so that no rotation passes over what is sealed here.
            record = connection.scalar(_KEY_RECORD_HELD)
            if self._vault and record and record != self._vault.key_record:
                self._vault.change_key(self.key.matching(record), record)
            yield connection

    def _present_key(self) -> tuple[str, str]:
        """The key and its record. A rotation between reading the two is no lost key."""
        while True:
            record = self._key_record()
            try:
                return self.key.matching(record), record
            except KeyLost:
                if record == self._key_record():
                    raise

    def _key_record(self) -> str:
        """A new database takes the key that is there, or a new one."""
        if not (rows := self.read(_KEY_RECORD)):
            value = fingerprint(self.key.read_or_create())
            first = self.upsert(facts).values(name="key", value=value)
            with self.transaction() as db:
                db.execute(first.on_conflict_do_nothing())
                rows = db.execute(_KEY_RECORD).all()
        return str(rows[0].value)
