"""Logging in and out."""

import re
import secrets
from urllib.parse import urlencode

from starlette.responses import Response

from kalender.errors import OwnerError
from kalender.mcp.http import log_refusal
from kalender.store import StoreError
from kalender.web import sessions
from kalender.web.attempts import TooManyAttempts
from kalender.web.console.request import ROOT, ConsoleRequest
from kalender.web.guards import LOGIN_POLICY


async def show(request: ConsoleRequest) -> Response:
    """The login page. A link only shows a button, so that a chat's preview does not use it up."""
    if request.logged_in and not request.value("key"):
        return request.redirect(_next(request))
    key = "" if request.error else request.value("key")
    if key and not sessions.link_works(request.gateway, key):
        # From there, a browser that is logged in finds its way to the console.
        onward = {"next": _next(request)} if request.value("next") else {}
        return request.redirect(f"/login?{urlencode({'spent': 'yes', **onward})}")
    status = 429 if isinstance(request.error, TooManyAttempts) else 403
    response = request.page(
        "login",
        status=status if request.error else 0,
        key=key,
        next=_next(request),
        password=sessions.has_password(request.gateway),
    )
    response.headers["Content-Security-Policy"] = LOGIN_POLICY
    if request.http.url.scheme == "https" and not request.cookie("browser"):
        request.set_cookie(response, "browser", secrets.token_hex(24), sessions.BROWSER_SECONDS)
    return response


async def log_in(request: ConsoleRequest) -> Response:
    """Only a success is kept for a second click, so a stranger's attempts store nothing."""
    gateway = request.gateway

    async def let_in() -> Response:
        await _authenticate(request)
        request.root = _new_root(request)
        response = request.redirect(_next(request))
        session = await sessions.new_session(gateway, request.root)
        request.set_cookie(response, "session", session, sessions.SESSION_SECONDS)
        browser = request.root or secrets.token_hex(24)  # New, as someone may know the old one.
        await sessions.remember_browser(gateway, f"browser {browser}")
        if not request.root:
            request.set_cookie(response, "browser", browser, sessions.BROWSER_SECONDS)
        return response

    if not request.value("once"):
        return await let_in()
    return (await request.site.results.once(f"login {request.form_digest}", let_in))[0]


async def log_out(request: ConsoleRequest) -> Response:
    await sessions.log_out(request.gateway, request.session)
    response = request.redirect("/login", "You are logged out.")
    request.set_cookie(response, "session", "", 0)
    return response


async def _authenticate(request: ConsoleRequest) -> None:
    # A link can be pasted too, where opening it would log in another browser or host name.
    key = request.value("key").rpartition("key=")[2].strip()
    client = request.http.client.host if request.http.client else ""
    # Without https a browser is known by its root, as a cookie would reach other ports too.
    browser = request.value("root") or request.root or request.cookie("browser")
    try:
        if key:
            await sessions.use_link(request.gateway, key)
        else:
            password = request.value("password")
            await sessions.check_password(request.gateway, password, client, f"browser {browser}")
    except StoreError:
        raise
    except OwnerError:
        log_refusal(request.http, "console link" if key else "console password")
        raise


def _new_root(request: ConsoleRequest) -> str:
    """No root over https, else the browser's own. Never the address's, which anyone may choose."""
    if request.http.headers.get("origin", request.address).startswith("https:"):
        return ""
    own = request.value("root")
    return own if ROOT.fullmatch(own) else f"/c/{secrets.token_hex(16)}"


def _next(request: ConsoleRequest) -> str:
    """Only a path of this server. To a browser, `//host` and `/\\host` are other servers."""
    wanted = request.value("next")
    return wanted if re.fullmatch(r"/(?![/\\])[!-~]*", wanted) else "/"
