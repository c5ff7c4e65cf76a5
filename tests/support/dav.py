"""What the tests of the CalDAV and iCloud providers share."""

import secrets
from contextlib import AsyncExitStack
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import httpx
import icalendar
import pytest

from kalender.accounts.plugins import load
from kalender.provider import Window
from kalender.testing import account_context
from kalender.testing.samples import as_icalendar

# Relative to today, since Cyrus schedules nothing for the past.
NOON = datetime.now(UTC).replace(hour=12, minute=0, second=0, microsecond=0) + timedelta(30)
WEEK = Window(NOON - timedelta(1), NOON + timedelta(6), ZoneInfo("UTC"))


def stamp(moment):
    return f"{moment.astimezone(UTC):%Y%m%dT%H%M%SZ}"


def ics(title, *lines, start=NOON, end=None, uid=None):
    """A resource as another client might write it."""
    event = [f"UID:{uid or secrets.token_hex(8)}", "DTSTAMP:20200101T000000Z", f"SUMMARY:{title}"]
    if start:
        event += [f"DTSTART:{stamp(start)}", f"DTEND:{stamp(end or start + timedelta(hours=1))}"]
    head = ["BEGIN:VCALENDAR", "VERSION:2.0", "PRODID:-//test//EN", "BEGIN:VEVENT"]
    return "\r\n".join([*head, *event, *lines, "END:VEVENT", "END:VCALENDAR", ""])


def fields(title, **more):
    hour = {"start": NOON, "end": NOON + timedelta(hours=1), "time_zone": "Europe/Berlin"}
    return {"title": title, **hour, **more}


class Account:
    """An open account, called as the host calls it."""

    def __init__(self, hooks, session, context):
        self.hooks = hooks
        self.session = session
        self._context = context

    async def credentials(self):
        """As last saved."""

        async def same(credentials):
            return credentials

        return await self._context.renew(same)

    async def calendars(self):
        return {c.name: c for c in await self.hooks.list_calendars(session=self.session)}

    async def call(self, hook, calendar="Work", **arguments):
        if isinstance(calendar, str):
            calendar = (await self.calendars())[calendar]
        usual = {"key": secrets.token_hex(16), "notify": "all", "scope": "series"}
        usual |= {"before": None, "proposal": None}
        return await getattr(self.hooks, hook)(
            session=self.session, calendar=calendar, **usual | arguments
        )

    async def listing(self, calendar="Work", window=WEEK):
        """Lists the calendars first, as the host does."""
        if not isinstance(calendar, str):
            listed = await self.hooks.list_calendars(session=self.session)
            [calendar] = (each for each in listed if each.key == calendar.key)
        return await self.call("list_events", calendar, window=window)

    async def events(self, calendar="Work", window=WEEK):
        listing = await self.listing(calendar, window)
        assert not listing.problems
        return sorted(listing.events, key=lambda event: (event.title, str(event.start)))

    async def titles(self, calendar="Work", window=WEEK):
        return [event.title for event in await self.events(calendar, window)]

    async def change(self, hook, event, calendar="Work", **arguments):
        return await self.call(hook, calendar, ref=event.ref, version=event.version, **arguments)


@pytest.fixture
async def open_account(tmp_path):
    """`await open_account(plugin, settings)` gives an `Account`, for the length of the test."""
    async with AsyncExitStack() as stack:

        async def opened(plugin, settings, read_deadline=120, **context):
            provider = await load(plugin)
            context = replace(account_context(tmp_path, **context), read_deadline=read_deadline)
            settings = provider.info.settings.model_validate(settings)
            session = await provider.hooks.open_account(settings=settings, context=context)
            stack.push_async_callback(provider.hooks.close_account, session=session)
            return Account(provider.hooks, session, context)

        yield opened


def invitation(organizer, guest, asked):
    """What `Subject.invite` is asked for, as a resource for the organiser's calendar."""
    text = as_icalendar([asked]).decode().replace("UID:contract-0", f"UID:{secrets.token_hex(8)}")
    people = "".join(f"{line}\r\n" for line in meeting(organizer, guest))
    calendar = icalendar.Calendar.from_ical(text.replace("END:VEVENT", f"{people}END:VEVENT"))
    calendar.add_missing_timezones(first_date=NOON.date() - timedelta(400))  # or DAViCal fails
    return calendar.to_ical().decode()


def meeting(organizer, guest):
    return (
        f"ORGANIZER:mailto:{organizer.address}",
        f"ATTENDEE;PARTSTAT=ACCEPTED:mailto:{organizer.address}",
        f"ATTENDEE;PARTSTAT=NEEDS-ACTION;RSVP=TRUE:mailto:{guest.address}",
    )


def lead_every_host_to(front, monkeypatch):
    """Each request reaches the local proxy `front`, and its Host header says where it was bound."""
    deliver = httpx.AsyncHTTPTransport.handle_async_request

    async def to_front(transport, request):
        url = httpx.URL(front.url).copy_with(raw_path=request.url.raw_path)
        local = httpx.Request(request.method, url, headers=request.headers, content=request.content)
        return await deliver(transport, local)

    monkeypatch.setattr(httpx.AsyncHTTPTransport, "handle_async_request", to_front)
