"""Serving the links for people. A link's secret opens its feed, and nothing else."""

import hashlib
from functools import partial

from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from kalender.actions.owner.accesses import LINK_PATH
from kalender.app import Gateway
from kalender.errors import Refusal
from kalender.mcp.http import log_refusal

_STATUSES = {"rate_limited": 429, "unavailable": 503}
_PRIVATE = {"Cache-Control": "private, no-cache", "X-Robots-Tag": "noindex"}


def link_route(gateway: Gateway) -> Route:
    async def serve(request: Request) -> Response:
        from kalender.actions.link import link_feed  # icalendar is slow to import.

        secret = request.path_params["secret"]
        no_such_link = PlainTextResponse("There is no such link.", 404, _PRIVATE)
        access = gateway.accesses.by_link(secret)
        if access is None:
            log_refusal(request, "feed link")
            return no_such_link
        try:
            feed = await gateway.run(access, "link", partial(link_feed, secret=secret))
        except Refusal as refusal:
            if refusal.code not in _STATUSES:  # The access has ended meanwhile.
                return no_such_link
            headers = _PRIVATE | {"Retry-After": "60"}
            return PlainTextResponse(refusal.message, _STATUSES[refusal.code], headers)
        if gateway.accesses.by_link(secret) is None:
            return no_such_link  # It was revoked while the calendars were read.
        etag = f'"{hashlib.sha256(feed).hexdigest()[:32]}"'
        headers = _PRIVATE | {"ETag": etag}
        if etag in request.headers.get("If-None-Match", ""):
            return Response(status_code=304, headers=headers)
        return Response(feed, headers=headers, media_type="text/calendar")

    return Route(LINK_PATH, serve)
