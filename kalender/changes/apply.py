"""Applying prepared changes, and replaying those whose write was never confirmed.

A change is in the journal before its hook is called, with all of the call's arguments. A repeat of
that call is harmless, so whoever finds it unconfirmed makes it again, until it is settled.
"""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, replace
from datetime import UTC, date, timedelta

from kalender import logs
from kalender.accounts import approvals
from kalender.accounts.hub import Accounts
from kalender.accounts.reading import LiveCalendar
from kalender.accounts.records import KnownCalendar
from kalender.accounts.session import Guard
from kalender.accounts.writer import Unconfirmed, Writer
from kalender.accounts.writes import Create, Delete, Move, Respond, Update, Written, splits_series
from kalender.changes.change import UNKNOWN_VERSION, Change, Part
from kalender.changes.journal import Journal
from kalender.changes.preview import answered
from kalender.changes.verify import version_after
from kalender.errors import OwnerError, Refusal
from kalender.gate.accesses import Accesses
from kalender.gate.window import AccessWindow
from kalender.provider import (
    Delivery,
    Event,
    LoginRequired,
    ProviderError,
    Response,
    Unavailable,
    Window,
)
from kalender.settings import Settings
from kalender.store import Store, StoreError
from kalender.store.lease import lease
from kalender.text import fold
from kalender.times import place

KEY_REUSED = "This `idempotency_key` was used with other arguments. Use a new one."
REPLAYED_SECONDS = 86_400
"""A write that still fails after this long is left to the owner."""
_NEAR = timedelta(days=45)


@dataclass(frozen=True, slots=True)
class Applied:
    change: Change
    """As it was prepared, with `summary.after` filled in."""
    calendar: LiveCalendar
    event: Event | None
    """As stored, or None after a delete."""
    delivery: Delivery | None = None
    undoable: bool = True
    repeat: bool = False
    """It is an earlier create that was asked for again, and nothing was written now."""


class Changes:
    def __init__(
        self,
        settings: Settings,
        store: Store,
        accounts: Accounts,
        accesses: Accesses,
        journal: Journal,
        clock: Callable[[], float],
    ) -> None:
        self.journal = journal
        self.on_replayed: Callable[[Change], Awaitable[None]] | None = None
        """Is told of each change that a replay has made."""
        self._settings = settings
        self._store = store
        self._accounts = accounts
        self._accesses = accesses
        self._clock = clock

    @asynccontextmanager
    async def holding(self, calendars: Iterable[KnownCalendar]) -> AsyncIterator[dict[str, Writer]]:
        """Hold the calendars' leases, replay what is open there, and yield their writers by id.

        Leases are always taken in one order, so two plans never wait for each other.
        """
        async with AsyncExitStack() as stack:
            writers = {
                calendar.id: await stack.enter_async_context(self._holding(calendar))
                for calendar in sorted(calendars, key=lambda calendar: calendar.id)
            }
            for writer in writers.values():
                for change in self.journal.unfinished(writer.calendar.known):
                    if not change.stopped:
                        await self._replay(writer, change)
            yield writers

    def require_settled(self, change: Change) -> None:
        """Refuse a change to an event whose earlier write is still to be replayed."""
        waiting = (c for c in self.journal.unfinished() if not c.stopped)
        if any(c.calendar == change.calendar and _events(c) & _events(change) for c in waiting):
            raise Refusal(
                "unavailable",
                "An earlier write to this event is not confirmed yet, so nothing was written "
                "now. kalender finishes that one by itself: read the event again later.",
            )

    async def make(self, writer: Writer, change: Change, guard: Guard | None) -> Applied:
        """Record a prepared change and apply it. Its calendar must be held."""
        await self.journal.begin(change, writer.calendar.known, _touched(change))
        return await self._apply(writer, change, guard=guard)

    async def replay(self) -> None:
        """Try to settle every unconfirmed change. What fails stays for the next time."""
        waiting = {change.calendar for change in self.journal.unfinished() if not change.stopped}

        async def replay_one(calendar: KnownCalendar) -> None:
            try:
                async with self.holding([calendar]):
                    pass
            except (ProviderError, OwnerError) as error:
                logs.warn("a write is unfinished", subject=calendar.calendar_id, reason=str(error))

        if waiting:
            calendars = self._accounts.directory.calendars()
            await asyncio.gather(*(replay_one(c) for c in calendars if c.id in waiting))

    async def retry(self, change: Change, calendar: KnownCalendar) -> Change | None:
        """Replay a change although it was stopped, and return it if it is still unconfirmed."""
        async with self._holding(calendar) as writer:
            for each in self.journal.unfinished(calendar):
                if each.id == change.id and each.steps:
                    await self._replay(writer, each)
        return next((c for c in self.journal.unfinished(calendar) if c.id == change.id), None)

    @asynccontextmanager
    async def _holding(self, calendar: KnownCalendar) -> AsyncIterator[Writer]:
        writer = await self._accounts.writer(calendar)
        async with lease(self._store, f"write {calendar.id}", 3 * self._settings.read_deadline):
            yield writer

    async def first_create(
        self, writer: Writer, change: Change, window: AccessWindow
    ) -> Applied | None:
        """What an earlier create made, if this one is the same asked for again.

        An event that has left the window counts as gone.
        """
        first = self.journal.earlier_create(change)
        if first is None:
            return None
        if first.arguments != change.arguments:
            raise Refusal("conflict", KEY_REUSED)
        if first.stopped and not change.idempotency_key and not await _exists(writer, change):
            return None
        if first.state == "unconfirmed":
            raise Unconfirmed(
                "an earlier attempt may have made the event", final=bool(first.stopped)
            )
        parts = self.journal.parts(first)
        event = await writer.get(parts[0].ref) if parts else None
        if event and window.reaches(event):
            return Applied(replace(change, id=first.id), writer.calendar, event, repeat=True)
        if change.idempotency_key:
            raise Refusal(
                "conflict",
                "The event that this `idempotency_key` made has since been deleted, or has left "
                "the time that you may see. Use a new key to create it again.",
            )
        return None

    async def _replay(self, writer: Writer, change: Change) -> None:
        try:
            with approvals.using(None):  # Its forms are not for whoever is calling now.
                if await self._withdrawn(writer, change):
                    await self.journal.abandon(change)
                else:
                    applied = await self._apply(writer, change, sent_before=True)
                    if self.on_replayed:
                        await self.on_replayed(applied.change)
        except Unconfirmed as error:
            logs.warn("a write is unfinished", subject=change.id, reason=str(error))
        except ProviderError as error:
            logs.warn("an unconfirmed write was not made", subject=change.id, reason=str(error))

    async def _withdrawn(self, writer: Writer, change: Change) -> bool:
        """Whether the access has lost its share while the write is certainly not begun."""
        step = change.steps[0]
        access = self._accesses.active(change.access) if change.access else None
        share = access and access.shares.get(change.calendar)
        own = isinstance(step.write, Create) or step.made_private is not None
        if change.kind == "undo" or (share and share.may("create" if own else "change")):
            return False
        try:
            return not await _may_have_begun(writer, change)
        except ProviderError as error:
            raise Unconfirmed(str(error)) from error

    async def _apply(
        self,
        writer: Writer,
        change: Change,
        *,
        sent_before: bool = False,
        guard: Guard | None = None,
    ) -> Applied:
        """Make the change's steps in turn. Unless this raises `Unconfirmed`, it is settled."""
        results: list[Applied] = []
        for done in range(len(change.steps)):
            rest = replace(change, steps=change.steps[done:])
            try:
                written = await _perform(
                    writer, rest, sent_before and not done, None if done else guard
                )
            except Unconfirmed as error:
                raise await self._unconfirmed(change, error) from None
            except (ProviderError, OwnerError, Refusal) as error:
                if done or (sent_before and change.kind == "undo"):
                    raise await self._unconfirmed(change, _halfway(error)) from None
                with suppress(StoreError):
                    await self.journal.abandon(change)
                raise
            results.append(await self._record(writer, rest, written))
        return results[0]

    async def _unconfirmed(self, change: Change, error: Unconfirmed) -> Unconfirmed:
        error.final = error.final or self._clock() - change.time > REPLAYED_SECONDS
        if error.final:
            with suppress(StoreError):
                await self.journal.stop(change, str(error))
        return error

    async def _announce_move(self, calendar: LiveCalendar, move: Move) -> None:
        """Have the move's other calendar read anew too."""
        keys = {move.source, move.destination} - {calendar.listed.key}
        for other in self._accounts.directory.calendars():
            if other.account.id == calendar.known.account.id and other.key in keys:
                with suppress(ProviderError, OwnerError):
                    await (await self._accounts.writer(other)).announce(move.ref)

    async def _record(self, writer: Writer, change: Change, written: Written) -> Applied:
        """Complete the journal's record of the first step. The write stands whatever fails here."""
        step, calendar, event = change.steps[0], writer.calendar, written.event
        if isinstance(step.write, Respond):
            event = await _answered(writer, change.summary.before[0], step.write.response)
        if isinstance(step.write, Move):
            await self._announce_move(calendar, step.write)
            event = event if step.write.destination == calendar.listed.key else None
        parts = _touched(change)
        if written.event and not any(part.ref.id == written.event.ref.id for part in parts):
            parts.append(Part(written.event.ref.series, None, UNKNOWN_VERSION))
        # The undo of a plan's earlier part may start from what this one leaves.
        needed = change.kind == "undo" and bool(change.plan)
        for position, part in enumerate(parts):
            version = await version_after(writer, step, part.ref, written.event, needed=needed)
            parts[position] = replace(part, version_after=version)
        undoable = all(
            part.version_after != UNKNOWN_VERSION and (calendar.can.restore or not part.before)
            for part in parts
        )
        try:
            if change.kind == "undo":
                await self.journal.confirm_undo(change, calendar.known, next(iter(parts), None))
            else:
                change = replace(change, summary=replace(change.summary, after=event))
                await self.journal.confirm(change, calendar.known, parts)
        except StoreError as error:  # It stays unconfirmed, and its replay completes the record.
            logs.warn("a write was made but not recorded", subject=change.id, reason=str(error))
            undoable = False
        return Applied(change, calendar, event, written.delivery, undoable or change.kind == "undo")


async def _perform(
    writer: Writer, change: Change, sent_before: bool, guard: Guard | None
) -> Written:
    write = change.steps[0].write
    if isinstance(write, Delete) and write.before is None:
        return Written()  # An undo finds that what the change made is gone already.
    return await writer.perform(write, sent_before=sent_before, guard=guard)


async def _may_have_begun(writer: Writer, change: Change) -> bool:
    """Whether the calendar shows anything that could be a part of the change's write."""
    write = change.steps[0].write
    if isinstance(write, Move):
        return True  # Its plan takes it back once it is settled.
    if isinstance(write, Respond):
        invitation = await writer.get(write.ref)
        return invitation is None or invitation.version != write.version
    if isinstance(write, Create):
        if not write.fields.get("recurrence"):
            return await _exists(writer, change)
        return await _has_namesake(writer, write.fields["start"], {write.fields["title"]})
    now = await writer.snapshot(write.ref)
    if not (now and write.before and now.version == write.before.version):
        return True
    if not (isinstance(write, Update) and splits_series(write)):
        return False
    touched = change.summary.before
    titles = {write.fields.get("title", touched[0].title), *(event.title for event in touched)}
    start = write.fields.get("start", touched[0].start)
    return await _has_namesake(writer, start, titles, but=write.ref.id)


async def _has_namesake(writer: Writer, near: date, titles: set[str], but: str = "") -> bool:
    """Whether a series that a write makes could be there. Only the hook knows its id."""
    at, wanted = place(near, UTC), set(map(fold, titles))
    events = await writer.events(Window(at - _NEAR, at + _NEAR, UTC))
    return any(event.ref.id != but and fold(event.title) in wanted for event in events)


async def _exists(writer: Writer, create: Change) -> bool:
    """Whether the calendar has an event with the title and start that a create asks for."""
    write = create.steps[0].write
    assert isinstance(write, Create)
    title, start = write.fields["title"], place(write.fields["start"], UTC)
    events = await writer.events(Window(start, start, UTC).padded())
    return any(event.title == title and place(event.start, UTC) == start for event in events)


def _halfway(error: Exception) -> Unconfirmed:
    """For an undo's later step, whose earlier ones cannot be left standing alone."""
    passing = isinstance(error, Unavailable | LoginRequired)
    return Unconfirmed(f"it is only half undone: {error}", final=not passing)


def _touched(change: Change) -> list[Part]:
    """What an undo of the change would have to put back."""
    write = change.steps[0].write
    if change.kind != "undo" and isinstance(write, Update | Delete):
        return [Part(write.ref.series, write.before, UNKNOWN_VERSION)]
    return []


def _events(change: Change) -> set[str]:
    return {step.write.ref.id for step in change.steps if not isinstance(step.write, Create)}


async def _answered(writer: Writer, invitation: Event, response: Response) -> Event:
    with suppress(ProviderError, OwnerError):
        if stored := await writer.get(invitation.ref):
            return stored
    return answered(invitation, response)  # Some services remove what is declined.
