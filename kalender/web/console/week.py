"""The week, as the owner has it or exactly as one access sees it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import cached_property
from zoneinfo import ZoneInfo

from starlette.requests import Request
from starlette.responses import Response

from kalender.actions.owner.setup import is_first_visit
from kalender.actions.ranges import parse_moment, read_range
from kalender.actions.read import read
from kalender.actions.warnings import ToolWarning
from kalender.errors import Refusal
from kalender.gate.access import Access
from kalender.gate.entry import Entry
from kalender.provider import Window
from kalender.times import in_zone, place
from kalender.web.console import layout
from kalender.web.console.request import ConsoleRequest

# Pages may carry no style of their own, so each position on the grid has a class.
_RANGES = {"top": layout.STEPS_PER_DAY, "tall": layout.STEPS_PER_DAY, "left": 100, "wide": 100}
_GRID = "".join(
    f".{name}-{n}{{--{name}:{n}}}" for name, last in _RANGES.items() for n in range(last + 1)
)


@dataclass(frozen=True)
class Week:
    window: Window
    entries: Sequence[Entry] = ()
    warnings: Sequence[ToolWarning] = ()
    refusal: str = ""
    """Why none of it can be shown."""
    marks: Sequence[str] = ()
    """For each entry, what a request does to it: `before`, `after`, `changed` or nothing."""

    @cached_property
    def days(self) -> list[layout.Day]:
        return layout.lay_out(self.entries, self.day(0))

    @cached_property
    def hours(self) -> range:
        return layout.hours(self.days)

    def day(self, number: int) -> date:
        """Counted from its Monday."""
        return self.window.start.date() + timedelta(number)


async def grid_stylesheet(_: Request) -> Response:
    return Response(_GRID, media_type="text/css", headers={"Cache-Control": "max-age=3600"})


async def show(request: ConsoleRequest) -> Response:
    gateway = request.gateway
    access = request.access("access") if request.value("access") else None
    week = await read_week(request, access)
    return request.page(
        "week",
        accesses=gateway.accesses.all(),
        access=access,
        shares=gateway.call_as(access).access.shares.values(),
        unfinished=len(gateway.journal.unfinished()),
        week=week,
        first_visit=is_first_visit(gateway.accounts),
    )


async def read_week(request: ConsoleRequest, access: Access | None) -> Week:
    """The week of the request's `day`, through the same gate as the access's tool calls."""
    gateway = request.gateway
    zone, refused = gateway.settings.time_zone, ""
    try:
        zone = request.choose_zone()
    except Refusal as refusal:
        refused = refusal.message
    asked = parse_moment("day", request.value("day")) if request.value("day") else request.now
    week = Week(week_of(asked, zone), refusal=refused)
    if access and not gateway.accesses.active(access.id):
        return replace(week, refusal="this access has expired, so it sees nothing")
    try:
        call = gateway.call_as(access)
        agenda = await read(call, read_range(call, week.day(0), week.day(6), zone))
    except Refusal as refusal:
        return replace(week, refusal=refusal.message)
    entries = [
        replace(entry, start=in_zone(entry.start, zone), end=in_zone(entry.end, zone))
        for entry in agenda.entries
    ]
    return replace(week, entries=entries, warnings=agenda.warnings)


def week_of(moment: date, zone: ZoneInfo) -> Window:
    day = place(moment, zone).date()
    monday = day - timedelta(day.weekday())
    return Window(place(monday, zone), place(monday + timedelta(7), zone), zone)
