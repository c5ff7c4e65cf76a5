"""One open account."""

import asyncio
import time
import uuid
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from importlib import import_module

from kalender.ical.edit import Collection
from kalender.provider import (
    AccountContext,
    Calendar,
    Credentials,
    Event,
    EventRef,
    Forbidden,
    Listing,
    LoginRequired,
    NotFound,
    Notify,
    ProviderError,
    Unavailable,
    Unsupported,
    Window,
    after_writing,
)
from kalender_caldav.cache import CalendarCache, ParsedCache
from kalender_caldav.calendars import Directory, Location
from kalender_caldav.client import Client, ServerFault, Software, check
from kalender_caldav.discovery import Principal, discover
from kalender_caldav.report_queue import ReportQueue
from kalender_caldav.resources import RemoteCalendar
from kalender_caldav.scheduling import Spans, as_mailed_by_sabre, busy_times
from kalender_caldav.settings import Service
from kalender_caldav.storage import CalendarStorage
from kalender_caldav.webdav import as_folder

_USABLE_DEADLINE = 0.9
"""The rest is for the host to build its answer."""


def open_session(service: Service, context: AccountContext) -> object:
    """What `open_account` returns, for the hooks of `kalender_caldav.hooks` alone to use."""
    return Session(service, context)


class Session:
    """Finds the account's calendars, and gives each a cache for reads and a storage for writes."""

    def __init__(self, service: Service, context: AccountContext) -> None:
        self._context = context
        self._client = Client(service)
        if username := context.credentials.get("username"):
            self._client.log_in_as(username)
        self._untried_username = "" if username else service.other_username
        self._parsed = ParsedCache()
        self._queue = ReportQueue()
        self._known: Directory | None = None
        self._caches: dict[str, CalendarCache] = {}
        self._listed_from = self._listed_at = 0.0

    @property
    def software(self) -> Software:
        return self._client.software

    async def close(self) -> None:
        await asyncio.gather(*(cache.close() for cache in self._caches.values()))
        await self._client.close()

    async def calendars(self) -> list[Calendar]:
        began = time.monotonic()
        try:
            calendars = await self._list()
        except NotFound:  # the home has moved
            self._known = None
            calendars = await self._list()
        self._listed_from, self._listed_at = began, time.monotonic()
        return calendars

    async def create_calendar(self, name: str, key: str) -> Calendar:
        creating = await asyncio.to_thread(import_module, "kalender_caldav.creating")
        segment = str(uuid.UUID(key))

        async def made() -> Calendar | None:
            # Open-Xchange and Zimbra list a new calendar under an address of their own choice.
            listed = await self.calendars()
            return next((c for c in listed if c.key.endswith(segment) or c.name == name), None)

        if calendar := await made():
            return calendar
        homes = (await self._directory()).principal.homes
        if not homes:
            raise Unsupported("This account is a single calendar, and has no place for another.")
        try:
            await creating.make_calendar(self._client, as_folder(homes[0]), segment, name)
        except (Forbidden, ServerFault):  # The request may have arrived twice, or half worked.
            with after_writing("the calendar may be made"):
                calendar = await made()
                if calendar and calendar.name == segment:  # Xandikos fails at a name with %.
                    location, _ = await self._locate(calendar)
                    check(await self._client.request("DELETE", location.url))
            if calendar is None:
                raise
            if calendar.name == segment:
                raise Unsupported("The server cannot store this name. Try a plainer one.") from None
            return calendar
        with after_writing("the calendar is made"):
            if calendar := await made():
                return calendar
            raise NotFound("the server does not list it yet")

    async def listing(self, calendar: Calendar, window: Window) -> Listing:
        if calendar.problem:
            raise ProviderError(calendar.problem)
        location, principal = await self._locate(calendar)
        address = str(location.url)
        if address not in self._caches:
            remote = RemoteCalendar(self._client, location.url, self._queue)
            own = self._own(principal)
            self._caches[address] = CalendarCache(remote, self._parsed, own)
        # Without a version, each list of the calendars calls for a new check.
        version = calendar.version or f"listed at {self._listed_at}"
        return await self._caches[address].listing(location, version, window, self._time_left())

    async def collection(self, calendar: Calendar, notify: Notify = "all") -> Collection:
        return (await self._open(calendar, notify))[0]

    async def edit(
        self, calendar: Calendar, notify: Notify, write: Callable[[Collection], Awaitable[Event]]
    ) -> Event:
        """Change an event, and return it with the guests marked who were not told."""
        collection, storage = await self._open(calendar, notify)
        event = await write(collection)
        return as_mailed_by_sabre(event, storage.last_read) if self.software == "sabre" else event

    async def move(
        self, calendar: Calendar, ref: EventRef, destination: str, version: str
    ) -> Event:
        _, source = await self._open(calendar)
        there, storage = await self._open(replace(calendar, key=destination))
        try:
            await source.move(ref.id, storage, version)
        except NotFound:  # an earlier request may have moved it
            with after_writing("the event may have been moved"), suppress(NotFound):
                return await there.get_event(ref)
            raise
        with after_writing("the event is moved and cannot be read"):
            return await there.get_event(ref)

    async def busy_times(self, addresses: Sequence[str], window: Window) -> dict[str, Spans]:
        principal = (await self._directory()).principal
        return await busy_times(self._client, principal, addresses, window)

    def _time_left(self) -> float:
        """Seconds until the host stops waiting. A list of calendars just before has used some."""
        seconds, now = self._context.read_deadline * _USABLE_DEADLINE, time.monotonic()
        used = now - self._listed_from if now - self._listed_at < 0.5 else 0
        return seconds - used if used < seconds else seconds

    async def _list(self) -> list[Calendar]:
        directory = await self._directory()
        began = time.monotonic()
        calendars = await directory.calendars()
        self._queue.calibrate(time.monotonic() - began, self._client.round_trip)
        present = {str(location.url) for location in directory.locations.values()}
        removed = [self._caches.pop(address) for address in self._caches.keys() - present]
        await asyncio.gather(*(cache.close() for cache in removed))
        return calendars

    async def _directory(self) -> Directory:
        if self._known is None:  # no lock: nobody should wait behind a discovery that hangs
            found = Directory(self._client, await self._discover())
            self._known = self._known or found
        return self._known

    async def _discover(self) -> Principal:
        """Try the other username once, and keep it if it works: refusals can lock an account."""
        username, self._untried_username = self._untried_username, ""
        try:
            return await discover(self._client)
        except LoginRequired:
            if not username:
                raise
        except BaseException:
            self._untried_username = username
            raise
        self._client.log_in_as(username)
        try:
            principal = await discover(self._client)
        except BaseException:
            self._client.log_in_as(self._client.service.username)
            raise

        async def remembered(_: Credentials) -> Credentials:
            return {"username": username}

        await self._context.renew(remembered)
        return principal

    async def _locate(self, calendar: Calendar) -> tuple[Location, Principal]:
        if self._known is None or calendar.key not in self._known.locations:
            await self.calendars()
        directory = await self._directory()
        if calendar.key not in directory.locations:
            raise NotFound("the calendar does not exist")
        return directory.locations[calendar.key], directory.principal

    async def _open(
        self, calendar: Calendar, notify: Notify = "all"
    ) -> tuple[Collection, CalendarStorage]:
        try:
            location, principal = await self._locate(calendar)
        except Unavailable as error:
            error.no_effect = True
            raise

        def invalidate(name: str) -> None:
            if cache := self._caches.get(str(location.url)):
                cache.invalidate(name)

        storage = CalendarStorage(self._client, location.url, invalidate)
        collection = Collection(
            storage,
            zone=self._context.zone,
            addresses=self._own(principal),
            email=principal.emails[0] if principal.emails else "",
            schedules=calendar.capabilities.invite,
            silent=notify == "none",
        )
        return collection, storage

    def _own(self, principal: Principal) -> frozenset[str]:
        """Every name by which an event may mean the owner."""
        return self._context.addresses | principal.addresses | principal.aliases
