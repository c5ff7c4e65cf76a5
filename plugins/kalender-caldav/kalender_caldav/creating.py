"""Making a calendar with the caldav library, which is slow to import and so is loaded only for it.

The library builds and judges the requests, and the account's `Client` sends them: its own
connection would know neither `ca_file` nor whom the password may go to.
"""

from collections.abc import Mapping
from typing import Any, cast

import httpx
from caldav.async_davclient import AsyncDAVClient
from caldav.collection import CalendarSet
from caldav.lib.error import DAVError
from caldav.response import DAVResponse

from kalender.provider import Forbidden, Unsupported
from kalender_caldav import webdav
from kalender_caldav.client import Client


class _Library(AsyncDAVClient):
    def __init__(self, client: Client, home: httpx.URL) -> None:
        super().__init__(str(home), enable_rfc6764=False)
        self._client = client

    async def request(
        self,
        url: str,
        method: str = "GET",
        body: str = "",
        headers: Mapping[str, str] | None = None,
        rate_limit_time_slept: float = 0,
    ) -> DAVResponse:
        all_headers = httpx.Headers(headers)
        all_headers["content-type"] = webdav.XML
        reply = await self._client.request(method, httpx.URL(str(url)), body, all_headers)
        return DAVResponse.from_bytes(reply.content, reply.status_code)


async def make_calendar(client: Client, home: httpx.URL, segment: str, name: str) -> None:
    """Make a calendar for events at `segment` in the home, or raise `Forbidden`."""
    async with _Library(client, home) as library:
        calendars: Any = CalendarSet(cast(Any, library), str(home))  # typed for blocking clients
        try:
            await calendars.make_calendar(name, segment, ["VEVENT"])
        except DAVError:
            raise Forbidden(
                f"{home.host} refused to make the calendar: make it in the service's own app"
            ) from None
        except ValueError:
            raise Unsupported("A calendar's name cannot hold control characters.") from None
