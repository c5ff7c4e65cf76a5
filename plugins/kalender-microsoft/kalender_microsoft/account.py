"""An open account, and its calendars with what each allows."""

import asyncio
from dataclasses import dataclass, field, replace
from typing import Any

from kalender.provider import (
    AccountContext,
    Calendar,
    Capabilities,
    Conflict,
    Forbidden,
    Limits,
    NotFound,
    after_writing,
)
from kalender_microsoft.cache import EventCache
from kalender_microsoft.events import Viewpoint
from kalender_microsoft.graph import Graph, Json
from kalender_microsoft.login import may_write
from kalender_microsoft.settings import Settings

_READING = Capabilities(free_busy=True, concurrency=4)
CAPABILITIES = replace(
    _READING,
    write=True,
    fields=frozenset(
        {
            "description",
            "location",
            "busy",
            "visibility",
            "recurrence",
            "reminders",
            "attendees",
            "add_conference",
            "guest_permissions",
            "kind",
            "marker",
        }
    ),
    limits=Limits(reminders=1, popup_only=True),
    invite=True,
    respond=True,
    silent_response=True,
    propose=True,
    own_reminders=True,
    edit_recurrence=True,
    version_check=True,
    idempotent_create=True,
    restore=True,
    cancellations_final=True,
    exports=True,
    imports=True,
    native_format="microsoft-graph",
    unattended=True,
)


@dataclass
class Account:
    """The session. A hook sends one request at a time, so `concurrency` keeps Graph's limit."""

    graph: Graph
    settings: Settings
    context: AccountContext
    listed: dict[str, Json] = field(default_factory=dict)
    """The calendars as Graph last listed them, by key."""
    cache: EventCache = field(default_factory=EventCache)

    async def list_calendars(self) -> list[Calendar]:
        listed = await self.graph.items("/me/calendars", {"$top": "100"})
        self.listed = {raw["id"]: raw for raw in listed}
        return [
            Calendar(
                key=raw["id"],
                name=raw.get("name") or "Calendar",
                capabilities=self._capabilities(raw),
                default=bool(raw.get("isDefaultCalendar")),
                addresses=self._addresses(),
            )
            for raw in listed
        ]

    async def create_calendar(self, name: str) -> Calendar:
        if self.settings.read_only or not may_write(self.graph.credentials):
            raise Forbidden("this account is read-only")

        def request() -> Any:
            from kalender_microsoft import sdk

            return sdk.create_calendar(self.graph.client, name)

        # Found by its name: Graph takes no key, and may list it under another id than it returns.
        if made := await self._named(name):
            return made
        try:
            await self.graph.write(await asyncio.to_thread(request))
        except Conflict:  # as when the request has arrived twice
            if made := await self._named(name):
                return made
            raise Conflict("the mailbox has a folder of this name already") from None
        with after_writing("the calendar is made"):
            if made := await self._named(name):
                return made
            raise NotFound("Graph does not list it yet")

    def viewpoint(self, calendar: Calendar) -> Viewpoint:
        addresses = calendar.addresses | self.context.addresses
        return Viewpoint(self.context.zone, addresses, own=not self.shared_by(calendar.key))

    def shared_by(self, key: str) -> str:
        """The address of the person whose calendar this is, or "" for the account's own."""
        address = _owner(self.listed.get(key, {}))
        return "" if address in self._addresses() else address

    def scheduled_by(self, key: str) -> str:
        """`shared_by`, for that person's main calendar only. No other tallies responses."""
        return self.shared_by(key) if self.listed.get(key, {}).get("isTallyingResponses") else ""

    def meeting_provider(self, key: str) -> str:
        raw = self.listed.get(key, {})
        allowed = [p for p in raw.get("allowedOnlineMeetingProviders") or () if p != "unknown"]
        default: str = raw.get("defaultOnlineMeetingProvider") or ""
        return default if default in allowed else next(iter(allowed), "")

    async def _named(self, name: str) -> Calendar | None:
        return next((each for each in await self.list_calendars() if each.name == name), None)

    def _addresses(self) -> frozenset[str]:
        """The login's name need not be the mailbox's address, which the main calendar has."""
        mailbox = [_owner(raw) for raw in self.listed.values() if raw.get("isDefaultCalendar")]
        addresses = (self.graph.credentials.get("username", "").lower(), *mailbox)
        return frozenset(address for address in addresses if "@" in address)

    def _capabilities(self, raw: Json) -> Capabilities:
        free_busy = self.graph.credentials.get("kind") != "personal"
        if self.settings.read_only or not (
            raw.get("canEdit") and may_write(self.graph.credentials)
        ):
            return replace(_READING, free_busy=free_busy)
        lacking = set() if self.meeting_provider(raw["id"]) else {"add_conference"}
        own = not self.shared_by(raw["id"])
        return replace(
            CAPABILITIES,
            fields=CAPABILITIES.fields - lacking,
            respond=own,
            silent_response=own,
            propose=own,
            own_reminders=own,
            free_busy=free_busy,
        )


def _owner(raw: Json) -> str:
    return ((raw.get("owner") or {}).get("address") or "").lower()
