"""Google Calendar for kalender, through Google's MCP server or its REST API."""

import asyncio
from collections.abc import Mapping, Sequence
from datetime import date, datetime
from typing import TYPE_CHECKING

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
    Notify,
    ProviderInfo,
    Scope,
    Snapshot,
    Suggestion,
    Unsupported,
    WholeEvent,
    Window,
    hookimpl,
    mail_certainty,
)
from kalender_google import calendars, oauth, registering
from kalender_google.oauth import Connection
from kalender_google.route import Busy, Route, Target
from kalender_google.settings import Settings

if TYPE_CHECKING:
    from kalender_google.api.route import ApiRoute

__all__ = ["Settings"]

_TERMS = (
    "This account reaches Google through its REST API. Google's Workspace AI Tools Addendum "
    "requires that tools driven by an AI agent use its MCP server instead: see the README of "
    "kalender-google. For calendars that you share with an assistant, add the account with "
    "route=mcp."
)


@hookimpl
async def describe() -> ProviderInfo:
    return ProviderInfo(
        name="google",
        api_version=1,
        settings=Settings,
        summary="Google Calendar, through Google's MCP server or its REST API",
        capabilities=calendars.API,
        login_methods=("browser",),
        guide=registering.GUIDE,
        creates_calendars=True,
    )


@hookimpl
async def recognise(text: str, look_up: bool) -> Suggestion | None:
    certainty = await mail_certainty(text, look_up, registering.DOMAINS, registering.MAIL_SERVERS)
    return Suggestion(certainty=certainty, service="Google") if certainty else None


@hookimpl
async def advise(settings: Settings) -> str:
    return _TERMS if settings.route == "api" else ""


@hookimpl
async def begin_login(settings: Settings, redirect_uri: str) -> Login:
    return oauth.begin(settings, redirect_uri)


@hookimpl
async def finish_login(
    settings: Settings, login: Login, redirect: Mapping[str, str]
) -> Credentials:
    return await oauth.finish(settings, login, redirect)


@hookimpl
async def open_account(settings: Settings, context: AccountContext) -> Route:
    # Importing an SDK takes about a second, which other accounts should not wait for.
    return await asyncio.to_thread(_open, settings, context)


def _open(settings: Settings, context: AccountContext) -> Route:
    connection = Connection(settings, context)
    if settings.route == "api":
        from kalender_google.api.route import ApiRoute

        return ApiRoute(connection, settings.api_url, context.zone)
    from kalender_google.mcp.route import McpRoute

    return McpRoute(connection, settings.mcp_url, context)


@hookimpl
async def close_account(session: Route) -> None:
    await session.close()


@hookimpl
async def list_calendars(session: Route) -> Sequence[Calendar]:
    return await session.list_calendars()


@hookimpl
async def create_calendar(session: Route, name: str) -> Calendar:
    return await session.create_calendar(name)


@hookimpl
async def list_events(session: Route, calendar: Calendar, window: Window) -> Listing:
    return await session.list_events(calendar, window)


@hookimpl
async def get_event(session: Route, calendar: Calendar, ref: EventRef) -> Event:
    return await session.get_event(calendar, ref)


@hookimpl
async def list_exceptions(session: Route, calendar: Calendar, ref: EventRef) -> Sequence[Event]:
    return await session.list_exceptions(calendar, ref)


@hookimpl
async def free_busy(session: Route, addresses: Sequence[str], window: Window) -> Busy:
    return await session.free_busy(addresses, window)


@hookimpl
async def create_event(
    session: Route, calendar: Calendar, fields: Fields, key: str, notify: Notify
) -> Event:
    return await session.create_event(calendar, fields, key, notify)


@hookimpl
async def update_event(
    session: Route,
    calendar: Calendar,
    ref: EventRef,
    scope: Scope,
    fields: Fields,
    version: str,
    key: str,
    notify: Notify,
    before: Snapshot | None,
) -> Event:
    target = Target(calendar, ref, notify, before)
    return await session.update_event(target, scope, fields, version, key)


@hookimpl
async def delete_event(
    session: Route,
    calendar: Calendar,
    ref: EventRef,
    scope: Scope,
    version: str,
    notify: Notify,
    before: Snapshot | None,
) -> None:
    await session.delete_event(Target(calendar, ref, notify, before), scope, version)


@hookimpl
async def snapshot_event(session: Route, calendar: Calendar, ref: EventRef) -> Snapshot:
    return await session.snapshot_event(calendar, ref)


@hookimpl
async def restore_event(
    session: Route,
    calendar: Calendar,
    ref: EventRef,
    snapshot: Snapshot,
    version: str | None,
    key: str,
    notify: Notify,
    before: Snapshot | None,
) -> Event:
    return await session.restore_event(
        Target(calendar, ref, notify, before), snapshot, version, key
    )


# Only the REST API's calendars have the flags for the next three.


@hookimpl
async def export_event(session: "ApiRoute", calendar: Calendar, ref: EventRef) -> WholeEvent:
    return await session.export_event(calendar, ref)


@hookimpl
async def import_event(
    session: "ApiRoute",
    calendar: Calendar,
    fields: Fields,
    exceptions: Sequence[tuple[datetime | date, Fields]],
    key: str,
) -> Event:
    return await session.import_event(calendar, fields, exceptions, key)


@hookimpl
async def move_event(
    session: "ApiRoute", calendar: Calendar, ref: EventRef, destination: str, version: str
) -> Event:
    return await session.move_event(calendar, ref, destination, version)


@hookimpl
async def respond_to_event(
    session: Route,
    calendar: Calendar,
    ref: EventRef,
    scope: Scope,
    response: str,
    comment: str,
    version: str,
    notify: Notify,
) -> Delivery:
    if not calendar.capabilities.respond:
        raise Unsupported("Only the account's main calendar can answer an invitation.")
    target = Target(calendar, ref.series if scope == "series" else ref, notify)
    await session.respond_to_event(target, response, comment, version)
    return "delivered" if notify == "all" else "unconfirmed"
