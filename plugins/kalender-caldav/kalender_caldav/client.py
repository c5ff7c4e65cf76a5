"""HTTP with one service: logging in, redirects, and whom the password may go to."""

import math
import time
from collections.abc import Iterable, Mapping
from typing import Literal

import httpx

from kalender.provider import (
    Forbidden,
    LoginRequired,
    NotFound,
    ProviderError,
    Throttled,
    Unavailable,
)
from kalender.provider.http import check_available, new_client, send
from kalender_caldav import webdav
from kalender_caldav.settings import Service

_REDIRECTS = 5
_LONGEST_PAUSE = 60
_TIMEOUT = httpx.Timeout(60, connect=10)
_PAGE = (b"<!doctype html", b"<html")

Software = Literal["cyrus", "davical", "sabre", "sogo", "unknown"]
"""The servers that need a treatment of their own."""


class Elsewhere(ProviderError):
    """The server points to a host that may not have the password."""


class ServerFault(Unavailable):
    """The server is there, and fails at this request."""


class Client:
    """One account's connections."""

    def __init__(self, service: Service) -> None:
        self.service = service
        self.url = httpx.URL(service.url)
        self.round_trip = math.inf
        """The quickest answer so far, in seconds."""
        self.software: Software = "unknown"
        """As the replies so far show it."""
        self._pause = service.pause
        self._http = new_client(timeout=_TIMEOUT, ca_file=service.ca_file)
        self.log_in_as(service.username)

    def log_in_as(self, username: str) -> None:
        self._username = username
        # Basic goes out unasked: Cyrus never challenges at its root, and Radicale does so slowly.
        self._http.auth = httpx.BasicAuth(username, self.service.password)

    async def close(self) -> None:
        await self._http.aclose()

    async def request(
        self,
        method: str,
        url: httpx.URL,
        body: str | bytes = b"",
        headers: Mapping[str, str] | None = None,
    ) -> httpx.Response:
        """Follow redirects with the same method and body. Any 4xx but 401 is the caller's."""
        for hop in range(_REDIRECTS + 1):
            self._check_trusted(url)
            try:
                response = await self._exchange(method, url, body, headers)
                if not response.has_redirect_location:
                    self._check_answered(response)
                    return response
            except Unavailable as error:
                error.no_effect &= hop == 0  # a server may redirect after it has written
                raise
            target = webdav.resolve(url, response.headers["location"])
            if url.scheme == "https" and target.scheme != "https":
                raise Elsewhere(f"{url.host} redirects from https to http, which is refused")
            url = target
        raise ProviderError(f"{url.host} redirects in a circle")

    async def propfind(
        self, url: httpx.URL, names: Iterable[str], depth: int = 0
    ) -> list[webdav.Row]:
        """The rows for `url` and, with a `depth` of 1, its children. There is at least one."""
        response = await self.ask("PROPFIND", url, webdav.propfind(names), depth)
        if self.software == "unknown":
            self.software = _software(response)
        return list(webdav.MultiStatus(response))

    async def ask(self, method: str, url: httpx.URL, xml: str, depth: int) -> httpx.Response:
        """Send XML, and raise unless that succeeds."""
        response = await self.request(
            method, url, xml, {"content-type": webdav.XML, "depth": str(depth)}
        )
        check(response)
        return response

    async def _exchange(
        self, method: str, url: httpx.URL, body: str | bytes, headers: Mapping[str, str] | None
    ) -> httpx.Response:
        basic = isinstance(self._http.auth, httpx.BasicAuth)
        request = self._http.build_request(method, url, content=body, headers=headers)
        began = time.monotonic()
        try:
            response = await send(self._http, request)
        except (KeyError, NotImplementedError):  # how httpx meets a Digest that it does not know
            raise ProviderError(
                f"{url.host} wants a kind of Digest that is not supported"
            ) from None
        self.round_trip = min(self.round_trip, time.monotonic() - began)
        offers = response.headers.get_list("www-authenticate", split_commas=True)
        schemes = {offer.lower().partition(" ")[0] for offer in offers}
        if response.status_code == 401 and basic and schemes & {"basic", "digest"} == {"digest"}:
            self._http.auth = httpx.DigestAuth(self._username, self.service.password)
            return await self._exchange(method, url, body, headers)
        return response

    def _check_trusted(self, url: httpx.URL) -> None:
        home = self.url
        same = (url.scheme, url.host, url.port) == (home.scheme, home.host, home.port)
        secure = url.scheme == "https"
        upgraded = url.host == home.host and url.port is None and home.port is None
        if not (same or (secure and (upgraded or self.service.trusts(url.host)))):
            way = self.service.trust_advice if secure else "make it the account's url"
            raise Elsewhere(
                f"the server points to {url.scheme}://{url.netloc.decode()}, and the password was "
                f"not sent there: if you trust that address, {way}"
            )

    def _check_answered(self, response: httpx.Response) -> None:
        host = response.url.host
        if response.status_code == 401:
            raise LoginRequired(f"{host} refused the login: {self.service.login_advice}")
        try:
            check_available(response)
        except Throttled as error:
            if self._pause:
                error.retry_after = max(error.retry_after or 0, self._pause)
                self._pause = min(2 * self._pause, _LONGEST_PAUSE)
            raise
        except Unavailable as error:
            raise ServerFault(str(error)) from None
        self._pause = self.service.pause


def _software(response: httpx.Response) -> Software:
    path = response.url.path
    if "x-davical-version" in response.headers:
        return "davical"
    if "x-sabre-version" in response.headers or b"http://sabredav.org/ns" in response.content:
        return "sabre"
    if "/SOGo/" in path:
        return "sogo"
    return "cyrus" if path.startswith("/dav/calendars/user/") else "unknown"


def check(response: httpx.Response) -> None:
    """Raise unless the request succeeded. The body is never quoted: it may hold an event."""
    host, status = response.url.host, response.status_code
    message = f"{host} answered {response.request.method} with {status}"
    if status in (404, 410):
        raise NotFound(message)
    if status == 403:
        raise Forbidden(message)
    if not response.is_success:
        raise ProviderError(message)
    if status == 200 and response.content.lstrip()[:14].lower().startswith(_PAGE):
        raise webdav.NotDAV(f"{host} sent a web page, perhaps a login page, in place of data")
