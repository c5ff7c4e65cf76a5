"""Serving a set of tools: who calls, what they are offered, and how results are packed."""

import asyncio
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from typing import Any

import mcp_types as types
from mcp.server.lowlevel import Server
from mcp.shared.exceptions import MCPError
from mcp_types.methods import serialize_server_result
from pydantic_core import PydanticSerializationError, to_json

from kalender.actions.call import AwaitingApproval, Call
from kalender.app import Gateway
from kalender.errors import Refusal, invalid
from kalender.gate.access import Access
from kalender.mcp import elicitation
from kalender.mcp.elicitation import Context
from kalender.mcp.tool import Reply, Tool


@dataclass(frozen=True)
class Surface:
    instructions: str
    tools: Sequence[Tool[Any]]
    log_prefix: str = ""
    """Put before a tool's name in the access log."""

    def offered_to(self, access: Access) -> list[Tool[Any]]:
        if access.ended:
            return []
        return [t for t in self.tools if t.needs is None or access.may_anywhere(t.needs)]


def build_server(
    gateway: Gateway,
    surface: Surface,
    caller: Callable[[Context], Access],
    *,
    precondition: Callable[[Access], None] = lambda _: None,
) -> Server[Any]:
    """`caller` gives the access behind a request as it is now, or raises a `Refusal`.

    `precondition` may raise one too, before any tool runs.
    """
    tools = {tool.name: tool for tool in surface.tools}

    async def list_tools(ctx: Context, _: object) -> types.ListToolsResult:
        try:
            access = caller(ctx)
        except Refusal as refusal:
            raise MCPError(types.INVALID_REQUEST, refusal.message) from None
        listed = types.ListToolsResult(tools=[t.listing for t in surface.offered_to(access)])
        if access.ended:
            return listed
        gateway.read_ahead.connected(access.id, [s.calendar for s in access.shares.values()])
        asyncio.get_running_loop().call_later(0.25, _build_result_models, ctx.protocol_version)
        return listed

    async def call_tool(
        ctx: Context, params: types.CallToolRequestParams
    ) -> types.CallToolResult | types.InputRequiredResult:
        tool = tools.get(params.name)

        async def action(call: Call) -> types.CallToolResult:
            if tool is None:  # Refused in here, so that it is logged and counts against the limit.
                raise invalid("There is no such tool. List the tools again.")
            precondition(call.access)
            # A tool that was not offered needs no check here: its action asks the gate.
            reply = await tool.run(call, tool.arguments.parse(params.arguments or {}))
            return _packed(reply)  # In here too, so that the log says `ok` only of an answer.

        name = surface.log_prefix + (tool.name if tool else "unknown")
        writes = tool.writes_in(params.arguments or {}) if tool else 0
        try:
            answers = elicitation.answers_in(ctx, params)
            while True:
                try:
                    return await gateway.run(
                        caller(ctx), name, action, writes=writes, answers=answers
                    )
                except AwaitingApproval as awaiting:
                    assert answers is not None
                    if elicitation.asks_in_result(ctx):
                        return elicitation.as_result(awaiting.forms, answers)
                    answers = answers | await elicitation.ask(ctx, awaiting.forms, len(answers))
        except Refusal as refusal:
            if tool is None:
                raise MCPError(types.INVALID_PARAMS, refusal.message) from None
            error, _ = _as_text(
                {"error": refusal.code, "message": refusal.message, **refusal.details}
            )
            return types.CallToolResult(content=[error], is_error=True)

    return Server(
        "kalender",
        version=version("kalender-mcp"),
        instructions=" ".join(surface.instructions.split()),
        on_list_tools=list_tools,
        on_call_tool=call_tool,
        get_tool_input_schema=lambda name: (
            tools[name].listing.input_schema if name in tools else None
        ),
    )


@cache
def _build_result_models(protocol_version: str) -> None:
    """Pack an empty result, as the SDK builds its models on first use and that takes 0.1 s."""
    result = _packed(Reply({})).model_dump(by_alias=True, mode="json", exclude_none=True)
    serialize_server_result("tools/call", protocol_version, result)


def _packed(reply: Reply) -> types.CallToolResult:
    text, data = _as_text(reply.data)
    aside = [_as_text(reply.aside)[0]] if reply.aside else []
    return types.CallToolResult(content=[text, *aside], structured_content=data)


def _as_text(data: Mapping[str, Any]) -> tuple[types.TextContent, Mapping[str, Any]]:
    """A block of JSON text, and the data that it holds. Half a character becomes `?` in both."""
    try:
        written = to_json(data)
    except PydanticSerializationError:
        data = json.loads(json.dumps(data, ensure_ascii=False).encode(errors="replace"))
        written = to_json(data)
    return types.TextContent(type="text", text=written.decode()), data
