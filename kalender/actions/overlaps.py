"""What written events collide with, from one live read of every shared calendar."""

from bisect import bisect_left
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import accumulate

from kalender.accounts.reading import LiveCalendar
from kalender.actions.call import Call
from kalender.actions.ranges import LONGEST_SPAN
from kalender.changes.apply import Applied
from kalender.changes.change import Change
from kalender.changes.preview import written_fields
from kalender.gate.entry import Entry
from kalender.gate.gate import Gate, Source, position
from kalender.provider import Event, EventRef, Window
from kalender.series import occurrence_starts
from kalender.text import fold

_Placed = tuple[LiveCalendar, Event]


@dataclass(frozen=True, slots=True)
class Written:
    calendar: LiveCalendar
    event: Event
    window: Window
    """Where to look for what it collides with."""


@dataclass(frozen=True, slots=True)
class Overlaps:
    written: list[Event]
    """The occurrences of the written event in the window, in start order."""
    entries: list[Entry]
    alike: list[Entry]
    """Others with its title and times, as far as the access sees."""


async def find_overlaps(
    call: Call, written: Sequence[Written], foreseen: Sequence[Applied] = ()
) -> tuple[list[Overlaps], list[Source]]:
    """Those of each written event, as if the `foreseen` changes were made too."""
    shares, sources = list(call.access.shares.values()), []
    found: dict[int, Overlaps] = {}
    for number, (window, positions) in enumerate(_spans_to_read(written)):
        readings = await call.readings(shares, window, live=not number)
        events = [(r.calendar, e) for r in readings if r.calendar for e in r.listing.events]
        unwritten: dict[int, Applied] = {}
        for applied in foreseen:
            events, added = _as_if_made(applied, events, window)
            unwritten |= {id(event): applied for _, event in added}
            events += added
        show = _Shown(call.gate, unwritten)
        found |= {each: _overlaps(show, written[each], events) for each in positions}
        sources += call.gate.sources(readings, window)
    return [found[each] for each in range(len(written))], sources


@dataclass(frozen=True, slots=True)
class _Shown:
    """Renders the events of a listing, among them those that a dry run only foresees."""

    gate: Gate
    unwritten: dict[int, Applied]

    def __call__(self, calendar: LiveCalendar, event: Event) -> Entry:
        if applied := self.unwritten.get(id(event)):
            return foreseen_entry(self.gate, replace(applied, event=event))
        return self.gate.render(calendar, event)


def foreseen_entry(gate: Gate, applied: Applied) -> Entry:
    """The event that a change would leave. Its text is the access's own, so no mask applies."""
    assert applied.event
    entry = gate.render_unwritten(applied.calendar, applied.change.original, applied.event)
    return without_id(entry, applied.change)


def without_id(entry: Entry, change: Change) -> Entry:
    """An event that a change has yet to make has no id."""
    if change.kind == "create" or change.summary.scope == "following":
        details = entry.details and replace(entry.details, series_id=None)
        return replace(entry, event_id=None, details=details)
    return entry


def _spans_to_read(written: Sequence[Written]) -> list[tuple[Window, list[int]]]:
    """One window for all that lie close together, each with the positions of those."""
    spans: list[tuple[Window, list[int]]] = []
    for each in sorted(range(len(written)), key=lambda i: written[i].window.start.timestamp()):
        window = written[each].window
        if spans and window.start - spans[-1][0].start <= LONGEST_SPAN:
            joined, positions = spans[-1]
            end = max(joined.end, window.end, key=window.seconds)
            spans[-1] = replace(joined, end=end), [*positions, each]
        else:
            spans.append((window, [each]))
    return spans


def _as_if_made(
    applied: Applied, events: list[_Placed], window: Window
) -> tuple[list[_Placed], list[_Placed]]:
    """The events that a change would leave alone, and those that it would add."""
    summary, event = applied.change.summary, applied.event
    moves = written_fields(applied.change).keys() & {"start", "recurrence", "busy"}
    if applied.repeat or (applied.change.kind == "update" and not moves):
        return events, []

    def replaced(calendar: LiveCalendar, found: Event) -> bool:
        named = summary.before[0]
        if (calendar.known.id, found.ref.id) != (applied.change.calendar, named.ref.id):
            return False
        if summary.scope == "following":
            at, first = (window.seconds(e.original_start or e.start) for e in (found, named))
            return at >= first
        return summary.scope == "series" or found.ref == named.ref

    left = [each for each in events if not (summary.before and replaced(*each))]
    added = [event] if event and not event.recurrence else []
    if event and event.recurrence:
        with suppress(ValueError):
            length = event.end - event.start  # type: ignore[operator]
            added = [
                replace(event, ref=EventRef(event.ref.id, str(at)), start=at, end=at + length)
                for at in occurrence_starts(event.recurrence, event.start, window)
            ]
    return left, [(applied.calendar, each) for each in added]


def _overlaps(show: _Shown, of: Written, events: list[_Placed]) -> Overlaps:
    event, window, written, others = of.event, of.window, [], []
    for calendar, found in events:
        if window.overlaps(found.start, found.end):
            same_series = calendar.known.id == of.calendar.known.id and found.ref.id == event.ref.id
            if same_series and event.ref.occurrence in (None, found.ref.occurrence):
                written.append(found)
            else:
                others.append((calendar, found))
    written.sort(key=lambda found: window.seconds(found.start))

    spans = [_span(found, window) for found in written or [event]]
    starts = [start for start, _ in spans]
    latest_end = list(accumulate((end for _, end in spans), max))

    def collides(found: Event) -> bool:
        start, end = _span(found, window)
        begun = bisect_left(starts, end)
        return begun > 0 and latest_end[begun - 1] > start

    whose = {
        "",
        fold(of.calendar.known.of or ""),
    }  # The owner's time, and that calendar's person's.
    colliding = [
        (c, found)
        for c, found in others
        if fold(c.known.of or "") in whose and c.is_busy(found) and collides(found)
    ]
    entries = _once_each(show, of.calendar, colliding, window)
    same_times = [(c, found) for c, found in others if _span(found, window) == spans[0]]
    alike = [
        entry
        for entry in _once_each(show, of.calendar, same_times, window)
        if entry.title and fold(entry.title) == fold(event.title)
    ]
    for each in (entries, alike):
        each.sort(key=lambda entry: position(entry, window))
    return Overlaps(written, entries, alike)


def _once_each(
    show: _Shown, written_to: LiveCalendar, colliding: list[_Placed], window: Window
) -> list[Entry]:
    """Leave out a copy where its original, or another copy of that, stands for it."""
    entries, copies = [], []
    counted_in: dict[tuple[str | None, tuple[float, float]], str] = {}
    for calendar, event in colliding:
        if copy := show.gate.copies.find(calendar.known, event):
            copies.append((copy.source, calendar, event))
        else:
            entries.append(show(calendar, event))
            counted_in[calendar.known.id, _span(event, window)] = calendar.known.id
    for source, calendar, event in copies:
        here = calendar.known.id
        first = counted_in.setdefault((source or here, _span(event, window)), here)
        # A copy from the written calendar may be that of the written event, at its old time.
        if first == here and source != written_to.known.id:
            entries.append(show(calendar, event))
    return entries


def _span(event: Event, window: Window) -> tuple[float, float]:
    return window.seconds(event.start), window.seconds(event.end)
