"""The part of OAuth that happens in the owner's browser.

Even `/authorize` needs the owner's login, so a stranger can make kalender neither fetch a
document nor redirect anyone.
"""

import json
from itertools import count

from mcp.server.auth.handlers.authorize import AuthorizationHandler
from mcp.server.auth.provider import RegistrationError, construct_redirect_uri
from mcp.shared.auth import OAuthClientInformationFull
from starlette.responses import JSONResponse, Response

from kalender.actions.owner.accesses import usable_access
from kalender.errors import OwnerError
from kalender.gate.access import Access
from kalender.web.console.request import ConsoleRequest
from kalender.web.console.sharing import create_access, new_form, sent_shares
from kalender.web.guards import POLICY_WITH_OPEN_FORMS
from kalender.web.oauth import documents
from kalender.web.oauth.clients import is_local
from kalender.web.oauth.server import OAuthServer


async def authorize(request: ConsoleRequest) -> Response:
    server, client_id = _server(request), request.value("client_id")
    if "://" in client_id:
        try:
            redirect = request.value("redirect_uri")
            await server.clients.save(await documents.fetch(client_id, redirect))
        except RegistrationError as error:
            raise OwnerError(error.error_description) from None
    elif server.clients.find(client_id) is None:
        raise OwnerError("this client is not registered: remove the connector and add it again")
    response = await AuthorizationHandler(server).handle(request.http)
    location = response.headers.get("location")
    if location is None:
        raise OwnerError(json.loads(bytes(response.body))["error_description"])
    to_consent = location.startswith("/")
    return request.redirect(
        location if to_consent else construct_redirect_uri(location, iss=server.issuer)
    )


async def show(request: ConsoleRequest) -> Response:
    client, asked = _server(request).awaiting_consent(request.value("request"))
    if request.site.results.find(_decision_secret(request)):
        request.error = None
        return request.page("consent_answered", client=_name(client))
    accesses = request.gateway.accesses.all()
    response = request.page(
        "consent",
        client=_name(client),
        described_at=client.client_id if "://" in client.client_id else "",
        fetch_problem=client.fetch_problem,
        redirect=asked.redirect_uri,
        to_this_computer=is_local(asked.redirect_uri),
        accesses=[a for a in accesses if request.gateway.accesses.active(a.id)],
        name=_unused(_name(client), {a.name for a in accesses}),
        form=new_form(request),
    )
    response.headers["Content-Security-Policy"] = f"{POLICY_WITH_OPEN_FORMS}; script-src 'self'"
    return response


async def decide(request: ConsoleRequest) -> Response:
    """Decide once. The same form sent again leads to the client again, with a code of its own.

    The first code may or may not have arrived, and a client that traded it twice would end its
    grant.
    """
    server = _server(request)
    _, asked = server.awaiting_consent(request.value("request"))

    async def decision() -> Response:
        allowed = request.value("decision") in ("new", "existing")
        return JSONResponse([request.form_digest, allowed and (await _chosen_access(request)).id])

    kept, _ = await request.site.results.once(_decision_secret(request), decision)
    form, access_id = json.loads(bytes(kept.body))
    if form != request.form_digest:
        return await show(request)
    given = {"error": "access_denied"}
    if access := access_id and request.gateway.accesses.active(access_id):
        given = {"code": await server.grants.begin(access, asked)}
    back = str(asked.redirect_uri)
    return request.redirect(
        construct_redirect_uri(back, **given, state=asked.state, iss=server.issuer)
    )


async def _chosen_access(request: ConsoleRequest) -> Access:
    if request.value("decision") == "existing":
        return usable_access(request.gateway.accesses, request.access("access").name)
    if not (sent_shares(request) or request.value("share_later")):
        raise OwnerError("nothing is shared, so it would see nothing: choose a calendar's level")
    return await create_access(request)


def _decision_secret(request: ConsoleRequest) -> str:
    """One for each request of a client, which is answered once, from whichever tab."""
    return f"consent {request.value('request')}"


def _server(request: ConsoleRequest) -> OAuthServer:
    return OAuthServer(request.gateway, request.address)


def _name(client: OAuthClientInformationFull) -> str:
    """The client's name, without marks that reorder text, and short enough for an access."""
    printable = "".join(c if c.isprintable() else " " for c in client.client_name or "")
    return " ".join(printable.split())[:50] or "Unnamed client"


def _unused(name: str, taken: set[str]) -> str:
    numbered = (f"{name} {number}" for number in count(2))
    return next(n for n in numbered if n not in taken) if name in taken else name
