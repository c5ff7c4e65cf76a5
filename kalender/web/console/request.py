"""One request to the console, and the forms on its page.

Browsers send a cookie to every port of its host, but only below its path. So without https, each
browser has the console below a secret path of its own, its *root*, which no other server on that
host can guess. `static/login.js` keeps the root where only this port's pages can read it.
"""

import json
import re
import secrets
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from itertools import zip_longest
from typing import Any
from urllib.parse import quote, unquote, urlencode
from zoneinfo import ZoneInfo

from starlette.datastructures import FormData
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from kalender.accounts.directory import Directory
from kalender.app import Gateway
from kalender.errors import OwnerError, Refusal
from kalender.gate.access import Access
from kalender.gate.accesses import token_hash
from kalender.provider import ProviderError
from kalender.store import StoreError
from kalender.times import zone_named
from kalender.web.address import Address
from kalender.web.console.colours import Colours
from kalender.web.console.provider_logins import ProviderLogins
from kalender.web.console.results import Results
from kalender.web.console.templating import TEMPLATES

FAILURES = (OwnerError, ProviderError, Refusal)
"""What the owner may be told in its own words."""

ROOT = re.compile(r"/c/[0-9a-f]{32}")

_LONGEST_COOKIE = 3500
# Only a template can have written this, since escaping leaves no quote in anyone's text.
_OWN_LINK = re.compile(r'(href|action)="/(?!static/)')
_NONCE = re.compile(r'(?<=name="once" value=")\w+')


@dataclass(frozen=True)
class Site:
    """What all requests to the console share."""

    gateway: Gateway
    address: Address
    logins: ProviderLogins
    results: Results
    demo: bool
    """Its home is a throwaway one, which only `kalender console` reaches."""


@dataclass
class ConsoleRequest:
    """What a page's handler reads, and answers with. Its paths are all without the root."""

    site: Site
    http: Request
    root: str
    logged_in: bool = False
    form: FormData = field(default_factory=FormData)
    error: Exception | None = None
    """Why the form failed."""
    _chosen_zone: ZoneInfo | None = None
    _message_placed: bool = False

    @cached_property
    def params(self) -> dict[str, str]:
        """Those of the path."""
        return dict(self.http.path_params)

    @cached_property
    def colours(self) -> Colours:
        return Colours(self.gateway.store)

    @cached_property
    def hues(self) -> dict[str, int]:
        return self.colours.of(self.directory.calendars())

    @cached_property
    def waiting(self) -> int:
        """How many requests wait for the owner."""
        return len(self.gateway.plans.store.pending())

    @cached_property
    def nonce(self) -> str:
        """Tells the forms of this drawing of the page from those of any other."""
        return secrets.token_hex(16)

    @property
    def gateway(self) -> Gateway:
        return self.site.gateway

    @property
    def directory(self) -> Directory:
        return self.gateway.accounts.directory

    @property
    def now(self) -> datetime:
        zone = self._chosen_zone or self.gateway.settings.time_zone
        return datetime.fromtimestamp(self.gateway.clock(), zone)

    @property
    def path(self) -> str:
        return quote(self.http.url.path.removeprefix(self.root))

    @property
    def address(self) -> str:
        """The server's address, as this browser knows it."""
        return self.site.address.seen_by(self.http)

    @property
    def session(self) -> str:
        """The session's key, which counts only below the root that it was made for."""
        return self.root + self.cookie("session")

    @property
    def csrf(self) -> str:
        return token_hash(f"form {self.session}")

    @property
    def place(self) -> str:
        """The part of the page that the form came from: its address, unless it names another."""
        return str(self.form.get("place", self.path)) if self.form else ""

    @property
    def form_digest(self) -> str:
        """The same only for the same input to the same form of one drawing of a page."""
        return token_hash(json.dumps([self.path, self.http.url.query, self.form.multi_items()]))

    def value(self, name: str) -> str:
        """A parameter of the path, or else of the form, or else of the query."""
        sent = self.form if name in self.form else self.http.query_params
        text = str(self.params.get(name) or sent.get(name, ""))
        return text.replace("\0", "\N{REPLACEMENT CHARACTER}")  # PostgreSQL takes no NUL.

    def access(self, parameter: str) -> Access:
        """The access whose id is that parameter's value, as it is now."""
        for access in self.gateway.accesses.all():
            if access.id == self.value(parameter):
                return access
        raise OwnerError("there is no such access: it may have been revoked")

    def choose_zone(self) -> ZoneInfo:
        """The query's `time_zone` or else the owner's. The page's times are then in it."""
        if typed := self.value("time_zone").strip():
            self._chosen_zone = zone_named(typed)
        return self._chosen_zone or self.gateway.settings.time_zone

    def rows(self, *names: str) -> list[dict[str, str]]:
        """The query's repeated group of fields, without the groups that were left empty."""
        columns = (self.http.query_params.getlist(name) for name in names)
        filled = filter(any, zip_longest(*columns, fillvalue=""))
        return [dict(zip(names, row, strict=True)) for row in filled]

    def edited(self, name: str) -> str | None:
        """A form's field if the owner changed it, so that a stale page overwrites nothing else."""
        changed = name in self.form and self.value(name) != self.form.get(f"was:{name}")
        return self.value(name) if changed else None

    def merged(self, name: str, stored: str) -> str:
        """A form's field if the owner changed it, and else what is stored now."""
        edited = self.edited(name)
        return stored if edited is None else edited

    def merged_list(self, name: str, stored: Iterable[str]) -> list[str]:
        """What is stored now, with the boxes or lines that were added and less those removed."""
        was = self.value(f"was:{name}").splitlines()
        now = [line for value in self.form.getlist(name) for line in str(value).splitlines()]
        kept = [each for each in stored if each in now or each not in was]
        return kept + [each for each in now if each not in was]

    def sent_from(self, place: str) -> FormData:
        """What was typed there, to draw it again. Empty for every other place."""
        return self.form if place == self.place else FormData()

    def take_message(self, place: str | None) -> tuple[Exception | None, str]:
        """The error and the last redirect's message, for the first to ask at their place.

        None asks for those that no place took.
        """
        if self._message_placed or not (place is None or self.has_message(place)):
            return None, ""
        self._message_placed = True
        return self.error, "" if self.error else self.cookie("said").partition("\n")[2]

    def has_message(self, place: str) -> bool:
        return place == (self.place if self.error else self.cookie("said").partition("\n")[0])

    def page(
        self, template: str, *, status: int = 0, error: Exception | None = None, **values: Any
    ) -> Response:
        """Render a template, with `error` or else the form's."""
        self.error = error = error or self.error
        if isinstance(error, StoreError):
            raise error
        html = TEMPLATES.get_template(f"{template}.html").render(
            request=self, now=self.now, address=self.address, error=error, **values
        )
        html = _OWN_LINK.sub(rf'\1="{self.root}/', html)
        response = HTMLResponse(html.encode(errors="replace"), status or (400 if error else 200))
        if self.cookie("said"):
            self.set_cookie(response, "said", "", 0)
        return response

    def redrawn(self, kept: Response) -> Response:
        """A page that was kept, as a new drawing: its forms act, even if they have before."""
        kept.body = _NONCE.sub(self.nonce, bytes(kept.body).decode()).encode()
        return kept

    def redirect(self, url: str, say: str = "") -> Response:
        """Lead to a path of the console or a whole URL, and have the form's place say `say`."""
        response = RedirectResponse(self.root + url if url.startswith("/") else url, 303)
        if say:
            self.set_cookie(response, "said", f"{self.place}\n{say}", 60)
        return response

    def to_login(self) -> Response:
        """Lead to the login page, which leads back here unless this was a form."""
        if self.http.method == "POST":
            return self.redirect("/login" if self.path == "/logout" else "/login?lapsed=yes")
        here = f"{self.path}?{self.http.url.query}".removesuffix("?")
        return self.redirect("/login" if here == "/" else f"/login?{urlencode({'next': here})}")

    def set_cookie(self, response: Response, name: str, value: str, seconds: int) -> None:
        response.set_cookie(
            self._cookie_name(name),
            quote(value, safe="")[:_LONGEST_COOKIE],
            seconds,
            path=f"{self.root}/",
            secure=not self.root,
            httponly=True,
            samesite="lax",  # The owner comes to the consent page from an assistant's site.
        )

    def cookie(self, name: str) -> str:
        return unquote(self.http.cookies.get(self._cookie_name(name), ""))

    def _cookie_name(self, name: str) -> str:
        # Two homes may be served on the ports of one https host.
        prefix = "kalender" if self.root else f"__Host-kalender{self.site.address.port or ''}"
        return f"{prefix}-{name}"
