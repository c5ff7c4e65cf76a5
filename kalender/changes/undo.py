"""Preparing an undo: a change that puts back what was there, unless that has changed since."""

from dataclasses import replace
from datetime import timedelta

from kalender.accounts.writes import Delete, Move, Restore, Update
from kalender.changes.change import UNKNOWN_VERSION, Change, Part, Step
from kalender.changes.checks import check_writable
from kalender.changes.journal import Journal
from kalender.changes.prepare import Preparer
from kalender.errors import Refusal
from kalender.gate.access import Access, Share
from kalender.gate.addressing import check_undo
from kalender.provider import Event, Snapshot, Window
from kalender.store import Vault
from kalender.times import place

_CLOCK_SKEW_SECONDS = 60
_SEARCHED = timedelta(days=92)


def undoable(journal: Journal, access: Access, change_id: str) -> tuple[Change, Share]:
    """The change and its share, if this access may try to undo it. The owner may any access's."""
    change = journal.get(change_id)
    share = change and access.shares.get(change.calendar)
    if not (change and share and share.may("create")) or change.kind in ("respond", "undo"):
        raise no_such_change()
    if access.id not in ("", change.access):
        raise no_such_change()
    return change, share


async def prepare_undo(
    preparer: Preparer, journal: Journal, change_id: str, *, force: bool, chained: bool
) -> Change:
    """With `force` it overwrites later edits, and removes what later changes split off.

    With `chained` the undo of a later change to the event comes first, which compares the version.
    """
    writer = preparer.writer
    change, _ = undoable(journal, preparer.gate.access, change_id)
    parts = journal.parts(change)
    own = len(parts)
    # The source of a service's own move may keep a guest's copy, which is no part of the change.
    chained = chained or (change.kind == "delete" and bool(change.summary.moved_from))
    if force:
        parts += await _unconfirmed_half(preparer, change) if parts else []
        parts = with_later_parts(parts, journal.parts_since(change))
    # The versions are read first, so that no edit can slip in behind the checks.
    present = {
        ref: (await writer.get(ref), await writer.snapshot(ref))
        for ref in dict.fromkeys(part.ref for part in parts)
    }
    changed = [
        present[part.ref][0]
        for part in parts[:own]
        if part.version_after != _version(present[part.ref][1]) and not chained
    ]
    if preparer.gate.access.id:
        await _pass_gate(preparer, change, parts, changed)
    _check_possible(preparer, change, parts, changed=bool(changed) and not force)
    steps = [
        _step(preparer, change, [part for part in parts if part.ref == ref], *state)
        for ref, state in present.items()
    ]
    undo = preparer.new_change("undo", change.summary, *steps)
    return replace(undo, id=undo_id(preparer.vault, change.id))


def undo_id(vault: Vault, change_id: str) -> str:
    """The id under which a change's undo is in the journal until it is finished."""
    return vault.digest("undo", change_id)[: len(change_id)]


def _step(
    preparer: Preparer, change: Change, parts: list[Part], whole: Event | None, now: Snapshot | None
) -> Step:
    """What brings one event or series back to its state before the first of `parts`."""
    first, notify = parts[0], change.summary.notify
    undoes = tuple((part.change, part.position) for part in parts)
    if first.before:
        key = preparer.vault.digest("undo key", change.id)
        restore = Restore(ref=first.ref, snapshot=first.before, key=key, notify=notify, before=now)
        return Step(restore, undoes=undoes)
    version = whole.version if whole else ""
    if (back := change.summary.moved_from) and first.change == change.id:
        if whole and change.kind == "create":
            here = preparer.writer.calendar.listed.key
            move = Move(ref=first.ref, source=here, destination=back, version=version)
            return Step(move, undoes=undoes)
        now = None  # The other part moves it back.
    delete = Delete(ref=first.ref, scope="series", version=version, notify=notify, before=now)
    return Step(delete, undoes=undoes)


async def _unconfirmed_half(preparer: Preparer, change: Change) -> list[Part]:
    """The new series of a split that stopped halfway, whose id the hook never told."""
    if (
        not (change.kind == "update" and change.summary.scope == "following")
        or change.summary.after
    ):
        return []
    named = change.summary.before[0]
    write = change.steps[0].write if change.steps else None
    fields = write.fields if isinstance(write, Update) else {}
    start = place(fields.get("start", named.start), preparer.zone)
    key = preparer.key_of(change)

    def made_by_it(event: Event) -> bool:
        since = event.created and event.created.timestamp() > change.time - _CLOCK_SKEW_SECONDS
        same_start = place(event.original_start or event.start, preparer.zone) == start
        same_title = event.title == fields.get("title", named.title)
        return key in event.ref.id or bool(since and same_start and same_title)

    window = Window(start - _SEARCHED, start + _SEARCHED, preparer.zone)
    found = {e.ref.series for e in await preparer.writer.events(window) if made_by_it(e)}
    return [Part(ref, None, UNKNOWN_VERSION, change.id, 1) for ref in found - {named.ref.series}]


def with_later_parts(parts: list[Part], later: list[Part]) -> list[Part]:
    """Add all parts of each later change that wrote to one of these events, or to one it made."""
    found = list(parts)
    for part in later:
        if any(part.ref == each.ref or part.change == each.change for each in found):
            found.append(part)
    return found


async def _pass_gate(
    preparer: Preparer, change: Change, parts: list[Part], changed: list[Event | None]
) -> None:
    """An undo is a new write, of what the change touched and of whatever has become of that."""
    writer = preparer.writer
    summary, events = change.summary, list(change.summary.before)
    if change.kind == "create" and summary.personal and not changed:
        return  # A move's untouched copy goes when its original may come back.
    for whole in filter(None, changed):
        events += [whole, *(await writer.exceptions(whole.ref) if whole.recurring else ())]

    def in_place(event: Event) -> Event:
        """An earlier undo may have brought the event back under another id."""
        there = not parts or any(part.ref.id == event.ref.id for part in parts)
        return event if there else replace(event, ref=replace(event.ref, id=parts[0].ref.id))

    found, left = list(map(in_place, events)), summary.after and in_place(summary.after)
    if left and summary.marked_private:  # Its own mark does not keep the access from its undo.
        left = replace(left, visibility="default")
    if summary.personal and preparer.share.may("change"):
        # Of an invitation only its reminders were changed, and those are the owner's own.
        found = [replace(event, organizer=None) for event in found]
        left = left and replace(left, organizer=None)
    try:
        check_undo(preparer.gate, writer.calendar, found, summary.was, left, summary.scope)
    except Refusal:
        raise no_such_change() from None
    if change.summary.dropped_guests and not preparer.share.may("invite"):
        raise no_such_change()


def _check_possible(
    preparer: Preparer, change: Change, parts: list[Part], *, changed: bool
) -> None:
    calendar = preparer.writer.calendar
    check_writable(calendar)
    if not parts and change.state != "undone":
        raise Refusal(
            "conflict", "This create was never confirmed. If the event exists, delete it."
        )
    if not parts:
        raise Refusal("conflict", "This change has been undone already.")
    if any(part.before for part in parts) and not calendar.can.restore:
        raise Refusal("unsupported", "This calendar cannot put an event back. Edit it anew.")
    if changed:
        raise Refusal(
            "conflict",
            "The event has changed since, so nothing was undone. Undo later changes first, or "
            "edit the event as it is now.",
        )


def _version(snapshot: Snapshot | None) -> str | None:
    return snapshot.version if snapshot else None


def no_such_change() -> Refusal:
    return Refusal(
        "not_found",
        "No change with this id is open to you. You can undo your own create, update or delete "
        "within 30 days, if your share still allows that write: bringing back a meeting with "
        "guests needs the permission `invite`. The owner can use `kalender undo`.",
    )
