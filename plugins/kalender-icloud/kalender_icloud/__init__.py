"""The iCloud provider: CalDAV, with Apple's hosts and habits."""

import re

from kalender.provider import (
    AccountContext,
    Certainty,
    ProviderInfo,
    Suggestion,
    hookimpl,
    mail_certainty,
)
from kalender_caldav import CAPABILITIES, open_session
from kalender_caldav.hooks import *  # noqa: F403
from kalender_icloud.settings import Settings, on_icloud

__all__ = ["Settings"]

_DOMAINS = ("icloud.com", "me.com", "mac.com")
_SERVER = re.compile(
    r"https://(?:p\d+-)?caldav\.(icloud\.com(?:\.cn)?)(?::443)?(?:/(?!published/)|$)"
)
_GUIDE = (
    "Sign in at https://account.apple.com. The account needs two-factor authentication.",
    "Open Sign-In and Security, then App-Specific Passwords, and generate one named kalender.",
    "Give that as the password, with the account's main address: an alias does not log in.",
)


@hookimpl
async def describe() -> ProviderInfo:
    return ProviderInfo(
        name="icloud",
        api_version=1,
        settings=Settings,
        summary="Apple's iCloud calendars, with an app-specific password",
        capabilities=on_icloud(CAPABILITIES),
        guide=_GUIDE,
        creates_calendars=True,
    )


@hookimpl
async def recognise(text: str, look_up: bool) -> Suggestion | None:
    if server := _SERVER.match(text.lower()):
        settings, host = {"domain": server[1]}, f"caldav.{server[1]}"
        return Suggestion(certainty=Certainty.KNOWN, settings=settings, service="iCloud", host=host)
    certainty = await mail_certainty(text, look_up, _DOMAINS, ["mail.icloud.com"])
    if certainty is None:
        return None
    # An address in one's own domain is usually an alias, and only DNS says that it is Apple's.
    known = certainty == Certainty.KNOWN
    return Suggestion(
        certainty=certainty,
        settings={"username": text} if known else {},
        service="iCloud",
        host="caldav.icloud.com",
        question="" if known else "This domain's mail goes to iCloud. Are its calendars there?",
    )


@hookimpl
async def open_account(settings: Settings, context: AccountContext) -> object:
    return open_session(settings.service(), context)
