"""The hooks, by way of the REST API."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date, datetime
from zoneinfo import ZoneInfo

from kalender.provider import (
    Calendar,
    Event,
    EventRef,
    Fields,
    Forbidden,
    Listing,
    LoginRequired,
    NotFound,
    Notify,
    Scope,
    Snapshot,
    Unsupported,
    WholeEvent,
    Window,
    after_writing,
)
from kalender.series import Writer
from kalender_google import calendars, events, failures, oauth
from kalender_google.api.client import Client
from kalender_google.api.held import HeldCalendars
from kalender_google.api.series import GoogleCalendar
from kalender_google.events import Resource, event
from kalender_google.fields import check_exception, check_update, for_create
from kalender_google.oauth import Connection
from kalender_google.route import Busy, Route, Target


class ApiRoute(Route):
    def __init__(self, connection: Connection, url: str, zone: ZoneInfo) -> None:
        super().__init__(connection)
        self._client = Client(connection, url)
        self._held = HeldCalendars(self._client)
        self._zone = zone

    async def close(self) -> None:
        await self._held.close()
        await super().close()

    async def list_calendars(self) -> Sequence[Calendar]:
        entries = await self._client.items(self._client.calendar_list.list, showHidden=True)
        self._held.keep_only([entry["id"] for entry in entries])
        owner = next((entry["id"] for entry in entries if entry.get("primary")), "")
        return [self._calendar(entry, owner) for entry in entries]

    async def create_calendar(self, name: str) -> Calendar:
        if not self.connection.may_write:
            raise Forbidden("this account is read-only")
        if not self.connection.granted(oauth.MAKE_CALENDARS):
            raise LoginRequired(
                "this login may not make calendars: run `kalender account login`, and tick every "
                "box on Google's page"
            )
        # Google takes no id from the client, so only the name shows an earlier attempt's work.
        if made := next((c for c in await self.list_calendars() if c.name == name), None):
            return made
        body = {"summary": name, "timeZone": self._zone.key}
        try:
            key = (await self._client.execute(self._client.calendars.insert(body=body))).get("id")
        except Unsupported:
            raise Unsupported("Google does not accept this name for a calendar.") from None
        with after_writing("the calendar is made"):
            if made := next((c for c in await self.list_calendars() if c.key == key), None):
                return made
            raise NotFound("Google does not list it yet")

    async def list_events(self, calendar: Calendar, window: Window) -> Listing:
        items = await self._held.occurrences(calendar.key, window.padded())
        return events.listing(items, lambda item: event(item, calendar), window)

    async def read_event(self, calendar: Calendar, ref: EventRef) -> Event:
        return await self._service(calendar).get_event(ref)

    async def list_exceptions(self, calendar: Calendar, ref: EventRef) -> Sequence[Event]:
        return await self._service(calendar).list_exceptions(ref)

    async def free_busy(self, addresses: Sequence[str], window: Window) -> Busy:
        return await self._client.free_busy(addresses, window)

    async def snapshot_event(self, calendar: Calendar, ref: EventRef) -> Snapshot:
        return await self._service(calendar).snapshot_event(ref)

    async def export_event(self, calendar: Calendar, ref: EventRef) -> WholeEvent:
        return await self._service(calendar).export_event(ref)

    async def import_event(
        self,
        calendar: Calendar,
        fields: Fields,
        exceptions: Sequence[tuple[datetime | date, Fields]],
        key: str,
    ) -> Event:
        for _, own in exceptions:
            check_exception(calendar, own, fields)
        writer = Writer(self._service(calendar))
        return await writer.import_event(for_create(calendar, fields), exceptions, key)

    async def move_event(
        self, calendar: Calendar, ref: EventRef, destination: str, version: str
    ) -> Event:
        there = self._service(replace(calendar, key=destination))
        return await self._service(calendar).move(ref, there, version)

    async def create_event(
        self, calendar: Calendar, fields: Fields, key: str, notify: Notify
    ) -> Event:
        writer = Writer(self._service(calendar, notify))
        return await writer.create_event(for_create(calendar, fields), key)

    async def update_event(
        self, target: Target, scope: Scope, fields: Fields, version: str, key: str
    ) -> Event:
        service = self._service(target.calendar, target.notify)
        master = await service.get(target.ref.series)
        events.check_editable(master, fields)
        check_update(target.calendar, fields, event(master, target.calendar), scope)
        writer = Writer(service)
        return await writer.update_event(target.ref, scope, fields, version, key, target.before)

    async def delete_event(self, target: Target, scope: Scope, version: str) -> None:
        writer = Writer(self._service(target.calendar, target.notify))
        await writer.delete_event(target.ref, scope, version, target.before)

    async def restore_event(
        self, target: Target, snapshot: Snapshot, version: str | None, key: str
    ) -> Event:
        writer = Writer(self._service(target.calendar, target.notify))
        return await writer.restore_event(target.ref, snapshot, version, key, target.before)

    async def respond_to_event(
        self, target: Target, response: str, comment: str, version: str
    ) -> None:
        service = self._service(target.calendar, target.notify)
        stored = await service.get(target.ref)
        if stored["etag"] != version:
            raise failures.changed()
        own = {"email": events.invited_address(stored), "responseStatus": response}
        answer = own | {"comment": comment} if comment else own
        # With `attendeesOmitted`, the other guests stay as they are.
        await service.send_patch(stored, {"attendeesOmitted": True, "attendees": [answer]})

    def _service(self, calendar: Calendar, notify: Notify = "none") -> GoogleCalendar:
        return GoogleCalendar(self._client, calendar, self._zone, notify)

    def _calendar(self, entry: Resource, owner: str) -> Calendar:
        most = replace(calendars.API, free_busy=self.connection.granted(oauth.FREE_BUSY))
        solutions = entry.get("conferenceProperties", {}).get("allowedConferenceSolutionTypes", ())
        if "hangoutsMeet" not in solutions:
            most = replace(most, fields=most.fields - {"add_conference"})
        return calendars.calendar(
            most,
            key=entry["id"],
            name=entry.get("summaryOverride") or entry.get("summary", ""),
            role=entry.get("accessRole", ""),
            owner=owner,
            may_write=self.connection.may_write,
        )
