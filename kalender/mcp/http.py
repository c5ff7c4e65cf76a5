"""A surface over Streamable HTTP: stateless, and open only to a bearer token."""

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager

from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.types import Receive, Scope, Send

from kalender import logs
from kalender.app import Gateway
from kalender.gate.access import Access
from kalender.mcp.elicitation import Context
from kalender.mcp.server import Surface, build_server

LARGEST_REQUEST = 1_000_000
_ACCESS = "kalender.access"


class Endpoint:
    """An ASGI application. Its host checks Host and Origin, answers a `StoreError`, and runs it."""

    def __init__(
        self,
        gateway: Gateway,
        surface: Surface,
        resource_metadata: Callable[[Request], str],
    ) -> None:
        self._accesses = gateway.accesses
        self._resource_metadata = resource_metadata
        self._manager = StreamableHTTPSessionManager(
            build_server(gateway, surface, _caller),
            json_response=True,
            stateless=True,
            max_request_body_size=LARGEST_REQUEST,
        )

    def running(self) -> AbstractAsyncContextManager[None]:
        return self._manager.run()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        admitted = self._admit(Request(scope))
        if isinstance(admitted, Access):
            await self._manager.handle_request({**scope, _ACCESS: admitted}, receive, send)
        else:
            await admitted(scope, receive, send)

    def _admit(self, request: Request) -> Access | JSONResponse:
        token = bearer_token(request)
        access = self._accesses.authenticate(token) if token else None
        if not access:
            log_refused_token(request, "token")
        return access or self._unauthorized(request, bool(token))

    def _unauthorized(self, request: Request, had_token: bool) -> JSONResponse:
        fault = 'error="invalid_token", ' if had_token else ""
        challenge = f'Bearer {fault}resource_metadata="{self._resource_metadata(request)}"'
        body = {
            "error": "invalid_token",
            "error_description": "Send a valid token as `Authorization: Bearer TOKEN`.",
        }
        return JSONResponse(body, 401, {"WWW-Authenticate": challenge})


def bearer_token(request: Request) -> str:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


def log_refusal(request: Request, credential: str) -> None:
    logs.refused(request.client.host if request.client else "unknown", credential)


def log_refused_token(request: Request, credential: str) -> None:
    """A request with no token at all is no attempt: every OAuth client begins with one."""
    if "authorization" in request.headers:
        log_refusal(request, credential)


def _caller(ctx: Context) -> Access:
    assert ctx.request is not None
    access: Access = ctx.request.scope[_ACCESS]
    return access
