"""Logging in without a terminal: kalender opens a login link in the owner's own browser.

Whoever asks for that learns nothing, as the link goes only to the desktop of the user that
kalender runs as. Only the Claude Desktop bundle offers it.
"""

import asyncio
import subprocess
import sys
import time
from contextlib import suppress
from math import inf
from urllib.parse import urlencode

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response

from kalender.app import Gateway
from kalender.web import sessions
from kalender.web.address import Address

_OPEN = "import sys, webbrowser; sys.exit(not webbrowser.open(input()))"
_SECONDS_BETWEEN = 3
_SECONDS_TO_FAIL = 2


class Browser:
    """The default browser of the user that kalender runs as."""

    def __init__(self, gateway: Gateway, address: str) -> None:
        self._gateway = gateway
        self._address = address
        self._last = -inf
        self._opened = True

    def offer_in(self, app: Starlette) -> None:
        """Give the login page its button."""
        app.state.browser = self
        app.add_route("/login/browser", self._button_pressed, methods=["POST"])

    async def open_login_link(self, page: str) -> bool:
        """Open a link that leads to `page`, and return whether a browser took it."""
        link = await sessions.login_link(self._gateway, self._address)
        return await asyncio.to_thread(_open, f"{link}&{urlencode({'next': page})}")

    async def _button_pressed(self, request: Request) -> Response:
        if not Address(self._address).sent_from_own_page(request):
            return PlainTextResponse("kalender takes no forms from other pages.", 403)
        page = str((await request.form(max_files=0)).get("next", "/"))
        if time.monotonic() > self._last + _SECONDS_BETWEEN:  # A double click opens one tab.
            self._last = time.monotonic()
            self._opened = await self.open_login_link(page)
        query = urlencode({"next": page, "opened": "yes" if self._opened else "no"})
        return RedirectResponse(f"/login?{query}", 303)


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
