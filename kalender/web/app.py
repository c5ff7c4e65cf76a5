"""Everything that `kalender serve` answers over HTTP."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial

from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import Route

from kalender.app import Gateway
from kalender.mcp.google import GOOGLE
from kalender.mcp.http import LARGEST_REQUEST, Endpoint
from kalender.mcp.native import NATIVE
from kalender.store import KeyLost, StoreError
from kalender.web.address import Address
from kalender.web.console.provider_logins import ProviderLogins
from kalender.web.console.request import Site
from kalender.web.console.results import Results
from kalender.web.console.routes import console_routes
from kalender.web.guards import ClientCors, Guard, SizeLimit, unavailable
from kalender.web.link import link_route
from kalender.web.oauth.routes import RESOURCE_METADATA, oauth_routes


def create_app(gateway: Gateway, address: str, *, demo: bool = False) -> Starlette:
    """`address` is where clients reach the server: the public URL, or else the loopback one."""
    own = Address(address, gateway.settings.trusted_proxies)
    gateway.plans.address = address
    site = Site(gateway, own, ProviderLogins(), Results(gateway.store, gateway.clock), demo)
    endpoints = {
        path: Endpoint(
            gateway,
            surface,
            lambda request: (
                f"{own.seen_by(request)}{RESOURCE_METADATA}{request.url.path.rstrip('/')}"
            ),
        )
        for path, surface in (("/mcp", NATIVE), ("/mcp/v1", GOOGLE))
    }

    async def health(_: Request) -> JSONResponse:
        if await gateway.readiness.is_ready():
            return JSONResponse({"status": "ok"})
        return JSONResponse({"status": "unavailable"}, 503, {"Retry-After": "5"})

    @asynccontextmanager
    async def lifespan(_: Starlette) -> AsyncIterator[None]:
        async with AsyncExitStack() as stack:
            for endpoint in endpoints.values():
                await stack.enter_async_context(endpoint.running())
            stack.push_async_callback(site.logins.close)
            yield

    client_routes = [
        # A pasted address may end in a slash, and clients do not follow a POST's redirect.
        *(Route(path + end, e) for end in ("", "/") for path, e in endpoints.items()),
        *oauth_routes(gateway, own),
    ]
    return Starlette(
        routes=[
            *client_routes,
            Route("/healthz", health),
            *_metrics_routes(gateway),
            link_route(gateway),
            *console_routes(site),
        ],
        middleware=[
            Middleware(Guard, own),
            Middleware(ClientCors, {route.path for route in client_routes}),
            Middleware(SizeLimit, LARGEST_REQUEST),
        ],
        exception_handlers={StoreError: unavailable, KeyLost: unavailable},
        lifespan=lifespan,
    )


def _metrics_routes(gateway: Gateway) -> list[Route]:
    if not (token := gateway.settings.metrics_token):
        return []
    from kalender.web.metrics import serve_metrics  # Most servers never need the library.

    return [Route("/metrics", partial(serve_metrics, gateway, token.get_secret_value()))]
