"""A published calendar: one iCalendar file at a secret address, read-only."""

import asyncio

from kalender.builtin.feed import links
from kalender.builtin.feed.subscription import Settings, Subscription
from kalender.provider import (
    AccountContext,
    Calendar,
    Capabilities,
    Event,
    EventRef,
    Listing,
    ProviderInfo,
    Suggestion,
    Window,
    hookimpl,
)

_CAPABILITIES = Capabilities(poll_seconds=900)


@hookimpl
async def describe() -> ProviderInfo:
    return ProviderInfo(
        name="feed",
        api_version=1,
        settings=Settings,
        summary="A published calendar (an ICS or webcal link), read-only",
        capabilities=_CAPABILITIES,
    )


@hookimpl
async def recognise(text: str, look_up: bool) -> Suggestion | None:
    return await links.recognise(text, look_up)


@hookimpl
async def open_account(settings: Settings, context: AccountContext) -> Subscription:
    return await asyncio.to_thread(Subscription, settings, context)


@hookimpl
async def close_account(session: Subscription) -> None:
    await session.close()


@hookimpl
async def list_calendars(session: Subscription) -> list[Calendar]:
    edition = await session.refresh()
    calendar = Calendar(
        key="feed",
        name=edition.document.name or session.context.name,
        slug="calendar",
        capabilities=_CAPABILITIES,
        version=edition.version,
    )
    return [calendar]


@hookimpl
async def list_events(session: Subscription, window: Window) -> Listing:
    edition = await session.current()
    return await asyncio.to_thread(edition.document.listing, window)


@hookimpl
async def get_event(session: Subscription, ref: EventRef) -> Event:
    edition = await session.refresh()
    return await asyncio.to_thread(edition.document.event, ref, session.context.zone)
