"""From a mail address or a link to a server (RFC 6764). No request here carries a password."""

import asyncio
from collections.abc import Awaitable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import httpx

from kalender.provider import (
    Certainty,
    ProviderError,
    Suggestion,
    is_within,
    mail_domain,
    mail_server,
)
from kalender.provider.http import new_client, send
from kalender_caldav import webdav
from kalender_caldav.known_hosts import KNOWN_HOSTS, OTHER_PROVIDERS, KnownHost
from kalender_caldav.settings import complete_url

T = TypeVar("T")

_SECONDS = 9
_PROBE_SECONDS = 6
_REDIRECTS = 5
_MOST_TARGETS = 3
_WELL_KNOWN = "/.well-known/caldav"
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


async def for_address(address: str, look_up: bool, ca_file: Path | None = None) -> Suggestion:
    """The server of a mail address. Where none is found, a guess that has no `url`."""
    domain = mail_domain(address)
    if provider := OTHER_PROVIDERS.get(domain):
        problem = f"The calendars of {domain} need the provider {provider}, not caldav."
        return Suggestion(certainty=Certainty.LIKELY, problem=problem)
    for known in KNOWN_HOSTS:
        if domain in known.domains.split():
            return _at_known_host(known, address)
    found = await _look_up(address, ca_file) if look_up else None
    return found or Suggestion(certainty=Certainty.GUESSED, settings={"username": address})


async def for_link(text: str, look_up: bool) -> Suggestion | None:
    """The server at a link, unless that shows itself to be something else."""
    try:
        typed = httpx.URL(text)
        url = httpx.URL(complete_url(str(typed.copy_with(userinfo=b""))))
    except (httpx.InvalidURL, ValueError):
        return None
    if not typed.host:
        return None
    login = {"username": typed.username, "password": typed.password}
    given = {key: value for key, value in login.items() if value}
    certainty: Certainty | None = Certainty.GUESSED
    known = next((k for k in KNOWN_HOSTS if httpx.URL(k.url).netloc == url.netloc), None)
    if known and not url.path.lower().endswith(".ics"):
        return replace(_at(Certainty.KNOWN, url, given), service=known.name, guide=known.guide)
    if look_up:
        async with await _client(None) as http:
            certainty, url = await _try_link(http, url)
    if url.host != typed.host:  # The link's password was meant for the link's host.
        given.pop("password", None)
    return _at(certainty, url, given) if certainty else None


def _at(certainty: Certainty, url: httpx.URL, login: dict[str, str]) -> Suggestion:
    host, question = url.raw_host.decode(), ""  # In ASCII, no host can look like another.
    if url.scheme == "http" and url.host not in _LOOPBACK:
        question = (
            f"{host} is reached over plain http, so others on the way can read your password "
            "and your events. Send them all the same?"
        )
    settings = {"url": str(url), **login}
    return Suggestion(certainty=certainty, settings=settings, host=host, question=question)


def _at_known_host(known: KnownHost, address: str) -> Suggestion:
    login = {"username": address} if known.logs_in_by_address else {}
    found = _at(Certainty.KNOWN, httpx.URL(known.url), login)
    return replace(found, service=known.name, guide=known.guide)


def _named_by_dns(found: Suggestion, domain: str) -> Suggestion:
    """Anyone on the network can forge DNS, and has a certificate for a host of their own."""
    doubt = (
        f"DNS says that the calendars of {domain} are at {found.host}, outside that domain, and "
        "DNS can be forged."
    )
    question = found.question or f"Is {found.host} your service, which may have your password?"
    return replace(found, question=f"{doubt} {question}")


async def _look_up(address: str, ca_file: Path | None) -> Suggestion | None:
    """Try every way at once, and take the best that finds something."""
    async with await _client(ca_file) as http, asyncio.TaskGroup() as group:
        ways = (
            _by_service_record(http, address, tls=True),
            _by_well_known(http, address),
            _by_mail_server(address),
            _by_service_record(http, address, tls=False),
        )
        tasks = [group.create_task(_in_time(way)) for way in ways]
        for task in tasks:
            if found := await task:
                for other in tasks:
                    other.cancel()
                return found
    return None


async def _in_time(work: Awaitable[T]) -> T | None:
    with suppress(TimeoutError):
        return await asyncio.wait_for(work, _SECONDS)
    return None


async def _by_service_record(http: httpx.AsyncClient, address: str, tls: bool) -> Suggestion | None:
    domain = mail_domain(address)
    targets = await asyncio.to_thread(_service_records, domain, tls)
    if not targets:
        return None
    entries = (url.join(_WELL_KNOWN) if url.path == "/" else url for url in targets)
    replies = await asyncio.gather(*(_probe(http, entry) for entry in entries))
    # Where none answers, the login says what is wrong with the first.
    target, reply = next(
        ((url, reply) for url, reply in zip(targets, replies, strict=True) if _is_dav(reply)),
        (targets[0], None),
    )
    url = reply.url if reply else target
    found = _at(Certainty.ANNOUNCED, url, {"username": address})
    if known := next((k for k in KNOWN_HOSTS if httpx.URL(k.url).host == url.host), None):
        found = replace(found, service=known.name, guide=known.guide)
    # A host of the domain vouches for where it redirects only by its certificate.
    host = (target if tls else url).raw_host.decode()
    vouched = is_within(host, httpx.URL(host=domain).raw_host.decode())
    return found if vouched else _named_by_dns(found, domain)


def _service_records(domain: str, tls: bool) -> list[httpx.URL]:
    """The addresses that the SRV and TXT records give, best first. It blocks."""
    # The library's public function drops a host outside the domain, where the owner should be
    # asked, and then takes any web page at /.well-known for a server.
    from caldav.discovery import _srv_lookup, _txt_lookup

    records = [record for record in _srv_lookup(domain, "caldav", tls) if record[0]]
    path, urls = "/", []
    with suppress(UnicodeError):
        path = (records and _txt_lookup(domain, "caldav", tls)) or path
    for host, port, *_ in records[:_MOST_TARGETS]:
        with suppress(httpx.InvalidURL, ValueError):
            scheme, rooted = "https" if tls else "http", f"/{path.lstrip('/')}"
            url = httpx.URL(scheme=scheme, host=host, port=port, path=rooted)
            urls.append(httpx.URL(complete_url(str(url))))
    return urls


async def _by_well_known(http: httpx.AsyncClient, address: str) -> Suggestion | None:
    with suppress(httpx.InvalidURL):
        reply = await _probe(http, httpx.URL(f"https://{mail_domain(address)}{_WELL_KNOWN}"))
        if reply and _is_dav(reply):
            return _at(Certainty.ANNOUNCED, reply.url, {"username": address})
    return None


async def _by_mail_server(address: str) -> Suggestion | None:
    domain = mail_domain(address)
    server = await mail_server(domain)
    for known in KNOWN_HOSTS:
        if known.mail_server and is_within(server, known.mail_server):
            found = replace(_at_known_host(known, address), certainty=Certainty.LIKELY)
            return _named_by_dns(found, domain)
    return None


async def _try_link(http: httpx.AsyncClient, url: httpx.URL) -> tuple[Certainty | None, httpx.URL]:
    """How surely the link's host is a CalDAV server, and the address to use."""
    # The link may be a feed's secret, so its redirects are left to the feed.
    here, beside = await asyncio.gather(
        _probe(http, url, redirects=0), _probe(http, url.join(_WELL_KNOWN))
    )
    if here and here.status_code == 207:
        return Certainty.ANNOUNCED, url
    if beside and _is_dav(beside):
        may_be_calendar = _is_dav(here) and url.path != "/"
        forgeable = url.scheme == "http" and beside.url.host != url.host
        return Certainty.LIKELY, url if may_be_calendar or forgeable else beside.url
    if _is_dav(here):
        return Certainty.LIKELY, url
    return (None if here and not here.is_redirect else Certainty.GUESSED), url


async def _probe(
    http: httpx.AsyncClient, url: httpx.URL, redirects: int = _REDIRECTS
) -> httpx.Response | None:
    """The last reply to a PROPFIND without a login, or None if there is none."""
    headers = {"content-type": webdav.XML, "depth": "0"}
    body = webdav.propfind(["d:current-user-principal"])
    with suppress(ProviderError, TimeoutError, ValueError):
        async with asyncio.timeout(_PROBE_SECONDS):
            while True:
                request = http.build_request("PROPFIND", url, content=body, headers=headers)
                reply = await send(http, request, limit=2_000_000)
                if not (reply.has_redirect_location and redirects):
                    return reply
                target = httpx.URL(
                    complete_url(str(webdav.resolve(url, reply.headers["location"])))
                )
                if url.scheme == "https":  # Behind a proxy, Nextcloud names its address with http.
                    target = target.copy_with(scheme="https")
                url, redirects = target, redirects - 1
    return None


def _is_dav(reply: httpx.Response | None) -> bool:
    return reply is not None and reply.status_code in (207, 401)


async def _client(ca_file: Path | None) -> httpx.AsyncClient:
    return await asyncio.to_thread(new_client, ca_file=ca_file)
