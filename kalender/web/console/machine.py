"""The machine that the server runs on: its assistants' clients, and the start at login."""

import asyncio

from starlette.responses import Response

from kalender.actions.owner import clients, service
from kalender.actions.owner.accesses import usable_access
from kalender.errors import OwnerError
from kalender.web.console.request import ConsoleRequest


def clients_here(request: ConsoleRequest) -> list[tuple[clients.Client, bool, str | None]]:
    """Each client, whether it is installed, and the access that it is connected as."""
    return [
        (client, client.installed, clients.connected_as(request.gateway, client))
        for client in ([] if request.site.demo else clients.CLIENTS)
    ]


async def connect(request: ConsoleRequest) -> Response:
    _refuse_demo(request)
    gateway, access = request.gateway, request.access("id")
    client = clients.named(request.value("client"))
    if request.value("remove"):
        outcome = clients.remove(gateway, client, access.name)
    else:
        outcome = await clients.write(gateway, client, usable_access(gateway.accesses, access.name))
    return request.redirect(f"/accesses/{access.id}", " ".join(outcome.said))


async def show_service(request: ConsoleRequest) -> Response:
    _refuse_demo(request)
    status = await asyncio.to_thread(service.status, request.gateway.settings)
    return request.page("service", service=status)


async def install_service(request: ConsoleRequest) -> Response:
    _refuse_demo(request)
    _, port = request.http.scope["server"]
    said = await asyncio.to_thread(service.install, request.gateway.settings, port, start=False)
    return request.redirect("/service", " ".join(said))


async def uninstall_service(request: ConsoleRequest) -> Response:
    _refuse_demo(request)
    said = await asyncio.to_thread(service.uninstall, request.gateway.settings, stop=False)
    return request.redirect("/service", " ".join(said))


def _refuse_demo(request: ConsoleRequest) -> None:
    if request.site.demo:
        raise OwnerError("a demo changes nothing on this machine: run `kalender serve` for that")
