"""The session of an open account: one of the two ways to reach Google."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from dataclasses import dataclass
from datetime import datetime

from kalender.provider import (
    Calendar,
    Event,
    EventRef,
    Fields,
    Listing,
    NotFound,
    Notify,
    ProviderError,
    Scope,
    Snapshot,
    Unsupported,
    Window,
)
from kalender_google.events import Resource
from kalender_google.oauth import Connection

Busy = dict[str, list[tuple[datetime, datetime]]]

PAGE_SIZE = 250
"""The most that the MCP server gives. The REST API gives more, but slowly."""


@dataclass(frozen=True)
class Target:
    """The arguments that the hooks which write to a stored event have in common."""

    calendar: Calendar
    ref: EventRef
    notify: Notify
    before: Snapshot | None = None


class Route(ABC):
    """Each abstract method does what the hook of the same name promises."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self._invitations: deque[EventRef] = deque(maxlen=64)

    async def close(self) -> None:
        await self.connection.close()

    async def create_calendar(self, name: str) -> Calendar:
        raise Unsupported(
            "Google's MCP server cannot make a calendar. Make it in Google Calendar, or with an "
            "account that has route=api."
        )

    async def get_event(self, calendar: Calendar, ref: EventRef) -> Event:
        """The event, or `Unsupported` for a series of which only occurrences can be read.

        Google answers 404 for that master. An occurrence that was read just before tells it from
        a series that is gone.
        """
        try:
            found = await self.read_event(calendar, ref)
        except NotFound:
            known = next((each for each in self._invitations if each.series == ref), None)
            if known is None:
                raise
            await self.read_event(calendar, known)
            raise Unsupported(
                "The user was invited partway through this series, so Google shows only its "
                "single dates. Use the scope occurrence."
            ) from None
        if ref.occurrence and not (found.organizer and found.organizer.is_owner):
            self._invitations.appendleft(ref)
        return found

    @abstractmethod
    async def read_event(self, calendar: Calendar, ref: EventRef) -> Event: ...

    @abstractmethod
    async def list_calendars(self) -> Sequence[Calendar]: ...

    @abstractmethod
    async def list_events(self, calendar: Calendar, window: Window) -> Listing: ...

    @abstractmethod
    async def list_exceptions(self, calendar: Calendar, ref: EventRef) -> Sequence[Event]: ...

    @abstractmethod
    async def free_busy(self, addresses: Sequence[str], window: Window) -> Busy: ...

    @abstractmethod
    async def snapshot_event(self, calendar: Calendar, ref: EventRef) -> Snapshot: ...

    @abstractmethod
    async def create_event(
        self, calendar: Calendar, fields: Fields, key: str, notify: Notify
    ) -> Event: ...

    @abstractmethod
    async def update_event(
        self, target: Target, scope: Scope, fields: Fields, version: str, key: str
    ) -> Event: ...

    @abstractmethod
    async def delete_event(self, target: Target, scope: Scope, version: str) -> None: ...

    @abstractmethod
    async def restore_event(
        self, target: Target, snapshot: Snapshot, version: str | None, key: str
    ) -> Event: ...

    @abstractmethod
    async def respond_to_event(
        self, target: Target, response: str, comment: str, version: str
    ) -> None: ...


async def pages(fetch: Callable[[str | None], Awaitable[Resource]]) -> AsyncIterator[Resource]:
    """Yield every page. One may be short or empty and still have a next one."""
    seen: set[str] = set()
    token = None
    while True:
        page = await fetch(token)
        yield page
        if not (token := page.get("nextPageToken")):
            return
        if token in seen:
            raise ProviderError("Google's pages run in a circle")
        seen.add(token)
