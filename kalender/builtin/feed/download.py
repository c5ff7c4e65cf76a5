"""Fetching a feed without giving away its address or its password."""

import asyncio
import logging
from collections.abc import Mapping
from contextvars import ContextVar
from ipaddress import ip_address

import httpx

from kalender.provider import LoginRequired, ProviderError, Unavailable
from kalender.provider.http import check_available, send

TOTAL_SECONDS = 120
"""A server that sends a byte now and then would never meet the client's own timeout."""
_MAX_REDIRECTS = 5
_AGENT_HINT = "if the link works in a browser, set user_agent to that browser's User-Agent"

# httpx logs every URL at the level INFO.
_downloading = ContextVar("downloading", default=False)
logging.getLogger("httpx").addFilter(lambda record: not _downloading.get())


async def download(
    client: httpx.AsyncClient, url: httpx.URL, conditions: Mapping[str, str]
) -> httpx.Response:
    """A reply with the status 200, or 304 if there are `conditions`."""
    token = _downloading.set(True)
    try:
        async with asyncio.timeout(TOTAL_SECONDS):
            response = await _follow(client, url, conditions)
    except TimeoutError:
        raise Unavailable(f"{url.host} did not send the feed in time") from None
    finally:
        _downloading.reset(token)
    status = response.status_code
    if status == 200 or (status == 304 and conditions):
        return response
    answered = f"{response.request.url.host} answered {status}"
    if status == 500:
        raise Unavailable(f"{answered}: {_AGENT_HINT}")
    check_available(response)
    if status == 206:
        raise Unavailable(f"{answered}, with only a part of the feed")
    if status == 401:
        raise LoginRequired(
            f"{answered}: the link needs a login, as in https://USER:PASSWORD@HOST/"
        )
    if status == 403:
        raise ProviderError(f"{answered}: the link may have been withdrawn; {_AGENT_HINT}")
    raise ProviderError(f"{answered}: the link is wrong or has expired")


async def _follow(
    client: httpx.AsyncClient, home: httpx.URL, conditions: Mapping[str, str]
) -> httpx.Response:
    url = home
    for _ in range(_MAX_REDIRECTS + 1):
        # httpx turns a user and password in the address into Basic authentication.
        userinfo = home.userinfo if _is_trusted(url, home) else b""
        request = client.build_request("GET", url.copy_with(userinfo=userinfo), headers=conditions)
        response = await send(client, request)
        if not response.has_redirect_location:
            return response
        url = _target(url, response.headers["location"])
    raise ProviderError(f"{home.host} redirects in a loop: {_AGENT_HINT}")


def _target(url: httpx.URL, location: str) -> httpx.URL:
    try:
        target = url.join(location)
    except (httpx.InvalidURL, ValueError):
        raise ProviderError(f"{url.host} redirects to an address that is not valid") from None
    if target.scheme in ("webcal", "webcals"):
        target = target.copy_with(scheme="https")
    if target.scheme not in ("https", url.scheme):
        raise ProviderError(f"{url.host} redirects to an address that is not https")
    if is_local(target.host) and not is_local(url.host):
        raise ProviderError(f"{url.host} redirects to an address in the local network")
    return target


def _is_trusted(url: httpx.URL, home: httpx.URL) -> bool:
    """The configured origin, or its https twin where neither names a port."""
    return (url.host, url.port) == (home.host, home.port)


def is_local(host: str) -> bool:
    try:
        return not ip_address(host).is_global
    except ValueError:
        name = host.rstrip(".")
        return "." not in name or name.endswith((".localhost", ".local", ".internal"))
