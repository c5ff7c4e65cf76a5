"""Logging in without a terminal: kalender opens a login link in the owner's own browser.

Whoever asks for that learns nothing, as the link goes only to the desktop of the user that
kalender runs as. Only the Claude Desktop bundle offers it.
"""

import asyncio
import os
import secrets
import socket
import subprocess
import sys
import time
from contextlib import suppress
from math import inf
from pathlib import Path
from urllib.parse import urlencode

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from kalender.app import Gateway
from kalender.web import sessions
from kalender.web.address import Address

_PATH = "/login/browser"
_OPEN = "import sys, webbrowser; sys.exit(not webbrowser.open(input()))"
_SECONDS_BETWEEN = 3
_SECONDS_TO_FAIL = 2


class Browser:
    """The default browser of the user that kalender runs as."""

    def __init__(self, gateway: Gateway, address: str) -> None:
        self._gateway = gateway
        self._address = address
        self._links: dict[str, str] = {}
        self._last = -inf
        self._opened = True

    def offer_in(self, app: Starlette) -> None:
        """Give the login page its button."""
        app.state.browser = self
        app.add_route(_PATH, self._button_pressed, methods=["POST"])
        app.add_route(_PATH, self._ticket_shown, methods=["GET"])
        app.add_middleware(_own_user_only)

    async def open_login_link(self, page: str) -> bool:
        """Open a link that leads to `page`, and return whether a browser took it.

        Other users can read a browser's command line. So that has only a ticket, which they
        cannot exchange for the link.
        """
        link, ticket = await sessions.login_link(self._gateway, self._address), secrets.token_hex()
        self._links[ticket] = f"{link}&{urlencode({'next': page})}"
        return await asyncio.to_thread(_open, f"{self._address}{_PATH}?ticket={ticket}")

    async def _ticket_shown(self, request: Request) -> Response:
        link = self._links.pop(request.query_params.get("ticket", ""), "/login")
        return RedirectResponse(link, 303)

    async def _button_pressed(self, request: Request) -> Response:
        if not Address(self._address).sent_from_own_page(request):
            return PlainTextResponse("kalender takes no forms from other pages.", 403)
        if sessions.has_password(self._gateway):  # An assistant may be at the browser's controls.
            return PlainTextResponse("This console has a password. Log in with that.", 403)
        page = str((await request.form(max_files=0)).get("next", "/"))
        if time.monotonic() > self._last + _SECONDS_BETWEEN:  # A double click opens one tab.
            self._last = time.monotonic()
            self._opened = await self.open_login_link(page)
        query = urlencode({"next": page, "opened": "yes" if self._opened else "no"})
        return RedirectResponse(f"/login?{query}", 303)


def _own_user_only(app: ASGIApp) -> ASGIApp:
    """Keep other users from the button and the tickets, on Linux, which tells who asks."""
    refusal = PlainTextResponse("This is the kalender of another user of this computer.", 403)

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        checked = sys.platform == "linux" and scope.get("path") == _PATH
        foreign = checked and _user_at(scope["client"], scope["server"]) != os.geteuid()
        await (refusal if foreign else app)(scope, receive, send)

    return guarded


def _user_at(client: tuple[str, int], server: tuple[str, int]) -> int | None:
    """The user who has the client's end of an open connection, from Linux's table of them."""
    ends = [
        f"{int.from_bytes(socket.inet_aton(host), sys.byteorder):08X}:{port:04X}"
        for host, port in (client, server)
    ]
    rows = map(str.split, Path("/proc/net/tcp").read_text().splitlines())
    return next((int(row[7]) for row in rows if row[1:4] == [*ends, "01"]), None)


def _open(link: str) -> bool:
    """In a process of its own, as a browser may print the link, and our output is the client's."""
    opener = subprocess.Popen(
        [sys.executable, "-I", "-c", _OPEN],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,  # The browser outlives kalender.
    )
    with suppress(subprocess.TimeoutExpired):  # Some browsers return only when they are closed.
        opener.communicate(link.encode(), _SECONDS_TO_FAIL)
    return not opener.returncode
