"""One open account: its credentials, and the deadlines, retries and limits of its hooks."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import Any, TypeVar

from pydantic import ValidationError
from sqlalchemy import select, update

from kalender.accounts import approvals
from kalender.accounts.hooks import AccountHooks, catching_bugs
from kalender.accounts.plugins import PluginError, Provider
from kalender.accounts.records import Account
from kalender.accounts.writes import Move, Write, Written
from kalender.provider import (
    AccountContext,
    Calendar,
    Credentials,
    Listing,
    NotFound,
    ProviderError,
    Throttled,
    Unavailable,
    Window,
)
from kalender.settings import Settings
from kalender.store import Store, StoreError
from kalender.store.lease import lease
from kalender.store.tables.core import accounts

T = TypeVar("T")
Guard = Callable[[], None]

_SLOWEST_LISTING_SECONDS = 120
_SAVING_SECONDS = 50
_PAUSES = (0.2, 0.6)
_THROTTLED_PAUSES = (1, 2, 4, 8)


class TimedOut(Unavailable):
    """The host stopped waiting."""


async def guarded(work: Awaitable[T], seconds: float, what: str = "the plugin's code") -> T:
    """Await plugin code, which may hang or raise anything. `what` names it in the error."""
    try:
        async with asyncio.timeout(seconds):
            return await catching_bugs(work, what)
    except TimeoutError:
        raise TimedOut(f"no answer within {seconds:g} seconds") from None


class Session:
    def __init__(self, settings: Settings, store: Store, account: Account, provider: Provider):
        self.account = account
        self.provider = provider
        self._hooks = AccountHooks(provider)
        self._settings = settings
        self._store = store
        self._resume_at = 0.0
        self._concurrency = provider.info.capabilities.concurrency
        self._slots = asyncio.Semaphore(self._concurrency)
        self._slot_taken_at = 0.0

    @property
    def _deadline(self) -> float:
        return self._settings.read_deadline

    @property
    def patience(self) -> float:
        """After this many seconds a hook may be hanging, and nobody new waits behind it."""
        return self._deadline / 2

    async def open(self, *, first_time: bool) -> None:
        row = self._row()
        try:
            settings = self.provider.info.settings(**self._store.vault.unseal(row.settings))
        except ValidationError as error:
            keys = ", ".join(str(fault["loc"][0]) for fault in error.errors() if fault["loc"])
            raise PluginError(
                f"the account's settings ({keys}) are missing or no longer valid: run "
                f"`kalender account login {self.account.name}`"
            ) from None
        context = AccountContext(
            name=self.account.name,
            zone=self._settings.time_zone,
            addresses=self.account.addresses,
            folder=self._settings.home / "calendars" / self.account.name,
            credentials=self._store.vault.unseal(row.credentials),
            read_deadline=self._deadline,
            renew=self._renew,
            ask=partial(approvals.ask, self._store.vault, self.account.name),
        )
        await guarded(self._hooks.open(settings, context, first_time=first_time), 60)

    async def close(self) -> None:
        with suppress(ProviderError):
            await guarded(self._hooks.close(), 5)

    async def list_calendars(self) -> list[Calendar]:
        listed = await self.read(AccountHooks.list_calendars, _SLOWEST_LISTING_SECONDS)
        limit = min((c.capabilities.concurrency for c in listed), default=self._concurrency)
        if limit < self._concurrency:
            self._concurrency, self._slots = limit, asyncio.Semaphore(limit)
        return listed

    async def list_events(self, calendar: Calendar, window: Window) -> Listing:
        return await self.read(
            lambda hooks: hooks.list_events(calendar, window), _SLOWEST_LISTING_SECONDS
        )

    async def read(self, call: Callable[[AccountHooks], Awaitable[T]], seconds: float = 0) -> T:
        """Call a hook that is safe to repeat, with retries for as long as the deadline allows.

        Each try may take `seconds`, or else the deadline.
        """
        seconds = seconds or self._deadline
        deadline = time.monotonic() + self._deadline
        attempt = 0
        while True:
            try:
                async with self._turn(seconds):
                    return await guarded(call(self._hooks), seconds)
            except Unavailable as error:
                pause = pause_after(error, attempt)
                if pause is None or time.monotonic() + pause >= deadline:
                    raise
            await asyncio.sleep(pause)
            attempt += 1

    async def write(self, calendar: Calendar, write: Write, guard: Guard | None) -> Written:
        """Call the write's hook once. `guard` runs when nothing is left to wait for."""
        if isinstance(write, Move) and write.source != calendar.key:
            calendar = await self._calendar(write.source)
        seconds = 3 * self._deadline
        async with self._turn(seconds):
            if guard:
                guard()
            return await guarded(self._hooks.write(calendar, write), seconds)

    async def _calendar(self, key: str) -> Calendar:
        """For a write that has not been sent."""
        try:
            listed = await self.list_calendars()
        except Unavailable as error:
            error.no_effect = True
            raise
        if found := next((each for each in listed if each.key == key), None):
            return found
        raise NotFound("the calendar is gone")

    @asynccontextmanager
    async def _turn(self, seconds: float) -> AsyncIterator[None]:
        """Wait out any pause that the service has asked for, and then for a free slot."""
        pause = self._resume_at - time.monotonic()
        if pause > self._deadline:
            message = f"the service asked for a pause of {pause:.0f} more seconds"
            raise Throttled(message, pause, no_effect=True)
        if pause > 0:
            await asyncio.sleep(pause)
        if self._slots.locked() and time.monotonic() - self._slot_taken_at > self.patience:
            self._slots = asyncio.Semaphore(self._concurrency)
        slots = self._slots
        try:
            async with asyncio.timeout(seconds):
                await slots.acquire()
        except TimeoutError:
            raise TimedOut(f"no answer within {seconds:g} seconds", no_effect=True) from None
        self._slot_taken_at = time.monotonic()
        try:
            yield
        except Throttled as error:
            resume_at = time.monotonic() + min(error.retry_after or 0, 3600)
            self._resume_at = max(self._resume_at, resume_at)
            raise
        finally:
            slots.release()

    async def _renew(self, refresh: Callable[[Credentials], Awaitable[Credentials]]) -> Credentials:
        async def renew() -> Credentials:
            async with lease(self._store, f"credentials {self.account.id}", wait=60):
                row = self._row()
                stored = self._store.vault.unseal(row.credentials)
                renewed = dict(await refresh(stored))
                if renewed != stored:
                    await self._save_credentials(row.revision, renewed)
                return renewed

        return await asyncio.shield(renew())  # A deadline must not lose a rotated token.

    async def _save_credentials(self, revision: str, credentials: Credentials) -> None:
        """Outlasts a database that is busy for a while, as the service may have ended the old."""
        saving = (
            update(accounts)
            .where(accounts.c.id == self.account.id, accounts.c.revision == revision)
            .values(credentials=self._store.vault.seal(credentials))
        )
        deadline = time.monotonic() + _SAVING_SECONDS
        while True:
            try:
                await self._store.write(saving)
                return
            except StoreError:
                if time.monotonic() > deadline:
                    raise
                await asyncio.sleep(0.5)

    def _row(self) -> Any:
        rows = self._store.read(select(accounts).where(accounts.c.id == self.account.id))
        if not rows:
            raise NotFound("the account has been removed")
        return rows[0]


def pause_after(error: Unavailable, attempt: int) -> float | None:
    """How long to wait before trying again, or None once it has been tried enough."""
    throttled = isinstance(error, Throttled)
    pauses = _THROTTLED_PAUSES if throttled else _PAUSES
    if attempt >= len(pauses):
        return None
    asked = error.retry_after if isinstance(error, Throttled) else None
    return pauses[attempt] if asked is None else asked
