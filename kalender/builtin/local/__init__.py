"""Calendars on this machine: a read-only .ics file, a vdir, or a folder of vdirs."""

import os
from asyncio import to_thread
from collections.abc import Sequence
from datetime import date, datetime
from pathlib import Path
from typing import Literal
from urllib.parse import urlsplit

from kalender.builtin.local.account import WRITABLE, Account, Settings
from kalender.builtin.local.files import begins_as_calendar, is_event_file
from kalender.provider import (
    AccountContext,
    Calendar,
    Certainty,
    Delivery,
    Event,
    EventRef,
    Fields,
    Listing,
    Notify,
    ProviderError,
    ProviderInfo,
    Scope,
    Snapshot,
    Suggestion,
    Unsupported,
    WholeEvent,
    Window,
    hookimpl,
    mail_domain,
)


@hookimpl
async def describe() -> ProviderInfo:
    return ProviderInfo(
        name="local",
        api_version=1,
        settings=Settings,
        summary="An .ics file or folders of them on this machine, or a new calendar",
        capabilities=WRITABLE,
        creates_calendars=True,
    )


@hookimpl
async def recognise(text: str) -> Suggestion | None:
    if text.lower().startswith("file://"):
        from urllib.request import url2pathname

        text = url2pathname(urlsplit(text).path)
    return None if "://" in text or mail_domain(text) else await to_thread(_at_path, text)


def _at_path(text: str) -> Suggestion | None:
    try:
        path = Settings.model_validate({"path": text}).path
    except ValueError:
        return None
    if path is None:
        return None
    if not os.path.exists(path):  # noqa: PTH110 (unlike Path.exists, it never raises)
        if not (text.startswith((".", "~")) or Path(text).is_absolute()):
            return None
        return Suggestion(certainty=Certainty.KNOWN, problem=f"There is nothing at {path}.")
    if path.is_file() and not is_event_file(path.name) and not begins_as_calendar(path):
        problem = f"{path} is no iCalendar file. Unpack an archive first, or export an .ics file."
        return Suggestion(certainty=Certainty.KNOWN, problem=problem)
    return Suggestion(certainty=Certainty.KNOWN, settings={"path": str(path)})


@hookimpl
async def prepare_account(settings: Settings, context: AccountContext) -> None:
    """Only now is the folder made. Made anew later, a lost calendar would look free."""
    if settings.path is None:
        try:
            await to_thread(context.folder.mkdir, 0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise ProviderError(f"{context.folder} cannot be made: {error.strerror}") from None


@hookimpl
async def open_account(settings: Settings, context: AccountContext) -> Account:
    return Account(settings, context)


@hookimpl
async def list_calendars(session: Account) -> list[Calendar]:
    return await session.calendars()


@hookimpl
async def create_calendar(session: Account, name: str, key: str) -> Calendar:
    return await session.create_calendar(name, key)


@hookimpl
async def list_events(session: Account, calendar: Calendar, window: Window) -> Listing:
    return await session.listing(calendar, window)


@hookimpl
async def get_event(session: Account, calendar: Calendar, ref: EventRef) -> Event:
    return await session.event(calendar, ref)


@hookimpl
async def list_exceptions(session: Account, calendar: Calendar, ref: EventRef) -> list[Event]:
    return await session.exceptions(calendar, ref)


# A folder mails nobody, which honours every choice of `notify`.


@hookimpl
async def create_event(
    session: Account, calendar: Calendar, fields: Fields, key: str, notify: Notify
) -> Event:
    return await session.collection(calendar).create_event(fields, key)


@hookimpl
async def update_event(
    session: Account,
    calendar: Calendar,
    ref: EventRef,
    scope: Scope,
    fields: Fields,
    version: str,
    key: str,
    notify: Notify,
    before: Snapshot | None,
) -> Event:
    return await session.collection(calendar).update_event(ref, scope, fields, version, key, before)


@hookimpl
async def delete_event(
    session: Account,
    calendar: Calendar,
    ref: EventRef,
    scope: Scope,
    version: str,
    notify: Notify,
    before: Snapshot | None,
) -> None:
    await session.collection(calendar).delete_event(ref, scope, version, before)


@hookimpl
async def snapshot_event(session: Account, calendar: Calendar, ref: EventRef) -> Snapshot:
    return await session.collection(calendar).snapshot_event(ref)


@hookimpl
async def restore_event(
    session: Account,
    calendar: Calendar,
    ref: EventRef,
    snapshot: Snapshot,
    version: str | None,
    key: str,
    notify: Notify,
    before: Snapshot | None,
) -> Event:
    return await session.collection(calendar).restore_event(ref, snapshot, version, key, before)


@hookimpl
async def export_event(session: Account, calendar: Calendar, ref: EventRef) -> WholeEvent:
    return await session.collection(calendar).export_event(ref)


@hookimpl
async def import_event(
    session: Account,
    calendar: Calendar,
    fields: Fields,
    exceptions: Sequence[tuple[datetime | date, Fields]],
    native: str,
    key: str,
) -> Event:
    return await session.collection(calendar).import_event(fields, exceptions, native, key)


@hookimpl
async def respond_to_event(
    session: Account,
    calendar: Calendar,
    ref: EventRef,
    scope: Literal["occurrence", "series"],
    response: Literal["accepted", "declined", "tentative"],
    comment: str,
    version: str,
    notify: Notify,
) -> Delivery:
    if notify != "none":
        raise Unsupported("a folder passes no answer on: answer in the calendar app")
    return await session.collection(calendar).respond_to_event(
        ref, scope, response, comment, version
    )
