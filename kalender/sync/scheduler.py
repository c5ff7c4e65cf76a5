"""Running the syncs inside a server. When each is due stands in the store, for all processes."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from kalender import logs
from kalender.accounts.hub import Accounts
from kalender.errors import OwnerError
from kalender.store.lease import LeaseTaken
from kalender.sync.records import Sync, latest, load
from kalender.sync.run import Run, holding

__all__ = ["running"]

_LOOK_SECONDS = 2.0
"""How soon another process's write, or a sync that it added, is noticed."""
_SETTLE_SECONDS = 0.1
"""Writes in quick succession lead to one run."""
_STORE_PAUSE_SECONDS = 30


@asynccontextmanager
async def running(accounts: Accounts, look_seconds: float = _LOOK_SECONDS) -> AsyncIterator[None]:
    """Run each sync when it is due, for as long as the block runs."""
    task = asyncio.create_task(_Scheduler(accounts, look_seconds).forever())
    try:
        yield
    finally:
        task.cancel()  # A run may end anywhere, as the next one picks up after a crash.
        await asyncio.wait([task])


class _Scheduler:
    def __init__(self, accounts: Accounts, look_seconds: float) -> None:
        self._accounts = accounts
        self._look_seconds = look_seconds
        self._running: set[str] = set()
        self._writing: dict[str, str] = {}
        """The target of each sync that is writing just now."""

    async def forever(self) -> None:
        written = self._accounts.written
        async with asyncio.TaskGroup() as runs:
            while True:
                written.clear()
                for sync in await self._due():
                    self._running.add(sync.id)
                    runs.create_task(self._run(sync))
                with suppress(TimeoutError):
                    async with asyncio.timeout(self._look_seconds):
                        await written.wait()
                await asyncio.sleep(min(_SETTLE_SECONDS, self._look_seconds))

    async def _due(self) -> list[Sync]:
        try:
            syncs = load(self._accounts)
        except Exception as error:
            await _wait_out("the syncs", error)
            return []
        now, busy = self._accounts.clock(), set(self._writing.values())
        # A calendar that is being filled with copies is read once that is over.
        idle = (s for s in syncs if s.id not in self._running and s.source.id not in busy)
        return [sync for sync in idle if sync.is_due(now)]

    async def _run(self, due: Sync) -> None:
        def writing(_done: int, _total: int) -> None:
            self._writing[due.id] = due.target.id

        try:
            async with holding(self._accounts.store, due, wait=0):
                sync = latest(self._accounts, due)  # Another process may just have run it.
                if sync and sync.is_due(self._accounts.clock()):
                    look_back = self._is_time_to_look_back(sync)
                    run = Run(self._accounts, sync, look_back=look_back, progress=writing)
                    report = await run.carry_out()
                    if report.error and report.error != sync.error:
                        logs.warn(
                            "a sync failed", subject=sync.name, reason="`kalender doctor` says why"
                        )
                    self._accounts.written.set()  # A write may have come in the meantime.
        except LeaseTaken:
            pass
        except Exception as error:
            self._writing.pop(due.id, None)
            await _wait_out(due.name, error)
        finally:
            self._running.discard(due.id)
            self._writing.pop(due.id, None)

    def _is_time_to_look_back(self, sync: Sync) -> bool:
        """Whether to read the originals before the window: after a write, and once an hour."""
        hours = (moment // 3600 for moment in (self._accounts.clock(), sync.last_success or 0))
        return bool(sync.writes) or len(set(hours)) > 1


async def _wait_out(subject: str, error: Exception) -> None:
    """Log a failure of the store, and pause here, as the store cannot hold the pause."""
    if isinstance(error, OwnerError):
        logs.warn("syncs cannot run", subject=subject, reason=str(error))
    else:
        logs.crashed("the syncs' scheduler crashed", error)
    await asyncio.sleep(_STORE_PAUSE_SECONDS)
