"""Changes as the owner reads them, takes them back, and settles those that are unfinished."""

from dataclasses import dataclass, replace
from datetime import tzinfo

from kalender.accounts.directory import Directory
from kalender.accounts.reading import explain
from kalender.accounts.records import KnownCalendar
from kalender.actions import write
from kalender.actions.call import Call
from kalender.actions.outcome import Outcome
from kalender.actions.owner.wording import event_facts, format_span, quoted
from kalender.actions.warnings import ToolWarning
from kalender.changes.apply import Changes
from kalender.changes.change import Change
from kalender.changes.journal import Journal
from kalender.changes.plan import PlanStore
from kalender.changes.preview import expected
from kalender.changes.request import MoveRequest
from kalender.changes.undo import with_later_parts
from kalender.errors import OwnerError, Refusal
from kalender.provider import Event, ProviderError

_MOST_OVERLAPS_NAMED = 3


class NeedsForce(OwnerError):
    """Nothing was undone, since that would overwrite what is there now."""


@dataclass(frozen=True, slots=True)
class ChangeRecord:
    """A change with what it did or, while it is unfinished, with what it was meant to do."""

    change: Change
    calendar: KnownCalendar
    before: Event | None
    after: Event | None
    size: int = 1
    """How many changes it stands for, if it is found by a plan's id."""
    source: KnownCalendar | None = None
    """Where the event was, if it stands for all parts of a move."""

    @property
    def event(self) -> Event | None:
        return self.after or self.before

    @property
    def problem(self) -> str:
        """Why it is unfinished, or an empty string."""
        if self.change.state != "unconfirmed":
            return ""
        if self.change.stopped or not self.change.steps:
            reason = (self.change.stopped or "its result is not known").rstrip(".")
            return f"it could not be finished: {reason}"
        return "it is not confirmed yet, and a running server keeps trying"

    @property
    def can_retry(self) -> bool:
        return bool(self.problem and self.change.steps)

    @property
    def can_undo(self) -> bool:
        change = self.change
        if change.kind == "create":  # Until it is confirmed, nobody knows which event to delete.
            return change.state == "done"
        return change.kind in ("update", "delete") and change.state != "undone"

    def differences(self, zone: tzinfo) -> dict[str, tuple[str, str]]:
        """Each fact that differs, before and after. A series is compared with a series."""
        old, new = event_facts(self.before, zone), event_facts(self.after, zone)
        if self.source:
            old["Calendar"], new["Calendar"] = self.source.calendar_id, self.calendar.calendar_id
        if self.change.summary.adds_conference:
            new["Conference"] = "a new video link"
        return {
            name: (old.get(name, ""), new.get(name, ""))
            for name in old or new
            if old.get(name, "") != new.get(name, "")
        }


@dataclass(frozen=True, slots=True)
class Done:
    mailed: list[str]
    warnings: list[str]


def done(outcomes: list[Outcome], warnings: list[ToolWarning], zone: tzinfo) -> Done:
    warnings = [*(warning for each in outcomes for warning in each.warnings), *warnings]
    mailed = sorted({address for each in outcomes for address in each.mailed})
    return Done(mailed, list(dict.fromkeys(_for_owner(each, zone) for each in warnings)))


def records_of(changes: list[Change], directory: Directory) -> list[ChangeRecord]:
    calendars = {calendar.id: calendar for calendar in directory.calendars()}
    return [
        ChangeRecord(each, calendars[each.calendar], *_sides(each))
        for each in changes
        if each.calendar in calendars
    ]


def with_moves_joined(
    records: list[ChangeRecord], plans: PlanStore, journal: Journal, directory: Directory
) -> list[ChangeRecord]:
    """With one record, under its copy's id, for the parts of each move that is whole or undone."""
    joined: dict[str, ChangeRecord] = {}
    for plan in filter(None, map(plans.get, {each.change.plan or "" for each in records})):
        for move in (part for part in plan.parts if isinstance(part.request, MoveRequest)):
            if move.change.kind != "create":
                continue
            steps = (journal.get(part.change.id) for part in plan.parts if part.index == move.index)
            parts = records_of(list(filter(None, steps)), directory)
            kinds = {part.change.kind: part for part in parts}
            states = {part.change.state for part in parts}
            if kinds.keys() >= {"create", "delete"} and states in ({"done"}, {"undone"}):
                copy, first = kinds["create"], kinds.get("update", kinds["delete"])
                change = replace(copy.change, plan=None if plan.kind == "move" else plan.id)
                whole = replace(copy, change=change, before=first.before, source=first.calendar)
                joined |= {part.change.id: whole for part in parts}
    listed = (joined.get(record.change.id, record) for record in records)
    return list({record.change.id: record for record in listed}.values())


def find_record(journal: Journal, directory: Directory, change_id: str) -> ChangeRecord:
    """For a plan's id, its latest part that is no answer, standing for the whole."""
    if parts := journal.of_plan(change_id.strip()):
        change = min(parts, key=lambda part: part.kind == "respond")
        whole = replace(change, id=change_id.strip()) if len(parts) > 1 else change
        return replace(records_of([whole], directory)[0], size=len(parts))
    if single := journal.get(change_id):
        return records_of([single], directory)[0]
    raise OwnerError(f"there is no change {change_id}: `kalender changes` lists the last 30 days")


def later_changes(journal: Journal, change: Change) -> list[Change]:
    """Those that a forced undo takes back with it, the latest first."""
    own = journal.parts(change)
    later = with_later_parts(own, journal.parts_since(change))[len(own) :]
    ids = dict.fromkeys(part.change for part in later)
    return list(filter(None, map(journal.get, reversed(ids))))


async def undo(call: Call, record: ChangeRecord, *, force: bool) -> Done:
    """Take any access's change back, with the owner's own call. May raise `NeedsForce`."""
    change, journal = record.change, call.changes.journal
    if change.kind == "respond":
        raise OwnerError("an answer has gone to the organiser: answer anew in the calendar's app")
    if change.kind == "undo":
        raise OwnerError("this is an undo that stopped halfway: retry it, or dismiss it")
    if not record.calendar.present:
        raise OwnerError(f"{record.calendar.calendar_id} is gone from its account")
    if there := _moved_since(call, change):  # Forced, it would take back half of that move.
        raise OwnerError(f"the event has since been moved to {there}: undo that move first")
    try:
        outcome = await write.undo(call, change.id, force=force)
    except Refusal as refusal:
        left = any(map(journal.parts, journal.of_plan(change.id) or [change]))
        if force or refusal.code != "conflict" or not left:
            raise OwnerError(refusal.message) from None
        why = (
            "may hold part of this change"
            if change.state in ("unconfirmed", "dismissed")
            else "has changed since"
        )
        if record.size > 1:
            raise NeedsForce(f"an event of this plan {why}, so it was not undone") from None
        raise NeedsForce(f"the event {why}, so nothing was undone") from None
    except ProviderError as error:
        raise OwnerError(explain(error, record.calendar.account.name)) from None
    return done([outcome], [], call.settings.time_zone)


async def retry(changes: Changes, record: ChangeRecord) -> str:
    """Try to finish an unfinished change, and say how it ended. Raises if it stays unfinished."""
    _require_unfinished(record)
    if not record.can_retry:
        raise OwnerError("too little is known of this change to repeat it: undo or dismiss it")
    try:
        still = await changes.retry(record.change, record.calendar)
    except ProviderError as error:
        raise OwnerError(explain(error, record.calendar.account.name)) from None
    if still:
        raise OwnerError(replace(record, change=still).problem)
    if record.change.kind == "undo" or changes.journal.get(record.change.id):
        return "The change is finished."
    return "The change was not made, and nothing of it is left."


async def dismiss(journal: Journal, record: ChangeRecord) -> None:
    """Stop trying an unfinished change, and leave its calendar as it is."""
    _require_unfinished(record)
    await journal.dismiss(record.change)


def _moved_since(call: Call, change: Change) -> str:
    """The id of the calendar to which a later change moved the event, or an empty string."""
    journal = call.changes.journal
    copies = [
        copy
        for each in journal.of_plan(change.id) or [change]
        for later in later_changes(journal, each)
        if later.kind == "delete" and later.plan != each.plan
        for copy in _moved_copies(call, later)
    ]
    there = (copy.calendar for copy in records_of(copies, call.accounts.directory))
    return next((calendar.calendar_id for calendar in there if calendar.present), "")


def _moved_copies(call: Call, delete: Change) -> list[Change]:
    """The standing copy of the move that this delete is a part of, if it is one."""
    plan = call.plans.store.get(delete.plan or "")
    parts = plan.parts if plan else ()
    index = {part.index for part in parts if part.change.id == delete.id}
    moves = (p for p in parts if p.index in index and isinstance(p.request, MoveRequest))
    copies = (call.changes.journal.get(part.change.id) for part in moves)
    return [copy for copy in copies if copy and copy.state == "done"]


def _require_unfinished(record: ChangeRecord) -> None:
    if record.size > 1:
        raise OwnerError("this is a plan: name its part that `kalender changes --unfinished` lists")
    if not record.problem:
        raise OwnerError(f"this change is not unfinished, but {record.change.state}")


def _sides(change: Change) -> tuple[Event | None, Event | None]:
    """The event before and after. Until a write is confirmed, after is what it asks for."""
    before, after = change.summary.was, expected(change)
    return (after, before) if change.kind == "undo" else (before, after)


def _for_owner(warning: ToolWarning, zone: tzinfo) -> str:
    """An assistant's warning, without its advice to tell the user, and with what overlaps."""
    if warning.code == "overlap":
        named = [
            f"{quoted(entry.title[:80]) if entry.title else 'an event'} "
            f"({format_span(entry.start, entry.end, zone)})"
            for entry in warning.entries[:_MOST_OVERLAPS_NAMED]
        ]
        more = ", and more" if len(warning.entries) > len(named) else ""
        return f"It now overlaps {', '.join(named)}{more}."
    message = warning.message.replace(", so tell the user", "")
    message = message.replace("Tell the user that the", "The").removesuffix(" Tell the user.")
    return ": ".join(filter(None, (warning.calendar_id, message)))
