"""Searching, finding free time, and the preferences that shape it."""

import asyncio
import re
from collections.abc import Sequence
from datetime import timedelta
from typing import Any, TypeVar, get_args

from starlette.responses import Response

from kalender import provider
from kalender.actions import search
from kalender.actions.availability import find_free_time
from kalender.actions.call import Call
from kalender.actions.filters import Filters
from kalender.actions.owner.accesses import usable_access
from kalender.actions.owner.preferences import change_preferences, shown_preferences
from kalender.actions.ranges import Moment, parse_moment, read_range
from kalender.errors import OwnerError, Refusal
from kalender.hours import format_hours, weekday_names
from kalender.mcp.native.reading import Free
from kalender.times import place
from kalender.web.console.request import ConsoleRequest

T = TypeVar("T")

_LABELS_FOR_ARGUMENTS = {
    r"^Give `query`.*": "say what to look for: words, a phrase, people, your answer or a sum",
    r", or use search_events.*| with `when: all`": "",
    r"`free\.busy\.start`": "“Also busy from”",
    r"`free\.busy\.end`": "“Busy until”",
    r"`(?:free\.)?([^`]+)`": r"“\1”",
}


async def show_search(request: ConsoleRequest) -> Response:
    """Unless the owner chooses otherwise, what is to come and then the past, newest first."""
    when = _chosen(request, "when", get_args(search.When))
    group_by = _chosen(request, "group_by", get_args(search.GroupBy))

    async def find(filters: Filters, when: search.When) -> search.Found:
        first, last = _moment(request, "from"), _moment(request, "to")
        return await search.search(
            call,
            filters,
            search.search_range(call, first, last, when, zone),
            _calendar_ids(request),
            newest_first=when == "past",
            group_by=group_by,
            cursor=request.value("cursor"),
        )

    values = _viewpoints(request)
    try:
        call, zone = _call(request), request.choose_zone()
        since = _moment(request, "changed_since")
        filters = Filters(
            query=request.value("query").strip(),
            words=request.value("words").strip(),
            people=tuple(filter(str.strip, request.value("people").split(","))),
            my_response=_chosen(request, "my_response", get_args(provider.Response)) or "",
            changed_since=place(since, zone) if since else None,
        )
        whole = when or group_by or request.value("from") or request.value("to")
        spans: list[search.When] = [when or "all"] if whole else ["future", "past"]
        spans = spans if filters != Filters() or whole else []
        found = await asyncio.gather(*(find(filters, each) for each in spans))
    except (Refusal, OwnerError) as error:
        return request.page("search", error=_labelled(error), found={}, **values)
    return request.page("search", found=dict(zip(spans, found, strict=True)), **values)


async def show_free(request: ConsoleRequest) -> Response:
    values = _viewpoints(request)
    values["preferred"] = _preferences(request)
    try:
        call, zone = _call(request), request.choose_zone()
        first = _moment(request, "from") or request.now.date()
        asked = read_range(call, first, _moment(request, "to") or first + timedelta(6), zone)
        query = _free(request).query(zone)
        agenda = await find_free_time(call, asked, query, _calendar_ids(request))
    except (Refusal, OwnerError) as error:
        return request.page("free", error=_labelled(error), agenda=None, **values)
    assert agenda.free
    rule = agenda.free.rule
    applied = [format_hours(rule.open.hours), ", ".join(weekday_names(rule.open.weekdays))]
    return request.page("free", agenda=agenda, applied=applied, **values)


async def show_preferences(request: ConsoleRequest) -> Response:
    preferred, known = _preferences(request), request.directory.calendars()
    calendars = [c for c in known if c.writable or c.calendar_id == preferred["calendar"]]
    return request.page("preferences", preferred=preferred, calendars=calendars)


async def save_preferences(request: ConsoleRequest) -> Response:
    typed = {name: request.edited(name) for name in ("hours", "weekdays", "buffer", "calendar")}
    await change_preferences(request.gateway.store, request.directory, **typed)
    return request.redirect("/preferences", "Saved. Assistants follow them from their next call.")


def _labelled(error: Exception) -> OwnerError:
    """A tool's refusal, with the form's labels in place of its arguments."""
    message = str(error)
    for argument, label in _LABELS_FOR_ARGUMENTS.items():
        message = re.sub(argument, label, message)
    return OwnerError(message)


def _viewpoints(request: ConsoleRequest) -> dict[str, Any]:
    """What both pages offer to narrow themselves to."""
    gateway = request.gateway
    calendars = [share.calendar for share in gateway.call_as(None).access.shares.values()]
    return {"accesses": gateway.accesses.all(), "calendars": calendars}


def _call(request: ConsoleRequest) -> Call:
    """The owner's, or that of the access through whose eyes they look."""
    gateway = request.gateway
    name = request.access("access").name if request.value("access") else None
    return gateway.call_as(usable_access(gateway.accesses, name) if name else None)


def _calendar_ids(request: ConsoleRequest) -> list[str] | None:
    return [row["calendar"] for row in request.rows("calendar")] or None


def _preferences(request: ConsoleRequest) -> dict[str, str]:
    """As they are typed into the form."""
    shown = shown_preferences(request.gateway.store, request.directory)
    return {
        "hours": shown.get("hours", ""),
        "weekdays": ",".join(shown.get("weekdays", ())),
        "buffer": str(shown.get("buffer_minutes", "")),
        "calendar": shown.get("default_calendar_id", ""),
    }


def _free(request: ConsoleRequest) -> Free:
    """The form as the tool's own argument, which checks it."""
    also = [
        {"time_zone": row["other_zone"], "hours": row["other_hours"] or "09:00-17:00"}
        for row in request.rows("other_zone", "other_hours")
    ]
    return Free.parse(
        {
            "minutes": _number(request.value("minutes") or "30"),
            "hours": request.value("hours"),
            "weekdays": [request.value("weekdays")],
            "buffer_minutes": _number(request.value("buffer")),
            "people": request.value("people").replace(",", " ").split(),
            "also": also,
            "busy": request.rows("start", "end"),
        }
    )


def _number(typed: str) -> int | str:
    return int(typed) if typed.isdecimal() and len(typed) < 10 else typed


def _moment(request: ConsoleRequest, name: str) -> Moment | None:
    return parse_moment(name, request.value(name)) if request.value(name) else None


def _chosen(request: ConsoleRequest, name: str, choices: Sequence[T]) -> T | None:
    return next((choice for choice in choices if choice == request.value(name)), None)
