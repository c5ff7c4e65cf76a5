"""Serving a page and its forms: the guards, acting once, and errors in their forms."""

import hmac
import json
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from urllib.parse import urlencode

from starlette.datastructures import FormData
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from kalender.actions.owner.changes import NeedsForce
from kalender.errors import OwnerError
from kalender.store import StoreError
from kalender.web import sessions
from kalender.web.console.request import FAILURES, ROOT, ConsoleRequest, Site

Handler = Callable[[ConsoleRequest], Awaitable[Response]]

_INPUT = 422
"""The status of a kept result that is no page, but a form's input, with its error if it has one."""


def page_routes(
    site: Site, path: str, show: Handler, forms: Mapping[str, Handler], *, public: bool = False
) -> list[Route]:
    """The routes of a page and of its forms, each of which is named by its path below the page.

    All need the owner's session unless `public`, and every POST its form key. When a form's
    handler fails, the page is shown with the error in that form and the input kept.
    """

    def route(method: str, end: str, handler: Handler) -> Route:
        async def endpoint(http: Request) -> Response:
            root = ROOT.match(http.url.path)
            request = ConsoleRequest(site, http, root[0] if root else "")
            request.logged_in = sessions.is_logged_in(site.gateway, request.session)
            if not (public or request.logged_in):
                return request.to_login()
            try:
                response = await handler(request)
            except FAILURES as error:
                response = request.page("problem", error=error)
            with suppress(StoreError):  # A full disk must not cost the page.
                await request.colours.save()
            return response

        return Route(path + end, endpoint, methods=[method])

    def get(end: str) -> Handler:
        async def handle(request: ConsoleRequest) -> Response:
            name = request.value("result")
            result = site.results.find(_result_secret(request, name)) if name else None
            if result and result.status_code == _INPUT:
                _restore_input(request, result)
            elif result:
                return request.redrawn(result)
            elif end:
                return request.redirect(request.path.removesuffix(end))
            return await show(request)

        return handle

    def post(act: Handler) -> Handler:
        async def handle(request: ConsoleRequest) -> Response:
            request.form = await request.http.form(max_files=0, max_fields=10_000)
            key = str(request.form.get("csrf")).encode(errors="replace")
            proven = public or hmac.compare_digest(key, request.csrf.encode())
            if not (proven and site.address.sent_from_own_page(request.http)):
                stale = OwnerError("this form is not from this login: reload it and try again")
                return request.page("problem", status=403, error=stale)
            try:
                return await (act(request) if public else _once(request, act))
            except FAILURES as error:
                request.error = error
                return await show(request)

        return handle

    return [
        *(route("GET", end, get(end)) for end in {"", *forms}),
        *(route("POST", end, post(act)) for end, act in forms.items()),
    ]


async def _once(request: ConsoleRequest, act: Handler) -> Response:
    """Act, unless the same form of the same drawn page has, and answer with a redirect.

    A page that `act` answers with is kept and led to, so that reloading and Back send no form.
    Of a failure only the error and the input are kept, and the page around them is drawn anew.
    So it is for a preset's button, which fills its form in and never acts.
    A redirect to another site has a code that works once, so for a repeat `act` is asked again.
    A download's form has no `once`, and only its failure is kept.
    """

    async def outcome() -> Response:
        if "preset" in request.form:
            return _kept_input(request)
        try:
            return await act(request)
        except StoreError:
            raise
        except FAILURES as error:
            return _kept_input(request, error)

    download = None if request.value("once") else await outcome()
    if download and download.status_code != _INPUT:
        return download

    async def to_keep() -> Response:
        return download or await outcome()

    name = request.form_digest
    response, first = await request.site.results.once(_result_secret(request, name), to_keep)
    if led_to := response.headers.get("location"):
        return response if first or led_to.startswith("/") else await act(request)
    query = urlencode({**request.http.query_params, "result": name})
    return request.redirect(f"{request.path}?{query}")


def _kept_input(request: ConsoleRequest, error: Exception | None = None) -> Response:
    kept = [error and str(error), isinstance(error, NeedsForce), request.form.multi_items()]
    return Response(json.dumps(kept), _INPUT)


def _restore_input(request: ConsoleRequest, kept: Response) -> None:
    message, needs_force, fields = json.loads(bytes(kept.body))
    if message is not None:
        request.error = NeedsForce(message) if needs_force else OwnerError(message)
    request.form = FormData([(name, value) for name, value in fields])


def _result_secret(request: ConsoleRequest, name: str) -> str:
    return f"result {request.session} {name}"
