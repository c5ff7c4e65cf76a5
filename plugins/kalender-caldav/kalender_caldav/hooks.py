"""The hooks that work on an open `Session`. A provider for one vendor imports them as they are."""

from collections.abc import Mapping, Sequence
from datetime import date, datetime
from typing import Literal

from kalender.provider import (
    Calendar,
    Delivery,
    Event,
    EventRef,
    Fields,
    Listing,
    Notify,
    Scope,
    Snapshot,
    Unsupported,
    WholeEvent,
    Window,
    hookimpl,
)
from kalender_caldav.session import Session

__all__ = [
    "close_account",
    "create_calendar",
    "create_event",
    "delete_event",
    "export_event",
    "free_busy",
    "get_event",
    "import_event",
    "list_calendars",
    "list_events",
    "list_exceptions",
    "move_event",
    "respond_to_event",
    "restore_event",
    "snapshot_event",
    "update_event",
]


@hookimpl
async def close_account(session: Session) -> None:
    await session.close()


@hookimpl
async def list_calendars(session: Session) -> Sequence[Calendar]:
    return await session.calendars()


@hookimpl
async def create_calendar(session: Session, name: str, key: str) -> Calendar:
    return await session.create_calendar(name, key)


@hookimpl
async def list_events(session: Session, calendar: Calendar, window: Window) -> Listing:
    return await session.listing(calendar, window)


@hookimpl
async def get_event(session: Session, calendar: Calendar, ref: EventRef) -> Event:
    return await (await session.collection(calendar)).get_event(ref)


@hookimpl
async def list_exceptions(session: Session, calendar: Calendar, ref: EventRef) -> Sequence[Event]:
    return await (await session.collection(calendar)).list_exceptions(ref)


@hookimpl
async def free_busy(
    session: Session, addresses: Sequence[str], window: Window
) -> Mapping[str, Sequence[tuple[datetime, datetime]]]:
    return await session.busy_times(addresses, window)


@hookimpl
async def create_event(
    session: Session, calendar: Calendar, fields: Fields, key: str, notify: Notify
) -> Event:
    return await (await session.collection(calendar, notify)).create_event(fields, key)


@hookimpl
async def update_event(
    session: Session,
    calendar: Calendar,
    ref: EventRef,
    scope: Scope,
    fields: Fields,
    version: str,
    key: str,
    notify: Notify,
    before: Snapshot | None,
) -> Event:
    return await session.edit(
        calendar, notify, lambda c: c.update_event(ref, scope, fields, version, key, before)
    )


@hookimpl
async def delete_event(
    session: Session,
    calendar: Calendar,
    ref: EventRef,
    scope: Scope,
    version: str,
    notify: Notify,
    before: Snapshot | None,
) -> None:
    await (await session.collection(calendar, notify)).delete_event(ref, scope, version, before)


@hookimpl
async def snapshot_event(session: Session, calendar: Calendar, ref: EventRef) -> Snapshot:
    return await (await session.collection(calendar)).snapshot_event(ref)


@hookimpl
async def restore_event(
    session: Session,
    calendar: Calendar,
    ref: EventRef,
    snapshot: Snapshot,
    version: str | None,
    key: str,
    notify: Notify,
    before: Snapshot | None,
) -> Event:
    return await session.edit(
        calendar, notify, lambda c: c.restore_event(ref, snapshot, version, key, before)
    )


@hookimpl
async def export_event(session: Session, calendar: Calendar, ref: EventRef) -> WholeEvent:
    return await (await session.collection(calendar)).export_event(ref)


@hookimpl
async def import_event(
    session: Session,
    calendar: Calendar,
    fields: Fields,
    exceptions: Sequence[tuple[datetime | date, Fields]],
    native: str,
    key: str,
) -> Event:
    return await (await session.collection(calendar)).import_event(fields, exceptions, native, key)


@hookimpl
async def move_event(
    session: Session, calendar: Calendar, ref: EventRef, destination: str, version: str
) -> Event:
    return await session.move(calendar, ref, destination, version)


@hookimpl
async def respond_to_event(
    session: Session,
    calendar: Calendar,
    ref: EventRef,
    scope: Literal["occurrence", "series"],
    response: Literal["accepted", "declined", "tentative"],
    comment: str,
    version: str,
    notify: Notify,
) -> Delivery:
    if not calendar.capabilities.answers(notify):
        raise Unsupported("this calendar does not pass answers on: answer in the calendar app")
    collection = await session.collection(calendar, notify)
    if scope == "occurrence" and ref.occurrence and session.software == "davical":
        raise Unsupported(
            "this server would give the organiser the answer for the whole series: answer for the "
            "series, or write to the organiser"
        )
    return await collection.respond_to_event(ref, scope, response, comment, version)
