"""All accounts of one process: each is opened at first use, and read in parallel."""

import asyncio
import time
from collections.abc import Callable, Coroutine, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import Any, TypeVar

from kalender.accounts import plugins
from kalender.accounts.cache import ReadCache
from kalender.accounts.directory import Directory
from kalender.accounts.events import whole_characters
from kalender.accounts.reading import LiveCalendar, Reading
from kalender.accounts.records import Account, KnownCalendar
from kalender.accounts.session import Session, TimedOut, guarded
from kalender.accounts.tasks import Tasks
from kalender.accounts.writer import Writer
from kalender.errors import OwnerError
from kalender.provider import Calendar, EventRef, ProviderError, Window
from kalender.settings import Settings
from kalender.store import Store, StoreError

T = TypeVar("T")


class Accounts:
    def __init__(
        self,
        settings: Settings,
        store: Store,
        clock: Callable[[], float],
        find_plugin: Callable[[str], object] = plugins.import_plugin,
    ) -> None:
        self.settings = settings
        self.store = store
        self.clock = clock
        self.directory = Directory(store)
        self.written = asyncio.Event()
        """Set after each write of this process, for whoever wants to follow it up."""
        self.last_success: dict[str, float] = {}
        """By an account's id, when this process last read one of its calendars."""
        self._find_plugin = find_plugin
        self._providers: dict[str, plugins.Provider] = {}
        self._open: dict[Account, asyncio.Task[ReadCache]] = {}
        self._late = Tasks()

    async def provider(self, name: str) -> plugins.Provider:
        if name not in self._providers:
            plugin = await asyncio.to_thread(self._find_plugin, name)
            self._providers[name] = await guarded(
                plugins.load(plugin), 60, f"the plugin {name}, on loading,"
            )
        return self._providers[name]

    async def refresh(self, account: Account, *, first_time: bool = False) -> list[Calendar]:
        """List an account's calendars now, and register new ones."""
        cache = await self._cache(account, first_time=first_time)
        cache.invalidate(login_too=True)
        return await cache.calendars()

    async def adopt(self, account: Account, listed: Sequence[Calendar]) -> None:
        """Open a new account, and register the calendars that a trial of its login listed."""
        await self._cache(account, first_time=True)
        storable = [replace(each, name=whole_characters(each.name)) for each in listed]
        await self.directory.register(account, storable)

    async def create_calendar(self, account: Account, name: str, key: str) -> Calendar:
        """Make a calendar at the service, and register it. `key` makes a retry safe."""
        session = (await self._cache(account)).session
        seconds = 3 * self.settings.read_deadline
        created = await session.read(lambda hooks: hooks.create_calendar(name, key), seconds)
        await self.refresh(account)
        return created

    async def read(
        self,
        calendars: Sequence[KnownCalendar],
        window: Window,
        *,
        live: bool = False,
        deadline: float | None = None,
    ) -> list[Reading]:
        """One reading for each calendar. With `live`, the provider is asked whatever is at hand."""
        if live:
            for cache in self._ready({calendar.account for calendar in calendars}):
                cache.invalidate()

        ask_again_until = time.monotonic() + (deadline or 0) - self.settings.read_deadline

        async def events(known: KnownCalendar) -> Reading:
            cache = await self._cache(known.account)
            listed, listing, read_at = await cache.events(known, window)
            while listing.loading and time.monotonic() < ask_again_until:
                await asyncio.sleep(0.1)
                listed, listing, read_at = await cache.events(known, window)
            if not (listing.loading or listing.needs_approval or listing.unbounded_problems):
                account = known.account.id
                self.last_success[account] = max(read_at, self.last_success.get(account, 0))
            return Reading(known, LiveCalendar(known, listed), listing, read_at)

        async def reading(known: KnownCalendar) -> Reading:
            try:
                return await self._in_time(events(known), deadline)
            except (ProviderError, OwnerError) as failure:
                return Reading(known, failure=failure)

        return list(await asyncio.gather(*map(reading, calendars)))

    async def writer(self, known: KnownCalendar) -> Writer:
        """The way to one calendar's single events, to read them live and to write them."""

        async def find() -> Writer:
            cache = await self._cache(known.account)
            calendar = LiveCalendar(known, await cache.calendar(known))
            announce = partial(self._announce_write, cache, known)
            return Writer(cache.session, calendar, self.settings.read_deadline, announce)

        return await self._in_time(find())

    async def free_busy(
        self, account: Account, addresses: Sequence[str], window: Window
    ) -> Mapping[str, Sequence[tuple[datetime, datetime]]]:
        async def ask() -> Mapping[str, Sequence[tuple[datetime, datetime]]]:
            session = (await self._cache(account)).session
            return await session.read(lambda hooks: hooks.free_busy(addresses, window))

        return await self._in_time(ask())

    async def tidy(self) -> None:
        """Forget old reads, and close accounts that were removed or have logged in anew."""
        for cache in self._ready(set(self._open)):
            cache.expire()
        await self._close(set(self._open) - set(self.directory.accounts()))

    async def reopen(self) -> None:
        """Open each account anew at its next use, as after a change of the time zone."""
        await self._close(set(self._open))

    async def close(self) -> None:
        await self._late.cancel()
        await self._close(set(self._open))

    async def _announce_write(
        self, cache: ReadCache, known: KnownCalendar, changed: EventRef | None
    ) -> None:
        """Make the next read, in this process and in any other, ask the provider."""
        with suppress(StoreError):  # The write stands, and others see it within the minute.
            await self.directory.count_write(known, changed)
        cache.invalidate(known)
        self.written.set()

    async def _in_time(self, work: Coroutine[Any, Any, T], seconds: float | None = None) -> T:
        """Stop waiting at the deadline, but let the work go on so that the next call has it."""
        seconds = seconds or self.settings.read_deadline
        task = self._late.start(work)
        await asyncio.wait([task], timeout=seconds)
        if not task.done() or task.cancelled():
            raise TimedOut(f"no answer within {seconds:g} seconds")
        return task.result()

    async def _cache(self, account: Account, *, first_time: bool = False) -> ReadCache:
        async def open_account() -> ReadCache:
            try:
                provider = await self.provider(account.provider)
                session = Session(self.settings, self.store, account, provider)
                await session.open(first_time=first_time)
            except BaseException:
                self._open.pop(account, None)
                raise
            return ReadCache(session, self.directory, self.clock)

        if account not in self._open:
            self._open[account] = asyncio.create_task(open_account())
        return await asyncio.shield(self._open[account])

    def _ready(self, accounts: set[Account]) -> list[ReadCache]:
        opening = (self._open.get(account) for account in accounts)
        return [task.result() for task in opening if task and task.done()]

    async def _close(self, accounts: set[Account]) -> None:
        opening = [self._open.pop(account) for account in accounts]
        for task in opening:
            task.cancel()
        for opened in await asyncio.gather(*opening, return_exceptions=True):
            if isinstance(opened, ReadCache):
                await opened.close()
