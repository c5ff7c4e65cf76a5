"""The tools of /mcp over standard input and output, for one access."""

from mcp.server.stdio import stdio_server

from kalender.app import Gateway
from kalender.errors import Refusal
from kalender.gate.access import Access
from kalender.mcp.native import NATIVE
from kalender.mcp.server import build_server
from kalender.store import StoreError


async def serve_stdio(gateway: Gateway, access: Access) -> None:
    server = build_server(gateway, NATIVE, lambda _: as_it_is_now(gateway, access))
    async with gateway.tidying(), stdio_server() as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options())


def as_it_is_now(gateway: Gateway, access: Access) -> Access:
    try:
        return gateway.accesses.active(access.id) or access.as_ended()
    except StoreError:
        raise Refusal("unavailable", "kalender's database cannot be used just now.") from None
