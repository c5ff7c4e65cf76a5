"""The CalDAV provider, and what a provider for one vendor builds on."""

from collections.abc import Mapping
from pathlib import Path

from kalender.provider import AccountContext, ProviderInfo, Suggestion, hookimpl, mail_domain
from kalender_caldav import locating
from kalender_caldav.calendars import CAPABILITIES
from kalender_caldav.hooks import *  # noqa: F403
from kalender_caldav.session import open_session
from kalender_caldav.settings import Service, Settings, complete_url

__all__ = ["CAPABILITIES", "Service", "Settings", "complete_url", "open_session"]


@hookimpl
async def describe() -> ProviderInfo:
    return ProviderInfo(
        name="caldav",
        api_version=1,
        settings=Settings,
        summary="A CalDAV server, such as Nextcloud, Fastmail, Radicale or Baikal",
        capabilities=CAPABILITIES,
        creates_calendars=True,
    )


@hookimpl
async def recognise(text: str, look_up: bool) -> Suggestion | None:
    if mail_domain(text):
        return await locating.for_address(text, look_up)
    return await locating.for_link(text, look_up)


@hookimpl
async def suggest_settings(given: Mapping[str, str]) -> Suggestion | None:
    username, ca_file = (given.get(key, "").strip() for key in ("username", "ca_file"))
    if given.get("url") or not mail_domain(username):
        return None
    found = await locating.for_address(username, True, Path(ca_file) if ca_file else None)
    return found if found.host or found.problem else None


@hookimpl
async def open_account(settings: Settings, context: AccountContext) -> object:
    return open_session(settings.service(), context)
