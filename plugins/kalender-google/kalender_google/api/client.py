"""Google's client library builds each request, and the account's connection sends it.

The library's own transport blocks, is not thread-safe, and resends a POST whose answer was lost.
"""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

import httplib2
from googleapiclient.discovery import build

from kalender.provider import Window
from kalender_google import failures
from kalender_google.events import Resource, stamp
from kalender_google.oauth import Connection
from kalender_google.route import PAGE_SIZE, Busy, pages

EVENT_FIELDS = (
    "id,etag,status,summary,description,location,start,end,transparency,visibility,eventType,"
    "recurringEventId,originalStartTime,organizer,creator,attendees,reminders,"
    "conferenceData/entryPoints,hangoutLink,attachments,colorId,guestsCanInviteOthers,"
    "guestsCanModify,guestsCanSeeOtherGuests,workingLocationProperties,birthdayProperties,"
    "created,updated,htmlLink,locked,extendedProperties/private"
)
"""What a listing asks for of each event. Pages without such a selection are slow."""

_MOST_PEOPLE = 50
_LONGEST = timedelta(days=60)
"""Google refuses a range of about 90 days."""
_BASE = "https://www.googleapis.com/calendar/v3/"
# Slow to make and free of state, so all accounts share it. Without an `http`, which is never used,
# the library would look for ambient credentials.
_API = build(
    "calendar",
    "v3",
    http=httplib2.Http(),
    static_discovery=True,
    client_options={"api_endpoint": _BASE},
)


class Client:
    events, calendar_list, _free_busy = _API.events(), _API.calendarList(), _API.freebusy()
    calendars = _API.calendars()

    def __init__(self, connection: Connection, url: str) -> None:
        self._connection = connection
        self._url = url.rstrip("/") + "/"

    async def execute(self, request: Any, etag: str = "") -> Resource:
        """Send one of the library's requests, on condition of `etag` if that is given."""
        headers = {"content-type": "application/json"} if request.body else {}
        if etag:
            headers["if-match"] = etag
        url = self._url + request.uri.removeprefix(_BASE)
        response = await self._connection.send(request.method, url, headers, request.body)
        failures.check(response)
        if request.method == "DELETE" and not response.content:  # A login page is no success.
            return {}
        try:
            return dict(response.json())
        except (ValueError, TypeError):
            raise failures.unreadable() from None

    async def items(self, method: Callable[..., Any], **query: Any) -> list[Resource]:
        """The items of every page of a list."""

        async def fetch(token: str | None) -> Resource:
            return await self.execute(method(maxResults=PAGE_SIZE, pageToken=token, **query))

        return [item async for page in pages(fetch) for item in page.get("items", ())]

    async def free_busy(self, addresses: Sequence[str], window: Window) -> Busy:
        """Busy times by address, without anyone whom Google fails for any part of the time."""
        busy: Busy = {address: [] for address in addresses}
        start, end = window.start.astimezone(UTC), window.end.astimezone(UTC)
        while start < end:
            span = {"timeMin": stamp(start), "timeMax": stamp(min(start + _LONGEST, end))}
            known = list(busy)
            for first in range(0, len(known), _MOST_PEOPLE):
                people = known[first : first + _MOST_PEOPLE]
                body = span | {"items": [{"id": address} for address in people]}
                answer = await self.execute(self._free_busy.query(body=body))
                calendars = {
                    key.lower(): value for key, value in answer.get("calendars", {}).items()
                }
                for address in people:
                    found = calendars.get(address.lower())
                    if found is None or found.get("errors"):
                        del busy[address]
                    else:
                        busy[address] += [
                            (
                                datetime.fromisoformat(each["start"]),
                                datetime.fromisoformat(each["end"]),
                            )
                            for each in found.get("busy", ())
                        ]
            start += _LONGEST
        return busy
