"""Laying entries out on a week's time grid, by the wall clock."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta

from kalender.actions.owner.wording import format_clock
from kalender.gate.entry import Entry

STEP_MINUTES = 5
STEPS_PER_HOUR = 60 // STEP_MINUTES
STEPS_PER_DAY = 24 * STEPS_PER_HOUR
_LEAST_STEPS = 5  # Room for one line of text.
_USUAL_HOURS = range(8, 19)


@dataclass(slots=True)
class Block:
    """The part of an entry that falls on one day. Heights are steps and widths per cent."""

    number: int
    """The entry's position in the week."""
    entry: Entry
    top: int = 0
    bottom: int = 0
    left: int = 0
    width: int = 100

    def times(self, day: date) -> tuple[str, str]:
        """Its time on that day, as a first part and one that a narrow block may leave out."""
        start, end = self.entry.start, self.entry.end
        if _minute(start, day) < 0:
            return f"until {format_clock(end)}", ""
        if _minute(end, day) > 1440:
            return f"from {format_clock(start)}", ""
        return format_clock(start), f"\N{EN DASH}{format_clock(end)}"

    def overlaps(self, other: "Block") -> bool:
        return self.top < other.bottom and other.top < self.bottom


@dataclass(frozen=True, slots=True)
class Day:
    date: date
    all_day: list[Block]
    """Also timed entries that fill the day."""
    timed: list[Block]


def lay_out(entries: Sequence[Entry], monday: date) -> list[Day]:
    """The seven days from `monday`, each with a block for every entry that touches it."""
    days = [Day(monday + timedelta(n), [], []) for n in range(7)]
    for day in days:
        for number, entry in enumerate(entries):
            start, end = _minute(entry.start, day.date), _minute(entry.end, day.date)
            if start <= 0 and end >= 1440:
                day.all_day.append(Block(number, entry))
            elif start < 1440 and (start >= 0 or end > 0):
                top = min(max(start, 0) // STEP_MINUTES, STEPS_PER_DAY - _LEAST_STEPS)
                bottom = max(min(end, 1440) // STEP_MINUTES, top + _LEAST_STEPS)
                day.timed.append(Block(number, entry, top, bottom))
        day.timed.sort(key=lambda block: (block.top, -block.bottom))
        for cluster in _clusters(day.timed):
            _side_by_side(cluster)
    return days


def hours(days: Sequence[Day]) -> range:
    """The hours to draw: the usual ones, and as many more as the week needs."""
    blocks = [block for day in days for block in day.timed]
    first = min([_USUAL_HOURS.start, *(b.top // STEPS_PER_HOUR for b in blocks)])
    return range(first, max([_USUAL_HOURS.stop, *(-(-b.bottom // STEPS_PER_HOUR) for b in blocks)]))


def _minute(moment: datetime | date, day: date) -> int:
    """Minutes since the day's midnight, so negative on earlier days."""
    clock = moment.hour * 60 + moment.minute if isinstance(moment, datetime) else 0
    return (moment.toordinal() - day.toordinal()) * 1440 + clock


def _clusters(blocks: list[Block]) -> Iterator[list[Block]]:
    cluster: list[Block] = []
    bottom = 0
    for block in blocks:
        if cluster and block.top >= bottom:
            yield cluster
            cluster = []
        cluster.append(block)
        bottom = max(bottom, block.bottom)
    yield cluster


def _side_by_side(cluster: list[Block]) -> None:
    """Each takes the first free lane, and then widens over the free lanes to its right."""
    lanes: list[list[Block]] = []
    for block in cluster:
        lane = next((lane for lane in lanes if lane[-1].bottom <= block.top), None)
        if lane is None:
            lanes.append(lane := [])
        lane.append(block)
    for first, lane in enumerate(lanes):
        for block in lane:
            end = first + 1
            while end < len(lanes) and not any(map(block.overlaps, lanes[end])):
                end += 1
            block.left = first * 100 // len(lanes)
            block.width = max(end * 100 // len(lanes) - block.left, 1)
