"""What a forced undo would overwrite."""

from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import tzinfo

from kalender.accounts.hub import Accounts
from kalender.accounts.writer import Writer
from kalender.actions.owner.changes import ChangeRecord, later_changes, records_of
from kalender.changes.journal import Journal
from kalender.errors import OwnerError
from kalender.provider import Event, ProviderError


@dataclass(frozen=True, slots=True)
class LaterEdit:
    """What has become of one event, series or date of a series since a change."""

    record: ChangeRecord
    """Its `before` is the event as it was then, and its `after` as it is now."""
    certain: bool = True
    """False where the service does not tell whether the difference is newer than the change."""


@dataclass(frozen=True, slots=True)
class Losses:
    edits: list[LaterEdit]
    has_series: bool
    """If so, a date that was deleted in another app may come back, and is not among `edits`."""


async def losses_of(
    accounts: Accounts, journal: Journal, record: ChangeRecord, zone: tzinfo
) -> Losses:
    """For a change or a whole plan, as far as its calendars can be read."""
    changes = journal.of_plan(record.change.id) or [record.change]
    left = [each for each in changes if each.state != "undone" and each.kind != "respond"]
    records, found = records_of(left, accounts.directory), list[LaterEdit]()
    series = [each for each in records if each.event and each.event.recurring]
    for each in records:
        with suppress(ProviderError, OwnerError):
            found += await _own_event(await accounts.writer(each.calendar), each)
    for each in series:
        later = [change for change in later_changes(journal, each.change) if change not in changes]
        found += map(LaterEdit, records_of(later, accounts.directory))
        with suppress(ProviderError, OwnerError):
            found += await _other_dates(await accounts.writer(each.calendar), each)
    # The first word on an event is the most exact, and in a plan that of its latest part.
    first = {
        (edit.record.calendar.id, event.ref): edit
        for edit in reversed(found)
        if (event := edit.record.event)
    }
    edits = [edit for edit in found if edit in first.values() and edit.record.differences(zone)]
    return Losses(edits, bool(series))


async def _own_event(writer: Writer, record: ChangeRecord) -> list[LaterEdit]:
    """The event that was written, unless that was the deleted rest of a series."""
    if not record.event or (record.change.summary.scope == "following" and not record.after):
        return []
    now = await writer.get(record.event.ref)
    return [LaterEdit(replace(record, before=record.after, after=now))]


async def _other_dates(writer: Writer, record: ChangeRecord) -> list[LaterEdit]:
    """What any app may have edited in the rest of the series, going by its times of last edit."""
    written = record.after and record.after.updated
    since = written.timestamp() if written else record.change.time

    def is_newer(event: Event) -> bool:
        return event.updated is None or event.updated.timestamp() > since

    series = record.event and await writer.get(record.event.ref.series)
    if series is None:
        return []
    edits = [
        LaterEdit(replace(record, before=_as_in(series, each), after=each), bool(each.updated))
        for each in filter(is_newer, await writer.exceptions(series.ref))
    ]
    if record.change.summary.scope == "occurrence" and record.before and is_newer(series):
        # All that is known of the series as it was is that one date.
        now = replace(_as_in(series, record.before), ref=series.ref)
        edits.append(LaterEdit(replace(record, after=now), certain=False))
    return edits


def _as_in(series: Event, exception: Event) -> Event:
    """That date as its series gives it."""
    start = exception.original_start or exception.start
    end = start + (series.end - series.start)  # type: ignore[operator]
    return replace(series, ref=exception.ref, start=start, end=end, recurrence=())
