"""Microsoft 365 and Outlook.com calendars for kalender, through Microsoft Graph."""

import asyncio
from collections.abc import Mapping, Sequence
from datetime import date, datetime

from kalender.provider import (
    AccountContext,
    Calendar,
    Credentials,
    Delivery,
    Event,
    EventRef,
    Fields,
    Listing,
    Login,
    LoginMethod,
    Notify,
    ProviderInfo,
    Scope,
    Snapshot,
    Suggestion,
    WholeEvent,
    Window,
    hookimpl,
    mail_certainty,
)
from kalender.series import Writer
from kalender_microsoft import listing, registering, schedules
from kalender_microsoft.account import CAPABILITIES, Account
from kalender_microsoft.graph import Graph
from kalender_microsoft.login import begin, finish
from kalender_microsoft.settings import Settings
from kalender_microsoft.store import EventStore
from kalender_microsoft.writing import GraphService, writing

__all__ = ["Settings"]

# The writing hooks take `notify` and do not use it: Graph always mails guests, as the flags say.


@hookimpl
async def describe() -> ProviderInfo:
    return ProviderInfo(
        name="microsoft",
        api_version=1,
        settings=Settings,
        summary="Microsoft 365 and Outlook.com",
        capabilities=CAPABILITIES,
        login_methods=("browser", "device"),
        redirect_host="localhost",
        guide=registering.GUIDE,
        creates_calendars=True,
    )


@hookimpl
async def recognise(text: str, look_up: bool) -> Suggestion | None:
    certainty = await mail_certainty(text, look_up, registering.DOMAINS, registering.MAIL_SERVERS)
    return Suggestion(certainty=certainty, service="Microsoft") if certainty else None


@hookimpl
async def begin_login(settings: Settings, method: LoginMethod, redirect_uri: str) -> Login:
    return await begin(settings, method, redirect_uri)


@hookimpl
async def finish_login(
    settings: Settings, login: Login, redirect: Mapping[str, str]
) -> Credentials:
    return await finish(settings, login, redirect)


@hookimpl
async def open_account(settings: Settings, context: AccountContext) -> Account:
    return Account(await asyncio.to_thread(Graph, settings, context), settings, context)


@hookimpl
async def close_account(session: Account) -> None:
    await session.graph.client.aclose()


@hookimpl
async def list_calendars(session: Account) -> Sequence[Calendar]:
    return await session.list_calendars()


@hookimpl
async def create_calendar(session: Account, name: str) -> Calendar:
    return await session.create_calendar(name)


@hookimpl
async def list_events(session: Account, calendar: Calendar, window: Window) -> Listing:
    return await listing.list_events(session, calendar, window)


@hookimpl
async def get_event(session: Account, calendar: Calendar, ref: EventRef) -> Event:
    return await EventStore(session, calendar).event(ref)


@hookimpl
async def list_exceptions(session: Account, calendar: Calendar, ref: EventRef) -> Sequence[Event]:
    return await EventStore(session, calendar).exceptions(ref)


@hookimpl
async def free_busy(
    session: Account, addresses: Sequence[str], window: Window
) -> Mapping[str, Sequence[tuple[datetime, datetime]]]:
    return await schedules.read_busy(session.graph, addresses, window)


@hookimpl
async def create_event(
    session: Account, calendar: Calendar, fields: Fields, key: str, notify: Notify
) -> Event:
    with writing(session, calendar) as service:
        return await Writer(service).create_event(fields, key)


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
    with writing(session, calendar) as service:
        if scope == "following":
            # Only a snapshot has the attachments for the new series.
            before = before or await service.snapshot_event(ref.series)
        named = ref if scope == "occurrence" else ref.series
        fields = await service.without_same_text(named, fields, before)
        return await Writer(service).update_event(ref, scope, fields, version, key, before)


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
    with writing(session, calendar) as service:
        await Writer(service).delete_event(ref, scope, version, before)


@hookimpl
async def snapshot_event(session: Account, calendar: Calendar, ref: EventRef) -> Snapshot:
    return await GraphService(EventStore(session, calendar)).snapshot_event(ref)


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
    with writing(session, calendar) as service:
        return await Writer(service).restore_event(ref, snapshot, version, key, before)


@hookimpl
async def export_event(session: Account, calendar: Calendar, ref: EventRef) -> WholeEvent:
    return await GraphService(EventStore(session, calendar)).export_event(ref)


@hookimpl
async def import_event(
    session: Account,
    calendar: Calendar,
    fields: Fields,
    exceptions: Sequence[tuple[datetime | date, Fields]],
    native: str,
    key: str,
) -> Event:
    with writing(session, calendar) as service:
        if native:
            return await Writer(service).import_snapshot(Snapshot("", native), key)
        return await Writer(service).import_event(fields, exceptions, key)


@hookimpl
async def respond_to_event(
    session: Account,
    calendar: Calendar,
    ref: EventRef,
    scope: Scope,
    response: str,
    comment: str,
    version: str,
    notify: Notify,
    proposal: tuple[datetime, datetime] | None,
) -> Delivery:
    ref = ref.series if scope == "series" else ref
    with writing(session, calendar) as service:
        return await service.respond(ref, response, comment, version, notify, proposal)
