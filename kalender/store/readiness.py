"""Whether the store can take a call, found out without writing to it while all is well."""

import asyncio
import os
import secrets
import shutil
import time
from pathlib import Path

from sqlalchemy import delete, false, update

from kalender import logs
from kalender.errors import OwnerError
from kalender.store.database import Store, StoreError
from kalender.store.tables.core import access_log, facts

_ROOM_BYTES = 256 * 1024
"""A few calls' worth. With less, some still fit in the write-ahead log and others fail."""
_TRIAL_BYTES = 96 * 1024
"""More than a call writes."""
_SECONDS_AFTER_SUCCESS = 0.2
_SECONDS_AFTER_FAILURE = 1


class Readiness:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._in_doubt = False
        self._checking = asyncio.Lock()
        self._next_check = 0.0
        self._trouble = ""

    def doubt(self) -> None:
        """Note that a write has failed. Only a trial write ends the doubt."""
        if not self._trouble:
            self._next_check = 0
        self._in_doubt = True

    async def check(self) -> None:
        """Raise `StoreError` or `KeyLost` unless a call can be served."""
        self._check_room()
        if self._in_doubt:
            await self._try_writing()
            self._in_doubt = False
        # This takes the locks that a call needs, and changes nothing.
        await self._store.write(update(access_log).where(false()).values(outcome=""))
        self._store.check_key()

    async def is_ready(self) -> bool:
        """The outcome of a recent `check`, which any number may ask for. The log says why not."""
        async with self._checking:
            if time.monotonic() >= self._next_check:
                try:
                    await self.check()
                    trouble, pause = "", _SECONDS_AFTER_SUCCESS
                except OwnerError as error:
                    trouble, pause = str(error), _SECONDS_AFTER_FAILURE
                if trouble and trouble != self._trouble:
                    logs.warn("calls cannot be served", reason=trouble)
                elif self._trouble and not trouble:
                    logs.warn("calls are served again")
                self._trouble, self._next_check = trouble, time.monotonic() + pause
            return not self._trouble

    def _check_room(self) -> None:
        url = self._store.engine.url
        if url.get_backend_name() != "sqlite":
            return
        file = Path(str(url.database))
        try:
            disk = shutil.disk_usage(file)  # SQLite itself would go on writing to a deleted file.
        except OSError as error:
            raise StoreError(f"{file} cannot be used ({error.strerror})") from None
        may_use_reserve = os.name == "posix" and os.geteuid() == 0
        free = disk.total - disk.used if may_use_reserve else disk.free
        if disk.total and free < _ROOM_BYTES:  # Some file systems tell no size.
            raise StoreError(f"the disk of {file} is full ({free // 1024} KB free): make room")

    async def _try_writing(self) -> None:
        """Finds what free space does not show: a quota, or the full disk of a database's server."""
        filler = {"value": secrets.token_urlsafe(_TRIAL_BYTES * 3 // 4)}
        row = self._store.upsert(facts).values(name="trial", **filler)
        await self._store.write(row.on_conflict_do_update(index_elements=["name"], set_=filler))
        await self._store.write(delete(facts).where(facts.c.name == "trial"))
