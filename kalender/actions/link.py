"""The link for people: what an access sees, as an iCalendar feed."""

from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import UTC, date, datetime, timedelta
from math import ceil, inf

import icalendar

from kalender.accounts.setup import stored_settings
from kalender.actions.call import Call
from kalender.actions.free_time import gaps
from kalender.actions.search import PartReader
from kalender.errors import Refusal
from kalender.gate.access import Share
from kalender.gate.entry import Details, Entry
from kalender.gate.gate import Source
from kalender.provider import Person, Window
from kalender.text import plain_text, video_link
from kalender.times import in_zone, place

_DAYS_BACK, _DAYS_AHEAD = 30, 366
_HOUR = 3600
_STAMP = datetime(2000, 1, 1, tzinfo=UTC)
"""When an event was changed is hidden below `details`, and the time now would spoil the ETag."""
_CONTROLS = dict.fromkeys({*range(32), 127} - {9, 10})
_NOT_IN_A_NAME = {**dict.fromkeys((*range(32), 127), " "), ord('"'): "'"}


async def link_feed(call: Call, secret: str) -> bytes:
    """The feed. While a calendar cannot be read it refuses, as missing events would look free."""
    zone, today = call.settings.time_zone, call.now.date()
    start, end = today - timedelta(_DAYS_BACK), today + timedelta(_DAYS_AHEAD)
    window = call.gate.within(Window(place(start, zone), place(end, zone), zone))
    reader = PartReader(call, _without_itself(call, secret), window)
    entries = [entry async for batch in reader.entries(backwards=False) for entry in batch]
    call.gate.forget_shown()
    first, last = _covered(call, window, reader.sources())

    feed = icalendar.Calendar()
    feed.add("version", "2.0")
    feed.add("prodid", "-//kalender//link//EN")
    feed.add("refresh-interval", timedelta(minutes=15), {"VALUE": "DURATION"})
    feed.add("x-published-ttl", "PT15M")
    feed.add("x-wr-calname", call.access.name)
    # What these do not span is unknown. A reader that knows them takes none of it to be free.
    feed.add("x-clipstart", icalendar.vDatetime(first))
    feed.add("x-clipend", icalendar.vDatetime(last))
    for uid, entry in zip(_uids(call, entries), entries, strict=True):
        feed.add_component(_event(uid, entry))
    return bytes(feed.to_ical())


def _without_itself(call: Call, secret: str) -> list[Share]:
    """The shares, less any subscription to this very link, which would wait for itself."""
    shares = call.access.shares.values()
    accounts = {share.calendar.account.id: share.calendar.account for share in shares}
    subscribed = {
        account.id
        for account in accounts.values()
        if f"/link/{secret}." in str(stored_settings(call.accounts, account))
    }
    return [share for share in shares if share.calendar.account.id not in subscribed]


def _covered(call: Call, window: Window, sources: Sequence[Source]) -> tuple[datetime, datetime]:
    """The whole hours that every calendar covers, which may be fewer than the window has."""
    whole = (window.start.timestamp(), window.end.timestamp())
    known = gaps(whole, (span for source in sources for span in source.unknown))
    now = call.now.timestamp()
    first, last = next(((a, b) for a, b in known if a <= now <= b), (inf, inf))
    if not sources or len(known) != 1 or first == inf or any(each.faulty for each in sources):
        raise Refusal("unavailable", "A calendar cannot be read just now. Try again later.")
    first, last = ceil(first / _HOUR) * _HOUR, last // _HOUR * _HOUR
    return datetime.fromtimestamp(first, UTC), datetime.fromtimestamp(max(first, last), UTC)


def _uids(call: Call, entries: Iterable[Entry]) -> Iterable[str]:
    """Each comes from what its entry shows: its id, or else its calendar and times."""
    seen = Counter[str]()
    for entry in entries:
        name = entry.event_id or f"{entry.calendar_id} {_utc(entry.start)} {_utc(entry.end)}"
        seen[name] += 1
        yield call.store.vault.digest("link", call.access.id, name, str(seen[name]))


def _event(uid: str, entry: Entry) -> icalendar.Event:
    event = icalendar.Event()
    event.add("uid", uid)
    event.add("dtstamp", (entry.details and entry.details.updated) or _STAMP)
    event.add("dtstart", start := _utc(entry.start))
    if (end := _utc(entry.end)) != start:
        event.add("dtend", end)
    event.add("summary", "Busy" if entry.title is None else entry.title.translate(_CONTROLS))
    event.add("transp", "OPAQUE" if entry.blocks_time else "TRANSPARENT")
    event.add("status", "TENTATIVE" if entry.tentative else "CONFIRMED")
    if entry.details:
        _add_details(event, entry.details)
    return event


def _add_details(event: icalendar.Event, details: Details) -> None:
    description = plain_text(details.description)
    for name, text in (("location", details.location), ("description", description)):
        if text:
            event.add(name, text.translate(_CONTROLS))
    url = details.conference_url or video_link(details.location) or video_link(description)
    if url and url.isprintable():
        event.add("conference", icalendar.vUri(url), {"VALUE": "URI"})
    if details.visibility == "private":
        event.add("class", "PRIVATE")
    if details.organizer:
        _add_person(event, "organizer", details.organizer)
    for guest in details.attendees:
        _add_person(event, "attendee", guest, PARTSTAT=guest.response.upper().replace("_", "-"))


def _add_person(event: icalendar.Event, role: str, person: Person, **parameters: str) -> None:
    if person.name:
        parameters["CN"] = person.name.translate(_NOT_IN_A_NAME)
    if person.email and person.email.isprintable():
        event.add(role, icalendar.vCalAddress(f"mailto:{person.email}"), parameters)


def _utc(moment: datetime | date) -> datetime | date:
    return in_zone(moment, UTC)
