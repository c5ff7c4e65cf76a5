"""The tools over stdio for the bundle, whose client connects before anything is shared."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

import mcp_types as types
from mcp.server.lowlevel import NotificationOptions
from mcp.server.session import ServerSession
from mcp.server.stdio import stdio_server
from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler, ToolsListChanged
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from kalender.app import Gateway
from kalender.errors import Refusal
from kalender.gate.access import Access
from kalender.mcp.elicitation import Context
from kalender.mcp.native import NATIVE
from kalender.mcp.server import build_server
from kalender.mcp.stdio import as_it_is_now


async def serve_tools(
    gateway: Gateway, access: Access, precondition: Callable[[Access], None]
) -> None:
    """Serve one access, and tell the client whenever a share changes which tools it has."""
    # The newer protocol has the client subscribe. The older is told unasked.
    subscribers = InMemorySubscriptionBus()
    older_session: ServerSession | None = None

    def caller(ctx: Context) -> Access:
        nonlocal older_session
        if ctx.protocol_version not in MODERN_PROTOCOL_VERSIONS:
            older_session = ctx.session
        return as_it_is_now(gateway, access)

    async def announce_changes() -> None:
        offered = NATIVE.offered_to(access)
        while True:
            await asyncio.sleep(1)
            with suppress(Refusal):
                before, offered = offered, NATIVE.offered_to(as_it_is_now(gateway, access))
                if offered != before:
                    await subscribers.publish(ToolsListChanged())
                    if older_session:
                        await older_session.send_tool_list_changed()

    server = build_server(gateway, NATIVE, caller, precondition=precondition)
    server.add_request_handler(
        "subscriptions/listen", types.SubscriptionsListenRequestParams, ListenHandler(subscribers)
    )
    options = server.create_initialization_options(NotificationOptions(tools_changed=True))
    async with stdio_server() as (incoming, outgoing), asyncio.TaskGroup() as tasks:
        announcing = tasks.create_task(announce_changes())
        await server.run(incoming, outgoing, options)
        announcing.cancel()
