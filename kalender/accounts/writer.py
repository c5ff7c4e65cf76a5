"""One calendar's single events: reading them live, and making each write exactly once."""

import asyncio
import itertools
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

from kalender.accounts.events import completed, my_response
from kalender.accounts.plugins import PluginBug
from kalender.accounts.reading import LiveCalendar
from kalender.accounts.session import Guard, Session, pause_after
from kalender.accounts.writes import (
    Create,
    Delete,
    Move,
    Respond,
    Restore,
    Update,
    Write,
    Written,
    splits_series,
)
from kalender.errors import OwnerError
from kalender.provider import (
    Attendee,
    Conflict,
    Diverged,
    Event,
    EventRef,
    Fields,
    LoginRequired,
    NotFound,
    Notify,
    ProviderError,
    Scope,
    Snapshot,
    Unavailable,
    Unsupported,
    WholeEvent,
    Window,
)


class Unconfirmed(Unavailable):
    """A write may or may not have been carried out. Any other error means that it was not.

    With `final`, sending it again cannot settle that.
    """

    def __init__(self, message: str, *, final: bool = False) -> None:
        super().__init__(message)
        self.final = final


class Writer:
    """`announce` is awaited after each write, whatever became of it, with what it changed."""

    def __init__(
        self,
        session: Session,
        calendar: LiveCalendar,
        deadline: float,
        announce: Callable[[EventRef | None], Awaitable[None]],
    ) -> None:
        self.calendar = calendar
        self._listed = calendar.listed
        self._session = session
        self._deadline = deadline
        self._announce = announce

    async def get(self, ref: EventRef) -> Event | None:
        """The event as it is at the provider now."""
        try:
            event = await self._session.read(lambda hooks: hooks.get_event(self._listed, ref))
        except NotFound:
            return None
        return None if event.status == "cancelled" else self._completed(event)

    async def events(self, window: Window) -> Sequence[Event]:
        return (await self._session.list_events(self._listed, window)).events

    async def exceptions(self, ref: EventRef) -> list[Event]:
        found = await self._session.read(
            lambda hooks: hooks.list_exceptions(self._listed, ref.series)
        )
        return list(map(self._completed, found))

    async def snapshot(self, ref: EventRef) -> Snapshot | None:
        try:
            return await self._session.read(
                lambda hooks: hooks.snapshot_event(self._listed, ref.series)
            )
        except NotFound:
            return None

    async def export(self, ref: EventRef) -> WholeEvent:
        whole = await self._session.read(lambda hooks: hooks.export_event(self._listed, ref.series))
        exceptions = tuple(map(self._completed, whole.exceptions))
        return replace(whole, event=self._completed(whole.event), exceptions=exceptions)

    async def create(self, fields: Fields, key: str, notify: Notify) -> Event:
        event = (await self.perform(Create(fields=fields, key=key, notify=notify))).event
        assert event is not None
        return event

    async def update(
        self, ref: EventRef, scope: Scope, fields: Fields, version: str, key: str, notify: Notify
    ) -> Event:
        write = Update(ref=ref, scope=scope, fields=fields, version=version, key=key, notify=notify)
        event = (await self.perform(write)).event
        assert event is not None
        return event

    async def delete(self, ref: EventRef, scope: Scope, version: str, notify: Notify) -> None:
        await self.perform(Delete(ref=ref, scope=scope, version=version, notify=notify))

    async def perform(
        self, write: Write, *, sent_before: bool = False, guard: Guard | None = None
    ) -> Written:
        """Make the write, or raise `Unconfirmed`, or raise any other error with nothing written.

        `guard` can still stop it by raising, for as long as nothing may have been sent.
        """
        can = self.calendar.can
        if not (can.answers(write.notify) if isinstance(write, Respond) else can.write):
            read_only = "This calendar is read-only at its provider."
            raise Unconfirmed(read_only, final=True) if sent_before else Unsupported(read_only)
        if sent_before and not self.can_repeat(write):
            raise Unconfirmed("the service cannot be asked again without a double", final=True)
        changed = None
        try:
            written = await self._send(write, sent_before, guard)
            changed = None if isinstance(write, Create) else write.ref
        finally:
            await self._announce(changed)
        return replace(written, event=written.event and self._completed(written.event))

    async def announce(self, changed: EventRef) -> None:
        """Tell of a write that another calendar's writer has made to this one."""
        await self._announce(changed)

    def can_repeat(self, write: Write) -> bool:
        makes_event = isinstance(write, Create) or (isinstance(write, Restore) and not write.before)
        return self.calendar.can.idempotent_create or not makes_event

    async def _send(self, write: Write, sent_before: bool, guard: Guard | None) -> Written:
        """Call the hook until it answers, refuses, or the deadline after its first failure."""
        maybe_landed, repeatable = sent_before, self.can_repeat(write)
        failures = itertools.count()
        give_up_at, refused = None, False
        while True:
            try:
                check = None if maybe_landed or refused else guard
                return await self._session.write(self._listed, write, check)
            except Diverged as error:
                raise Unconfirmed(str(error), final=True) from error
            except PluginBug as error:
                raise Unconfirmed(str(error), final=sent_before or not repeatable) from error
            except Unavailable as error:
                maybe_landed = maybe_landed or refused or not error.no_effect
                give_up_at = give_up_at or time.monotonic() + self._deadline
                pause = pause_after(error, next(failures))
                if maybe_landed and not repeatable:
                    raise Unconfirmed(str(error), final=True) from error
                if pause is not None and time.monotonic() + pause < give_up_at:
                    await asyncio.sleep(pause)
                elif maybe_landed:
                    raise Unconfirmed(str(error)) from error
                else:
                    raise
            except (Conflict, NotFound) as error:
                # A hop may have sent a request twice, and this refusal is that of its double.
                if refused or maybe_landed or not repeatable:
                    return await self._settle(write, error, maybe_landed)
                refused = True
            except (ProviderError, OwnerError) as error:
                if not maybe_landed:
                    raise
                return await self._settle(write, error, maybe_landed)

    async def _settle(self, write: Write, refusal: Exception, maybe_landed: bool) -> Written:
        """Read back after a refusal, which may have met the write's own earlier sending."""
        if isinstance(refusal, LoginRequired | OwnerError):
            raise Unconfirmed(str(refusal)) from refusal
        try:
            if written := await self._landed(write):
                return written
            untouched = await self._untouched(write, refusal, maybe_landed)
        except (ProviderError, OwnerError) as error:
            raise Unconfirmed(str(error)) from error
        if untouched:
            raise refusal
        message = f"the event is neither as it was nor as it should be ({refusal})"
        if isinstance(write, Create):
            message = f"the first try may have made the event, and the next was refused ({refusal})"
        raise Unconfirmed(message, final=True) from refusal

    async def _landed(self, write: Write) -> Written | None:
        """What the hook would have answered, if the event is as the write wants it."""
        if isinstance(write, Create | Move) or splits_series(write):
            return None  # Only the hook knows the id of the event that it makes.
        event = await self.get(write.ref)
        match write:
            case Update():
                return Written(event) if event and _holds(event, write.fields) else None
            case Delete():
                return None if event else Written()
            case Restore():
                now = event and await self.snapshot(write.ref)
                return Written(event) if now and now.data == write.snapshot.data else None
            case Respond():
                answer = my_response(event) if event else "declined"  # Some services remove it.
                return Written(delivery="unconfirmed") if answer == write.response else None

    async def _untouched(self, write: Write, refusal: Exception, maybe_landed: bool) -> bool:
        """Whether a write that is not in place has certainly left nothing behind."""
        if isinstance(write, Update) and write.scope == "following":
            return not maybe_landed and await self.get(write.ref) is not None
        if not maybe_landed or isinstance(write, Respond):
            return True
        if isinstance(write, Move):  # For these, its hook has looked in the destination.
            return isinstance(refusal, Conflict | NotFound | Unsupported)
        if isinstance(write, Create) or write.before is None:
            return isinstance(refusal, Unsupported) or isinstance(write, Delete)
        # A service may have reworded what it stored, so only an equal version proves anything.
        now = await self.snapshot(write.ref)
        return isinstance(write, Delete) or bool(now and now.version == write.before.version)

    def _completed(self, event: Event) -> Event:
        return completed(event, self._listed.addresses)


def _holds(event: Event, fields: Fields) -> bool:
    """Whether the event is as an update with these fields would have left it."""

    def comparable(value: Any) -> Any:
        if isinstance(value, datetime):
            return value.timestamp()
        if isinstance(value, tuple):
            return {
                each.email.lower() if isinstance(each, Attendee) else each
                for each in value
                if not getattr(each, "is_owner", False)
            }
        return value

    return all(
        bool(event.conference_url)
        if name == "add_conference"
        else comparable(getattr(event, name)) == comparable(value)
        for name, value in fields.items()
    )
