"""What a write answers: the event as stored, who was mailed, and what it collides with."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from typing import Literal

from kalender import logs
from kalender.accounts import approvals
from kalender.accounts.events import guests
from kalender.actions.call import Call
from kalender.actions.overlaps import Overlaps, Written, find_overlaps, foreseen_entry
from kalender.actions.ranges import LONGEST_SPAN, earliest
from kalender.actions.read import with_series_rules
from kalender.actions.warnings import ToolWarning, WarningCode, source_warnings
from kalender.changes.apply import Applied
from kalender.changes.change import Summary
from kalender.changes.checks import invited, may_have_unseen_guests, sees_guests
from kalender.changes.draft import Draft
from kalender.changes.plans import Made
from kalender.changes.preview import written_fields
from kalender.changes.request import CreateRequest, UpdateRequest
from kalender.errors import OwnerError, Refusal
from kalender.gate.access import Share
from kalender.gate.entry import Entry
from kalender.gate.gate import Gate, at_present_share
from kalender.gate.shown import REPLACEABLE
from kalender.provider import Delivery, Event, Fields, ProviderError, Window
from kalender.times import instant, place

_MOST_OVERLAPS = 20
_UNDELIVERED = {
    "unconfirmed": "The answer is saved, but its delivery to the organiser is not confirmed.",
    "failed": "The answer is saved, but it could not be delivered to the organiser.",
}


@dataclass(slots=True)
class Outcome:
    change_id: str
    event: Entry | None = None
    """What was written, a series as such. After a delete, what was removed."""
    occurrence: Entry | None = None
    """For a series, the occurrence that was named, or else its first."""
    mailed: list[str] = field(default_factory=list)
    delivery: Delivery | Literal["not_sent"] = "unconfirmed"
    """Of an answer to an invitation."""
    warnings: list[ToolWarning] = field(default_factory=list)
    withdrawn: bool = False
    """What was to be undone had only been waiting for approval."""

    def warn(self, code: WarningCode, message: str) -> None:
        self.warnings.append(ToolWarning(code, message))


@dataclass(frozen=True, slots=True)
class _Telling:
    """One part of a plan, and the outcome that is being put together for it."""

    index: int
    applied: Applied
    draft: Draft
    outcome: Outcome
    foreseen: bool
    """It is a dry run's, and was not made."""


async def outcomes_of(
    call: Call, made: Made, *, foreseen: bool = False
) -> tuple[list[Outcome], list[ToolWarning]]:
    """That of each request, and the warnings about calendars that could not be checked.

    The writes are made, so nothing may fail here, or the assistant would write again.
    """
    try:
        call.gate.refresh()
        with approvals.using(None):  # An answer to a form would run the write again.
            return await at_present_share(call.gate, lambda: _outcomes(call, made, foreseen))
    except Exception as error:
        if foreseen:
            raise
        if not isinstance(error, Refusal | OwnerError):
            logs.crashed("a write could not be described", error)
        ids = {part.index: part.change.id for part in made.plan.parts}
        message = "The write was made, but its calendar cannot be shown to you just now."
        warning = ToolWarning("source_failed", f"{message} Do not repeat it.")
        return [Outcome(ids[index]) for index in sorted(ids)], [warning]


def note_written(gate: Gate, made: Made) -> None:
    """Tell the gate which values the access has written itself, as it may replace those."""
    for part, applied in zip(made.plan.parts, made.applied, strict=True):
        share = gate.access.shares.get(applied.change.calendar)
        if isinstance(part.request, CreateRequest | UpdateRequest) and not applied.repeat:
            names = [name for name in REPLACEABLE if part.request.draft.get(name)]
            if share and applied.event:
                gate.wrote(share, applied.event, names)


async def _outcomes(
    call: Call, made: Made, foreseen: bool
) -> tuple[list[Outcome], list[ToolWarning]]:
    if not foreseen:
        note_written(call.gate, made)
    tellings = _tellings(made, foreseen)
    checks = [(each, written) for each in tellings if (written := await _describe(call, each))]
    found, sources = await find_overlaps(
        call, [written for _, written in checks], made.applied if foreseen else ()
    )
    for (telling, written), overlaps in zip(checks, found, strict=True):
        _tell_overlaps(call, telling, written, overlaps)
    indexes = sorted({each.index for each in tellings})
    outcomes = [_joined([t.outcome for t in tellings if t.index == index]) for index in indexes]
    shown = [(each, entry) for each in outcomes if (entry := each.occurrence or each.event)]
    with_rules = await with_series_rules(call, [entry for _, entry in shown])
    for (outcome, _), entry in zip(shown, with_rules, strict=True):
        if outcome.occurrence:
            outcome.occurrence = entry
        else:
            outcome.event = entry
    return outcomes, list(dict.fromkeys(source_warnings(sources)))


def _tellings(made: Made, foreseen: bool) -> list[_Telling]:
    """Of a move only its copy is told, and of an event that is put back twice its last state."""
    pairs = list(zip(made.plan.parts, made.applied, strict=True))
    moves = {part.index for part, _ in pairs if part.request and part.request.kind == "move"}
    tellings = []
    for position, (part, applied) in enumerate(pairs):
        if part.index in moves and part.change.kind != "create":
            continue
        later = (other.change.subjects for other, _ in pairs[position + 1 :])
        if part.change.kind == "undo" and any(part.change.subjects & each for each in later):
            applied = replace(applied, event=None)
        draft = (
            part.request.draft if isinstance(part.request, CreateRequest | UpdateRequest) else {}
        )
        tellings.append(_Telling(part.index, applied, draft, Outcome(applied.change.id), foreseen))
    return tellings


def _joined(outcomes: Sequence[Outcome]) -> Outcome:
    """One for the parts of an undo. It shows an event only if they leave a single one."""
    with_event = [each for each in outcomes if each.event]
    main = (
        with_event[0] if len(with_event) == 1 else replace(outcomes[0], event=None, occurrence=None)
    )
    warnings = [warning for each in outcomes for warning in each.warnings]
    return replace(
        main,
        mailed=sorted({address for each in outcomes for address in each.mailed}),
        warnings=[
            each for position, each in enumerate(warnings) if each not in warnings[:position]
        ],
    )


async def _describe(call: Call, telling: _Telling) -> Written | None:
    """Fill in all but the overlaps, and return where to look for those."""
    applied, outcome = telling.applied, telling.outcome
    change, calendar, event = applied.change, applied.calendar, applied.event
    share, fields = call.gate.share_of(calendar), written_fields(change)
    shown = change.summary.before[0] if change.kind == "delete" else event
    if shown and applied.repeat and not call.gate.window.reaches(shown):
        return None
    if shown:
        outcome.event = _render(call, telling, shown)
    if change.kind == "respond":
        _tell_delivery(outcome, share, applied, telling.foreseen)
        return None
    if not applied.undoable:
        outcome.warn("no_undo", "This write cannot be undone from here.")
    elif _cancels_for_good(share, applied):
        outcome.warn("no_undo", "If the series has guests, this date cannot be brought back.")
    if change.summary.lost:
        lost = ", ".join(change.summary.lost)
        outcome.warn("not_moved", f"The new calendar cannot store these, so tell the user: {lost}.")
    if applied.repeat and change.steps and not change.idempotency_key:
        outcome.warn(
            "duplicate",
            "You created the same event just now, so this is that one, and nobody was mailed "
            "again. For a second one like it, pass a new `idempotency_key`.",
        )
    elif not change.summary.personal:
        _tell_mail(outcome, share, applied, fields if change.steps else telling.draft)
    if event is None:
        return None
    if not telling.foreseen:
        _tell_no_link(outcome, fields, event)
    _tell_ignored(outcome, telling.draft, fields)
    return await _follow_up(call, telling, fields, event)


def _render(call: Call, telling: _Telling, event: Event) -> Entry:
    applied = telling.applied
    if telling.foreseen and applied.event and not applied.repeat:
        return foreseen_entry(call.gate, replace(applied, event=event))
    return call.gate.render(applied.calendar, event)


def _cancels_for_good(share: Share, applied: Applied) -> bool:
    change, touched = applied.change, applied.change.summary.before
    one_date = change.kind == "delete" and change.summary.scope == "occurrence"
    with_guests = any(map(guests, touched)) if sees_guests(share, touched) else True
    return one_date and with_guests and applied.calendar.can.cancellations_final


def _tell_delivery(outcome: Outcome, share: Share, applied: Applied, foreseen: bool) -> None:
    organizer = applied.change.summary.before[0].organizer
    silent = applied.change.summary.notify == "none"
    if foreseen:
        outcome.delivery = "not_sent"
        outcome.mailed = list(applied.change.summary.mails) if share.sees_people else []
        return
    outcome.delivery = "not_sent" if silent else applied.delivery or "unconfirmed"
    if outcome.delivery == "delivered" and organizer and share.sees_people:
        outcome.mailed = [organizer.email]
    elif outcome.delivery in _UNDELIVERED:
        advice = "To be sure, the user should answer in their calendar app."
        outcome.warn("mail", f"{_UNDELIVERED[outcome.delivery]} {advice}")


def _tell_mail(outcome: Outcome, share: Share, applied: Applied, fields: Fields) -> None:
    """Name the guests who were mailed, and say so wherever some were not."""
    summary, undo = applied.change.summary, applied.change.kind == "undo"
    touched = summary.before
    if undo and (after := summary.after):
        # A private mark that the change set itself hides no guest from its access.
        own_mark = summary.marked_private or not touched
        touched += (replace(after, visibility="default") if own_mark else after,)
    unseen = may_have_unseen_guests(share, touched)
    seen = touched if sees_guests(share, touched) else ()
    concerned = invited(fields).union(*map(guests, seen)) - {""}
    if not (concerned or unseen):
        return
    if summary.notify == "none" or not applied.calendar.can.invite:
        why = (
            "As asked, nobody was mailed"
            if summary.notify == "none"
            else "This calendar sends no mail"
        )
        who = f": {', '.join(sorted(concerned))}" if concerned else ", if it has any"
        outcome.warn("mail", f"{why}. Tell the user that the event's guests were not told{who}.")
        return
    # The stored event has the service's word on this write. For the others it is an earlier word.
    latest = (*reversed(touched), *filter(None, [applied.event]))
    reached = {person.email.lower(): person.notified for e in latest for person in e.attendees}
    if applied.calendar.can.dates_untold and (stale := _with_other_dates(summary, seen)):
        concerned -= stale
        outcome.warn(
            "mail",
            "This calendar's service does not pass such a change of dates on, so these guests may "
            f"still have the old ones. Tell the user: {', '.join(sorted(stale))}",
        )
    outcome.mailed = sorted(address for address in concerned if reached.get(address, True))
    if missed := sorted(concerned.difference(outcome.mailed)):
        outcome.warn("mail", f"These guests got no mail, so tell the user: {', '.join(missed)}")
    if unseen:
        outcome.warn("mail", "The service was asked to tell any other guests of the event.")
    if outcome.mailed and summary.notify == "external":
        outcome.warn("mail", "Only those guests were mailed who are external.")
    if undo and (unseen or outcome.mailed):
        outcome.warn("mail", "Mail that the change sent cannot be taken back.")


def _with_other_dates(summary: Summary, events: Sequence[Event]) -> set[str]:
    """The guests of these events for whom the change adds or removes some dates of a series."""
    was, after = summary.was, summary.after
    listed = set().union(*map(guests, events)) - {""}
    if was and was.recurring and summary.scope != "series":
        return listed - guests(after) if after and summary.scope == "occurrence" else listed
    return listed if was and after and was.recurrence != after.recurrence else set()


def _tell_no_link(outcome: Outcome, fields: Fields, event: Event) -> None:
    if "add_conference" in fields and not event.conference_url:
        message = "The event is stored, but the service has made no video link for it so far."
        outcome.warn("no_conference", message)


def _tell_ignored(outcome: Outcome, draft: Draft, fields: Fields) -> None:
    """Warn of fields that the caller may think were emptied."""
    # Below `details`, the warning must not tell which fields have a value.
    details = outcome.event and outcome.event.details
    kept = [
        name
        for name in draft.get("fillers", ())
        if name not in fields and (not details or getattr(details, name, None))
    ]
    if kept:
        outcome.warn(
            "not_cleared",
            f"Null and empty values count as not given, so these stay as they were: "
            f"{', '.join(kept)}. To empty a field, name it in `clear`.",
        )


async def _follow_up(call: Call, telling: _Telling, fields: Fields, event: Event) -> Written | None:
    """Where to check new times for overlaps. Without any, find the named occurrence again."""
    applied, summary = telling.applied, telling.applied.change.summary
    named = summary.before[0] if summary.before else event
    same_times = not (fields.keys() & {"start", "recurrence"} or fields.get("busy"))
    if applied.change.kind != "update" or summary.scope == "following" or not same_times:
        from_named = event.recurrence and (
            summary.scope == "series" or applied.change.kind == "undo"
        )
        begins = telling.draft.get("start", named.start) if from_named else event.start
        window = _overlap_window(call, telling.outcome, event, begins)
        return Written(applied.calendar, event, window) if window else None
    if event.recurrence and named.ref.occurrence is not None and not telling.foreseen:
        with suppress(ProviderError, OwnerError):
            writer = await call.accounts.writer(applied.calendar.known)
            if occurrence := await writer.get(named.ref):
                telling.outcome.occurrence = call.gate.render(applied.calendar, occurrence)
    return None


def _overlap_window(
    call: Call, outcome: Outcome, event: Event, begins: datetime | date
) -> Window | None:
    """From `begins` on: over the event, or over 92 days of a series."""
    zone = call.settings.time_zone
    start = max(place(begins, zone), earliest(call), key=datetime.timestamp)
    horizon = start + LONGEST_SPAN
    end = horizon if event.recurrence else place(event.end, zone)
    if instant(begins, zone) < start.timestamp() or end.timestamp() > horizon.timestamp():
        message = "Overlaps were checked for at most 92 days, and only as far back as you may look."
        outcome.warn("range_cut", message)
    end = min(end, horizon, call.gate.window.last or end, key=datetime.timestamp)
    return Window(start, end, zone) if start.timestamp() < end.timestamp() else None


def _tell_overlaps(call: Call, telling: _Telling, written: Written, found: Overlaps) -> None:
    outcome, series = telling.outcome, written.event.recurrence
    if series and found.written:
        outcome.occurrence = _render(call, telling, found.written[0])
    stored = "The event would be stored" if telling.foreseen else "The event is stored"
    if count := len(found.entries):
        what = "an entry that blocks" if count == 1 else f"{count} entries that block"
        within = " in its first 92 days" if series else ""
        message = f"{stored}, but it overlaps {what} time{within}. Tell the user."
        shown = tuple(found.entries[:_MOST_OVERLAPS])
        outcome.warnings.append(ToolWarning("overlap", message, entries=shown))
    if found.alike and telling.applied.change.kind == "create" and not telling.applied.repeat:
        message = f"{stored}, but one with the same title and times is there too. Tell the user."
        shown = tuple(found.alike[:_MOST_OVERLAPS])
        outcome.warnings.append(ToolWarning("duplicate", message, entries=shown))
