"""The calendars of a principal, and what each of them can do."""

import re
from dataclasses import dataclass, replace
from xml.sax.saxutils import unescape

import httpx

from kalender.ical.edit import FIELDS, FORMAT
from kalender.provider import Calendar, Capabilities, Notify
from kalender_caldav.client import Client, Software
from kalender_caldav.discovery import Principal
from kalender_caldav.webdav import Row, as_folder, path_of

CAPABILITIES = Capabilities(
    write=True,
    fields=FIELDS,
    invite=True,
    silent_guests=True,
    respond=True,
    silent_response=True,
    own_reminders=True,
    edit_recurrence=True,
    version_check=True,
    idempotent_create=True,
    restore=True,
    exports=True,
    imports=True,
    native_format=FORMAT,
    move=True,
    unattended=True,
    free_busy=True,
)
"""Those of the owner's own calendar on a server that schedules, and keeps to RFC 6638."""

# What servers that schedule are known to do. With any other, nothing is risked that could mail.
_HONOUR_SCHEDULE_AGENT: dict[str, set[Software]] = {
    "ATTENDEE": {"cyrus", "davical", "sabre"},
    "ORGANIZER": {"cyrus", "sabre"},
}
_MOVE_SILENTLY: set[Software] = {"cyrus", "davical", "sabre"}

_BIRTHDAYS = "/contact_birthdays"
"""Where Nextcloud keeps the calendar that it makes from the address book."""

_PROPERTIES = (
    "d:resourcetype",
    "d:displayname",
    "d:owner",
    "d:current-user-privilege-set",
    "c:supported-calendar-component-set",
    "cs:getctag",
)
_MAILS_NOBODY: frozenset[Notify] = frozenset({"all", "external", "none"})
_RADICALE_CTAG = re.compile(r'http://radicale\.org/ns/sync/.+|"[0-9a-f]{64}"')
"""Its sync token, or in earlier releases a digest."""
_WORD = re.compile(r"[A-Za-z][A-Za-z0-9_-]{0,31}")
_GENERATED = re.compile(r"(?=[a-f]*\d)[0-9a-f]{8}|\d[a-z]+\d", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Location:
    """Where a calendar is, and how to ask it what changed."""

    url: httpx.URL
    """It ends in a slash, without which Fastmail answers 401."""
    on_radicale: bool


class Directory:
    """Lists the calendars, and remembers where each is."""

    def __init__(self, client: Client, principal: Principal) -> None:
        self.principal = principal
        self.locations: dict[str, Location] = {}
        self._client = client
        self._wanted: tuple[str, ...] = _PROPERTIES

    async def calendars(self) -> list[Calendar]:
        rows = await self._rows()
        # Radicale reads a whole calendar for each of the two, so the token is only a second choice.
        if self._wanted == _PROPERTIES and not all(r.has("cs:getctag") for r in rows.values()):
            self._wanted += ("d:sync-token",)
            rows = await self._rows()
        self.locations = {key: self._location(row) for key, row in rows.items()}
        software = self._client.software
        calendars = [_calendar(key, row, self.principal, software) for key, row in rows.items()]
        if software == "sogo":  # its ctag is a time in seconds, and misses changes
            calendars = [replace(calendar, version="") for calendar in calendars]
        if self._client.software == "davical":  # it passes on a few fields of the first VEVENT
            calendars = [
                replace(each, capabilities=replace(each.capabilities, dates_untold=True))
                for each in calendars
            ]
        return list(map(self._client.service.adjust, calendars))

    def _location(self, row: Row) -> Location:
        on_radicale = bool(_RADICALE_CTAG.fullmatch(row.text("cs:getctag")))
        return Location(as_folder(row.url), on_radicale)

    async def _rows(self) -> dict[str, Row]:
        rows = []
        for home in self.principal.homes:
            rows += await self._client.propfind(home, self._wanted, depth=1)
        typed = self.principal.typed
        if typed and path_of(typed) not in (path_of(row.url) for row in rows):
            rows += await self._client.propfind(typed, self._wanted)
        return {path_of(row.url): row for row in rows if _holds_events(row)}


def _holds_events(row: Row) -> bool:
    kinds = "c:supported-calendar-component-set/c:comp"
    calendar = row.has("d:resourcetype/c:calendar") or row.has("d:resourcetype/cs:subscribed")
    return calendar and (not row.has(kinds) or row.has(f"{kinds}[@name='VEVENT']"))


def _calendar(key: str, row: Row, principal: Principal, software: Software) -> Calendar:
    parent, _, segment = key.rpartition("/")
    # Two homes may each have a "work", but within one the segment is unique.
    at_home = parent in map(path_of, principal.homes[:1])
    readable = _WORD.fullmatch(segment) and not _GENERATED.search(segment)
    problem = _problem(row)
    name = row.text("d:displayname") or segment
    return Calendar(
        key=key,
        name=unescape(name) if software == "davical" else name,  # It stores & as &amp;.
        slug=segment if at_home and readable else "",
        capabilities=Capabilities() if problem else _capabilities(key, row, principal, software),
        default=key == principal.default,
        addresses=principal.addresses,
        version=row.text("cs:getctag") or row.text("d:sync-token"),
        problem=problem,
    )


def _problem(row: Row) -> str:
    if row.has("d:resourcetype/cs:subscribed"):
        return (
            "this is a subscription, whose events the server does not hold: add the address that "
            "your calendar app shows for it as an account of the provider feed"
        )
    if _may(row, "c:read-free-busy") and not _may(row, "d:read", "d:all"):
        return "this calendar is shared as busy times only, so its events cannot be read"
    return ""


def _capabilities(key: str, row: Row, principal: Principal, software: Software) -> Capabilities:
    schedules = principal.outbox is not None
    always = Capabilities(free_busy=schedules, always_free=key.endswith(_BIRTHDAYS))
    if not _may(row, "d:all", "d:write", "d:write-content", "d:bind"):
        return always
    # In someone else's calendar the server would answer in their name, or not at all.
    own = all(path_of(owner) == principal.path for owner in row.urls("d:owner"))
    return replace(
        CAPABILITIES,
        invite=schedules,
        notify=CAPABILITIES.notify if schedules else _MAILS_NOBODY,
        silent_guests=schedules and software in _HONOUR_SCHEDULE_AGENT["ATTENDEE"],
        respond=schedules and own,
        silent_response=own and (not schedules or software in _HONOUR_SCHEDULE_AGENT["ORGANIZER"]),
        # DAViCal sends the organiser an answer whenever an invitation is written.
        own_reminders=own and not (schedules and software == "davical"),
        move=own and schedules and software in _MOVE_SILENTLY,
        free_busy=schedules,
        always_free=always.always_free,
    )


def _may(row: Row, *privileges: str) -> bool:
    """Where the server lists no privileges, trying is the only way to know."""
    listed = "d:current-user-privilege-set/d:privilege"
    return not row.has(listed) or any(row.has(f"{listed}/{name}") for name in privileges)
