"""What waits for the owner: each request in its week, and the owner's yes or no."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from datetime import date
from zoneinfo import ZoneInfo

from starlette.responses import Response

from kalender.actions.call import Call
from kalender.actions.owner import pending as requests
from kalender.actions.owner.changes import ChangeRecord
from kalender.actions.warnings import ToolWarning
from kalender.errors import OwnerError
from kalender.gate.entry import Entry
from kalender.provider import Event, Window
from kalender.series import occurrence_starts
from kalender.times import in_zone
from kalender.web.console.request import ConsoleRequest
from kalender.web.console.week import Week, week_of

_MOST_WEEKS = 4


async def overview(request: ConsoleRequest) -> Response:
    return request.page(
        "pending", records=requests.pending(request.gateway.plans, request.directory)
    )


async def show(request: ConsoleRequest) -> Response:
    """Looking decides nothing. A request that is closed gives the list, and says how it ended."""
    try:
        record = _record(request)
    except OwnerError as closed:
        request.error = request.error or closed
        return await overview(request)
    zone, call = request.gateway.settings.time_zone, request.gateway.call_as(None)
    parts = [part for steps in record.requests for part in _drawn(steps)]
    touched = {week_of(day, zone) for part in parts for day in _days(part)}
    windows = sorted(touched, key=lambda window: window.start)[:_MOST_WEEKS]
    weeks = await asyncio.gather(*(_week(call, parts, each) for each in windows))
    return request.page("request", record=record, weeks=weeks, further=len(touched) - len(weeks))


async def approve(request: ConsoleRequest) -> Response:
    done = await requests.approve(request.gateway.call_by_id, _record(request))
    mailed = [f"Mailed: {', '.join(done.mailed)}."] if done.mailed else []
    return request.redirect(
        "/pending", " ".join(["It is approved and done.", *done.warnings, *mailed])
    )


async def reject(request: ConsoleRequest) -> Response:
    await requests.reject(request.gateway.plans, _record(request), request.value("reason"))
    return request.redirect("/pending", "It is rejected, and nothing was written.")


def _record(request: ConsoleRequest) -> requests.PendingRecord:
    return requests.find_pending(request.gateway.plans, request.directory, request.value("id"))


def _drawn(steps: list[ChangeRecord]) -> list[ChangeRecord]:
    """Of a move, the edit is left out: its copy shows that, and its original goes."""
    return [step for step in steps if step.change.kind != "update"] or steps


def _days(part: ChangeRecord) -> list[date]:
    """Where to show it. A series may have begun years ago, so that is shown at the date named."""
    if part.change.summary.before and part.before and part.before.recurrence:
        return [part.change.summary.before[0].start]
    return [event.start for event in (part.before, part.after) if event]


async def _week(call: Call, parts: list[ChangeRecord], window: Window) -> Week:
    """The owner's week, with the events that the parts take away, change and bring marked."""
    readings = await call.readings(list(call.access.shares.values()), window)
    marked: list[tuple[Entry, str]] = []
    for reading in readings:
        if calendar := reading.calendar:
            here = [part for part in parts if part.calendar.id == reading.known.id]
            events = [(event, _mark(event, here, window)) for event in reading.listing.events]
            events += [(event, "after") for part in here for event in _brought(part, window)]
            marked += [(call.gate.for_owner(calendar, event), mark) for event, mark in events]
    warnings = [
        ToolWarning("source_failed", reading.trouble, calendar_id=reading.known.calendar_id)
        for reading in readings
        if reading.trouble
    ]
    entries, marks = [entry for entry, _ in marked], [mark for _, mark in marked]
    return Week(window, entries, warnings, marks=marks)


def _mark(event: Event, parts: list[ChangeRecord], window: Window) -> str:
    for part in parts:
        if old := part.before:
            in_series = bool(old.recurrence) and event.ref.series == old.ref.series
            if in_series and part.change.summary.scope == "following":
                slot = event.original_start or event.start
                in_series = window.seconds(slot) >= window.seconds(old.start)
            if in_series or event.ref == old.ref:
                return "changed" if _stays(part) else "before"
    return ""


def _brought(part: ChangeRecord, window: Window) -> list[Event]:
    """The part's event, or its series' dates by their rule, in the window."""
    new = part.after
    if new is None or _stays(part):
        return []
    starts = [new.start]
    if new.recurrence:
        with suppress(ValueError, LookupError):
            first = in_zone(new.start, ZoneInfo(new.time_zone) if new.time_zone else window.zone)
            starts = occurrence_starts(new.recurrence, first, window)
    length = new.end - new.start  # type: ignore[operator]
    dates = (replace(new, start=start, end=start + length) for start in starts)
    return [event for event in dates if window.overlaps(event.start, event.end)]


def _stays(part: ChangeRecord) -> bool:
    """Whether it leaves its event at the same times."""
    old, new = ((e.start, e.end, e.recurrence) if e else None for e in (part.before, part.after))
    return old == new
