"""A whole host in a temporary home, and assistants that talk to it through a real MCP client."""

import asyncio
import json
import socket
import tempfile
import time
from contextlib import asynccontextmanager
from datetime import datetime
from functools import cache
from pathlib import Path
from zoneinfo import ZoneInfo

import httpx2
import pytest
import uvicorn
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from kalender.accounts import plugins, session, setup
from kalender.app import Gateway
from kalender.gate.access import Share
from kalender.mcp.native import NATIVE
from kalender.mcp.server import build_server
from kalender.settings import Settings
from kalender.store import Store
from kalender.web.app import create_app

BERLIN = ZoneInfo("Europe/Berlin")
MONDAY = datetime(2030, 3, 4, 8, tzinfo=BERLIN)
"""What the `home` fixture's clock starts at."""
HOUR = {"start": "2030-03-04T09:00:00+01:00", "end": "2030-03-04T10:00:00+01:00"}
"""An hour of that Monday, as the write tools take it."""


class Clock:
    """Runs like the real one, from `start` if given, and can be put forward."""

    def __init__(self, start=None):
        self.offset = start.timestamp() - time.time() if start else 0

    def __call__(self):
        return time.time() + self.offset

    def advance(self, seconds):
        self.offset += seconds


class Refused(Exception):
    def __init__(self, text):
        super().__init__(text)
        self.text = text
        self.code, self.message = json.loads(text)["error"], json.loads(text)["message"]


class Assistant:
    """`await assistant.tool_name(**arguments)` gives the result or raises `Refused`.

    `from_` stands for `from`. `connect` opens an MCP client for one call.
    """

    def __init__(self, name, connect):
        self.name = name
        self.connect = connect

    async def result(self, tool, **arguments):
        async with self.connect() as client:
            return await client.call_tool(tool, {k.rstrip("_"): v for k, v in arguments.items()})

    async def tools(self):
        async with self.connect() as client:
            return {tool.name: tool for tool in (await client.list_tools()).tools}

    async def refusal(self, tool, **arguments):
        with pytest.raises(Refused) as caught:
            await getattr(self, tool)(**arguments)
        return caught.value

    def __getattr__(self, tool):
        async def call(**arguments):
            result = await self.result(tool, **arguments)
            if result.is_error:
                raise Refused(result.content[0].text)
            assert json.loads(result.content[0].text) == result.structured_content
            return result.structured_content

        return call


class Home:
    def __init__(self, gateway, extra_plugins):
        self.gateway = gateway
        self.clock = gateway.clock
        self.path = gateway.settings.home
        self.plugins = extra_plugins
        """Providers by name, found besides the installed ones."""

    async def add_account(self, provider, name, /, *, credentials=None, addresses=(), **values):
        accounts = self.gateway.accounts
        settings = setup.parse_settings(await accounts.provider(provider), values)
        own = frozenset(addresses)
        await setup.add(accounts, name, provider, settings, credentials or {}, own)
        return accounts.directory.resolve(name)

    def shares(self, typed):
        return [
            Share.parse(calendar, words.split(","))
            for ref, words in (share.split("=") for share in typed)
            for calendar in self.gateway.accounts.directory.resolve(ref)
        ]

    async def assistant(self, *shares, name=None, surface=NATIVE, **client_options):
        """A new access with shares such as "work=details,change", connected in this process."""
        name = name or f"assistant {len(self.gateway.accesses.all()) + 1}"
        await self.gateway.accesses.create(name, self.shares(shares))
        return self.connected(name, surface, **client_options)

    def connected(self, name, surface=NATIVE, **client_options):
        server = build_server(self.gateway, surface, lambda _: self.gateway.accesses.named(name))
        return Assistant(name, lambda: Client(server, **client_options))

    async def reshare(self, assistant, *shares):
        access = self.gateway.accesses.named(assistant.name)
        await self.gateway.accesses.share(access, self.shares(shares), only=True)

    async def token(self, assistant):
        return await self.gateway.accesses.issue_token(self.gateway.accesses.named(assistant.name))

    @asynccontextmanager
    async def served(self):
        """Serve HTTP on a free loopback port, and yield the address."""
        with socket.create_server(("127.0.0.1", 0)) as listener:
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            address = f"http://127.0.0.1:{listener.getsockname()[1]}"
            config = uvicorn.Config(create_app(self.gateway, address), log_config=None)
            server = uvicorn.Server(config)
            serving = asyncio.create_task(server.serve([listener]))
            while not (server.started or serving.done()):
                await asyncio.sleep(0.005)
            try:
                yield address
            finally:
                server.should_exit = True
                await serving


@cache
def _empty_database():
    """Migrating costs more than most tests."""
    with tempfile.TemporaryDirectory() as folder:
        Store(Settings(home=folder, time_zone=BERLIN)).close()
        return (Path(folder) / "kalender.db").read_bytes()


@asynccontextmanager
async def open_home(path, *, start=None, clock=None, extra_plugins=None, **settings):
    """Opening one path twice gives two hosts on one store, as two processes would be."""
    if not (Path(path).exists() or settings.get("database_url")):
        Path(path).mkdir(0o700, parents=True)
        (database := Path(path, "kalender.db")).touch(0o600)
        database.write_bytes(_empty_database())
    extra = {} if extra_plugins is None else extra_plugins
    given = {"time_zone": BERLIN, "calls_per_minute": 100_000, "writes_per_hour": 100_000}
    async with Gateway(
        Settings(home=path, **given | settings),
        clock=clock or Clock(start),
        find_plugin=lambda name: extra.get(name) or plugins.import_plugin(name),
    ) as gateway:
        yield Home(gateway, extra)


def over_http(url, token, **client_options):
    @asynccontextmanager
    async def connect():
        headers = {"Authorization": f"Bearer {token}"}
        async with (
            httpx2.AsyncClient(headers=headers, timeout=60) as http,
            Client(streamable_http_client(url, http_client=http), **client_options) as client,
        ):
            yield client

    return Assistant(url, connect)


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    """A failed request is repeated at once."""
    monkeypatch.setattr(session, "_PAUSES", (0.001, 0.001))


@pytest.fixture
async def home(tmp_path):
    """Its clock starts on `MONDAY`. A test of a scheduling server needs today: use `open_home`."""
    async with open_home(tmp_path / "home", start=MONDAY) as opened:
        yield opened
