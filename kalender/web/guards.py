"""What holds for every route: Host and Origin checks, security headers, and clean failures."""

from collections.abc import Collection

from mcp.server.transport_security import RequestBodyLimitMiddleware
from starlette.datastructures import Headers, MutableHeaders
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import HTTPConnection, Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from kalender import logs
from kalender.web.address import Address, is_loopback

POLICY_WITH_OPEN_FORMS = (
    "default-src 'none'; style-src 'self'; img-src 'self'; base-uri 'none'; frame-ancestors 'none'"
)
"""Browsers hold the redirect that answers a form to `form-action` too, which would end OAuth."""

_POLICY = f"{POLICY_WITH_OPEN_FORMS}; form-action 'self'"
LOGIN_POLICY = f"{_POLICY}; script-src 'self'"

_OAUTH_LOGINS = ("/token", "/revoke")
"""The SDK answers these itself."""

_FOR_ANY_HOST = ("/healthz", "/metrics")
"""Probes ask for a container's or pod's own address. One tells nothing, the other needs a token."""

_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Guard:
    """Turns away what a foreign page makes a browser send, by DNS rebinding too.

    Behind it, a request's client and scheme are those in front of any proxy.
    """

    def __init__(self, app: ASGIApp, address: Address) -> None:
        self._app = app
        self._address = address

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        request = HTTPConnection(scope)
        scope["client"] = (client := self._address.client(request), 0)
        if self._address.secure and not is_loopback(request.headers.get("host", "")):
            scope["scheme"] = "https"

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
                if scope["path"] in _OAUTH_LOGINS and message["status"] in (400, 401):
                    logs.refused(client, "oauth")
                logs.request(client, getattr(scope.get("route"), "path", ""), message["status"])
            await send(message)

        refusal = self._refusal(request.headers, scope["path"])
        await (refusal or self._app)(scope, receive, send_with_headers)

    def _refusal(self, headers: Headers, path: str) -> Response | None:
        if not (path in _FOR_ANY_HOST or self._address.has_host(headers.get("host", ""))):
            hint = "If it should be, set KALENDER_PUBLIC_URL to it. A proxy must keep Host's port."
            return PlainTextResponse(f"This is not kalender's address. {hint}", 421)
        if "origin" in headers and not self._address.has_origin(headers["origin"]):
            return PlainTextResponse("kalender takes no requests from other sites' pages.", 403)
        return None


class ClientCors:
    """Lets a page read the answers at `paths`, which take no cookie. `Guard` picks the pages."""

    def __init__(self, app: ASGIApp, paths: Collection[str]) -> None:
        self._app = app
        self._paths = paths
        self._with_cors = CORSMiddleware(
            app,
            allow_origins=["*"],
            allow_methods=["GET", "POST", "DELETE"],
            allow_headers=["*"],  # MCP mirrors a call's arguments in headers.
            expose_headers=["WWW-Authenticate", "Retry-After", "MCP-Protocol-Version"],
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._with_cors if scope.get("path") in self._paths else self._app
        await app(scope, receive, send)


class SizeLimit:
    """The SDK's limit on a request's size, with a refusal that names it."""

    def __init__(self, app: ASGIApp, most_bytes: int) -> None:
        self._app = RequestBodyLimitMiddleware(app, most_bytes)
        self._message = f"The request is over the limit of {most_bytes / 1e6:g} MB."

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refused = False

        async def send_unless_refused(message: Message) -> None:
            nonlocal refused
            refused = refused or message.get("status") == 413
            if not refused:
                await send(message)

        await self._app(scope, receive, send_unless_refused)
        if refused:
            await PlainTextResponse(self._message, 413)(scope, receive, send)


async def unavailable(request: Request, error: Exception) -> Response:
    """The cause goes to the log alone: whoever asks may not be the owner."""
    logs.warn("a request failed", reason=str(error))
    message = "kalender cannot use its database just now. Its log says why."
    retry = {"Retry-After": "5"}
    if "text/html" in request.headers.get("accept", ""):
        return PlainTextResponse(message, 503, retry)
    return JSONResponse({"error": "unavailable", "message": message}, 503, retry)
