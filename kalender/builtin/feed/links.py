"""Telling a feed's link from the other things that people paste."""

import asyncio
import re

import httpx

from kalender.builtin.feed.download import download, is_local
from kalender.builtin.feed.subscription import USER_AGENT, WEB_PAGE, Settings
from kalender.provider import Certainty, ProviderError, Suggestion, is_within, mail_domain
from kalender.provider.http import new_client

_LOOK_UP_SECONDS = 8
_FILE = re.compile(r"(?i).*\.(ics|ical|icalendar|ifb)")
_NEXTCLOUD_PAGE = re.compile(r"(.*?)(?:/index\.php)?/apps/calendar/(?:p|embed)/(\w+)(?:/.*)?")
_OUTLOOK = ("outlook.live.com", "outlook.office.com", "outlook.office365.com")
_OR_LOG_IN = " To change events too, give your mail address instead."
_PROTON = (
    "Proton Calendar lets no other program log in. In its settings, open Calendars, choose one, "
    "create a link under Share with anyone, and paste that link."
)
_PAGES = {
    ("calendar.google.com",): (
        "This is a page of Google Calendar. Open the calendar's Settings and sharing, and paste "
        "the Secret address in iCal format from Integrate calendar." + _OR_LOG_IN
    ),
    (*_OUTLOOK, "outlook.cloud.microsoft"): (
        "This is a page of Outlook. In its Settings, open Calendar, Shared calendars, Publish a "
        "calendar, and paste the ICS link." + _OR_LOG_IN
    ),
    ("icloud.com", "www.icloud.com"): (
        "This is a page of iCloud. In the calendar's sharing options, turn on Public Calendar "
        "and paste the link that it shows." + _OR_LOG_IN
    ),
    ("calendar.proton.me",): _PROTON,
}
_ANY_PAGE = (
    "This is a web page, not a calendar. Look on it for a link called Subscribe, iCal or ICS, or "
    "for a CalDAV address, and paste that."
)


async def recognise(text: str, look_up: bool) -> Suggestion | None:
    if mail_domain(text) in ("proton.me", "protonmail.com", "protonmail.ch", "pm.me"):
        return Suggestion(certainty=Certainty.KNOWN, service="Proton Calendar", problem=_PROTON)
    try:
        url = httpx.URL(Settings.model_validate({"url": text}).url.get_secret_value())
    except ValueError:
        return None
    if text.lower().startswith("webcal") or _is_published(url):
        return _feed(Certainty.KNOWN, url)
    if beside := _feed_of_page(url):
        return _feed(Certainty.KNOWN, beside)
    for hosts, problem in _PAGES.items():
        if url.host in hosts:
            return Suggestion(certainty=Certainty.KNOWN, problem=problem)
    in_the_clear = url.userinfo and url.scheme == "http" and not is_local(url.host)
    return await _fetched(url) if look_up and not in_the_clear else _feed(Certainty.GUESSED, url)


def _feed(certainty: Certainty, url: httpx.URL) -> Suggestion:
    return Suggestion(certainty=certainty, settings={"url": str(url)})


def _is_published(url: httpx.URL) -> bool:
    on_icloud = is_within(url.host, "icloud.com", "icloud.com.cn")
    return (
        bool(_FILE.fullmatch(url.path))
        or "export" in url.params
        or (on_icloud and url.path.startswith("/published/"))
    )


def _feed_of_page(url: httpx.URL) -> httpx.URL | None:
    """Outlook and Nextcloud publish a page and a feed under the same secret."""
    path = url.raw_path.decode().partition("?")[0]
    if url.host in _OUTLOOK and path.startswith("/owa/calendar/") and path.endswith(".html"):
        path = f"{path.rpartition('/')[0]}/calendar.ics"
    elif page := _NEXTCLOUD_PAGE.fullmatch(path):
        path = f"{page[1]}/remote.php/dav/public-calendars/{page[2]}?export"
    else:
        return None
    return url.copy_with(raw_path=path.encode(), fragment=None)


async def _fetched(url: httpx.URL) -> Suggestion:
    client = await asyncio.to_thread(new_client, headers={"user-agent": USER_AGENT})
    try:
        async with client, asyncio.timeout(_LOOK_UP_SECONDS):
            beginning = (await download(client, url, {})).content[:1000]
    except (ProviderError, TimeoutError):
        return _feed(Certainty.GUESSED, url)
    if WEB_PAGE.match(beginning):
        return Suggestion(certainty=Certainty.GUESSED, problem=_ANY_PAGE)
    is_calendar = b"BEGIN:VCALENDAR" in beginning.upper()
    return _feed(Certainty.ANNOUNCED if is_calendar else Certainty.GUESSED, url)
