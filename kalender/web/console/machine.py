"""The machine that the server runs on: its assistants' clients, and the start at login."""

import asyncio

from starlette.responses import Response

from kalender.actions.owner import clients, service
from kalender.actions.owner.accesses import usable_access
from kalender.errors import OwnerError
from kalender.web.console.request import ConsoleRequest


def clients_here(request: ConsoleRequest) -> list[tuple[clients.Client, clients.Connection]]:
    return [
        (client, clients.connection(request.gateway, client))
        for client in ([] if request.site.demo else clients.CLIENTS)
    ]


async def connect(request: ConsoleRequest) -> Response:
    """A button changes only the entry that its page showed: `was` is that one's digest."""
    _refuse_demo(request)
    gateway, access = request.gateway, request.access("id")
    client = clients.named(request.value("client"))
    now = clients.connection(gateway, client)
    if (now.access or now.foreign) and now.digest != request.value("was"):
        raise OwnerError(
            f"nothing was done, as {client.title} has another entry by now, for {now.target}"
        )
    if request.value("remove"):
        outcome = clients.remove(gateway, client, access.name)
    else:
        access = usable_access(gateway.accesses, access.name)
        outcome = await clients.write(gateway, client, access, force=bool(now.foreign))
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
