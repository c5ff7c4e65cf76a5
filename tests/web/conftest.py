import asyncio
import base64
import hashlib
import os
import re
import secrets
import shutil
from contextlib import AsyncExitStack
from functools import partial
from html import unescape
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import httpx
import pytest
from playwright.async_api import async_playwright, expect

from kalender.web.app import create_app
from kalender.web.console.request import ROOT
from kalender.web.sessions import login_link, new_session
from support.home import MONDAY, open_home
from support.programs import missing

ADDRESS = "http://127.0.0.1:8765"
CACHE = Path(__file__).parents[2] / ".cache"


class Visitor(httpx.AsyncClient):
    """Talks to the application in this process, as a browser or a client would over HTTP."""

    def __init__(self, home, address=ADDRESS, **options):
        self.home, self.address = home, address
        self.root = ""
        self.app = create_app(home.gateway, address, **options)
        super().__init__(transport=httpx.ASGITransport(self.app), base_url=address)

    def build_request(self, method, url, **options):
        """Asks for the console's pages below the root that it was led to, as a browser does."""
        if re.match(r"/(?!c/|mcp|healthz|\.well-known|register|token|revoke|static)", str(url)):
            url = self.root + url
        return super().build_request(method, url, **options)

    async def send(self, request, **options):
        response = await super().send(request, **options)
        if led_to := ROOT.match(response.headers.get("location", "")):
            self.root = led_to[0]
        return response

    async def link_key(self):
        return (await login_link(self.home.gateway, self.address)).partition("=")[2]

    async def log_in(self):
        response = await self.post("/login", data={"key": await self.link_key()})
        self.csrf = re.search(r'name="csrf" value="(\w+)"', (await self.get("/log")).text)[1]
        return response

    async def submit(self, path, fields=None, **options):
        """Send a form of a newly drawn page, and follow it to its result if that is a page."""
        sent = {"csrf": self.csrf, "once": secrets.token_hex(8), **(fields or {})}
        response = await self.post(path, data=sent, **options)
        led_to = response.headers.get("location", "")
        return await self.get(led_to) if "result=" in led_to else response

    async def text(self, path, **params):
        return unescape((await self.get(path, params=params or None)).text)


class OAuthClient:
    """Takes each step of OAuth by itself, so that a test can bend any of them."""

    def __init__(self, owner):
        self.owner = owner
        self.redirect = "https://assistant.example/callback"
        self.verifier = secrets.token_urlsafe(40)
        self.identity = {}

    async def register(self, **metadata):
        given = {"client_name": "Helper", "redirect_uris": [self.redirect]} | metadata
        response = await self.owner.post("/register", json=given)
        self.identity = {
            k: v for k, v in response.json().items() if k in ("client_id", "client_secret")
        }
        return response

    async def authorize(self, **params):
        digest = hashlib.sha256(self.verifier.encode()).digest()
        usual = {
            "client_id": self.identity["client_id"],
            "response_type": "code",
            "redirect_uri": self.redirect,
            "code_challenge": base64.urlsafe_b64encode(digest).decode().rstrip("="),
            "code_challenge_method": "S256",
            "state": "a b&c",
            "resource": f"{self.owner.address}/mcp",
        }
        sent = {key: value for key, value in (usual | params).items() if value is not None}
        return await self.owner.get("/authorize", params=sent)

    async def consent(self, fields=None, **params):
        sealed = self.query(await self.authorize(**params))["request"]
        usual = {"request": sealed, "decision": "new", "name": secrets.token_hex(4)}
        usual["share_later"] = "on"
        return await self.owner.submit("/consent", usual | (fields or {}))

    async def code(self, **params):
        return self.query(await self.consent(**params))["code"]

    async def trade(self, code, via=None, **more):
        usual = {"code": code, "code_verifier": self.verifier, "redirect_uri": self.redirect}
        return await self._token(via, grant_type="authorization_code", **usual | more)

    async def tokens(self, **params):
        return (await self.trade(await self.code(**params))).raise_for_status().json()

    async def refresh(self, tokens, via=None, **more):
        token = tokens["refresh_token"]
        return await self._token(via, grant_type="refresh_token", refresh_token=token, **more)

    def works(self, tokens):
        return self.owner.home.gateway.accesses.authenticate(tokens["access_token"]) is not None

    def query(self, response):
        return dict(parse_qsl(urlsplit(response.headers["location"]).query))

    async def _token(self, via, **form):
        return await (via or self.owner).post("/token", data=self.identity | form)


@pytest.fixture(autouse=True)
def user(tmp_path_factory, monkeypatch):
    """Pages look for clients and a login service, which must not be the real user's."""
    monkeypatch.setenv("HOME", str(folder := tmp_path_factory.mktemp("user")))
    for name in (
        *("XDG_CONFIG_HOME", "XDG_RUNTIME_DIR", "DBUS_SESSION_BUS_ADDRESS"),
        *("CODEX_HOME", "CLAUDE_CONFIG_DIR", "GEMINI_CLI_HOME"),
    ):
        monkeypatch.delenv(name, raising=False)
    return folder


@pytest.fixture
async def visitor():
    async with AsyncExitStack() as stack:

        def make(home, address=ADDRESS, **options):
            made = Visitor(home, address, **options)
            stack.push_async_callback(made.aclose)
            return made

        yield make


@pytest.fixture
def stranger(home, visitor):
    return visitor(home)


@pytest.fixture
async def owner(home, visitor):
    made = visitor(home)
    await made.log_in()
    return made


@pytest.fixture
def quick_hashing(monkeypatch):
    cost = {"iterations": 1, "lanes": 1, "memory_cost": 8}
    monkeypatch.setattr("kalender.web.sessions._HASH_COST", cost)


@pytest.fixture
def oauth_client():
    return OAuthClient


@pytest.fixture
async def client(owner):
    made = OAuthClient(owner)
    await made.register()
    return made


@pytest.fixture
async def two_processes(tmp_path, database_url, visitor):
    """The owner at one host, and a stranger at another that shares its database."""
    options = {"start": MONDAY, "database_url": database_url}
    async with (
        open_home(tmp_path / "home", **options) as first,
        open_home(tmp_path / "home", **options) as second,
    ):
        owner = visitor(first)
        await owner.log_in()
        yield owner, visitor(second)


@pytest.fixture
async def calendars(home, tmp_path):
    """`me/work`, `me/family` and `me/diary`, with events in the week of the home's clock."""
    events = {
        "work": [
            ("Planning", "0304T100000", "0304T120000", "LOCATION:Room 1"),
            ("Interview", "0304T110000", "0304T113000", "DESCRIPTION:Ask about Rust"),
            ("Salary talk", "0305T090000", "0305T100000", "CLASS:PRIVATE"),
        ],
        "family": [("Swimming", "0306T170000", "0306T180000", "LOCATION:Pool")],
        "diary": [("Therapy", "0307T080000", "0307T090000", "LOCATION:Clinic")],
    }
    for name, listed in events.items():
        (folder := tmp_path / "calendars" / name).mkdir(parents=True)
        for title, start, end, line in listed:
            (folder / f"{title}.ics").write_text(
                f"BEGIN:VCALENDAR\nVERSION:2.0\nBEGIN:VEVENT\nUID:{start}\nSUMMARY:{title}\n"
                f"DTSTART;TZID=Europe/Berlin:2030{start}\nDTEND;TZID=Europe/Berlin:2030{end}\n"
                f"{line}\nEND:VEVENT\nEND:VCALENDAR\n"
            )
    added = await home.add_account("local", "me", path=tmp_path / "calendars")
    return {calendar.calendar_id: calendar for calendar in added}


@pytest.fixture
def node(monkeypatch):
    """Node.js, to be run in the folder that has the conformance suite and the TypeScript SDK."""
    monkeypatch.setenv("NODE_COMPILE_CACHE", str(CACHE / "conformance/compiled"))
    found = shutil.which("node", path=f"{CACHE / 'node/bin'}{os.pathsep}{os.environ['PATH']}")
    if not (found and (CACHE / "conformance/node_modules/.bin/conformance").exists()):
        missing("The MCP conformance suite (tests/web/install-conformance)")
    return partial(asyncio.create_subprocess_exec, found, cwd=CACHE / "conformance")


@pytest.fixture(scope="session")
async def window():
    """Opening one costs more than a test."""
    chromium = shutil.which("chromium") or missing("Chromium")
    expect.set_options(timeout=30_000)  # Other tests may have the cores.
    async with async_playwright() as playwright:
        flags = ["--disable-gpu", "--disable-quic"]
        async with await playwright.chromium.launch(executable_path=chromium, args=flags) as opened:
            yield await opened.new_page()


@pytest.fixture
async def site(home):
    async with home.served() as address:
        yield address


@pytest.fixture
async def tab(window, site):
    """A browser tab that is not logged in. No page may break the content security policy."""
    messages = []

    def note(message):
        messages.append(message.text)

    await window.context.clear_cookies()
    await window.set_viewport_size({"width": 1280, "height": 720})
    window.on("console", note)
    yield window
    window.remove_listener("console", note)
    assert not [text for text in messages if "Content Security Policy" in text]


@pytest.fixture
async def page(tab, home, site):
    """A tab that is logged in, without the cost of the login page, and shows the week."""
    root = f"/c/{secrets.token_hex(16)}"
    cookie = {"name": "kalender-session", "value": await new_session(home.gateway, root)}
    await tab.context.add_cookies([cookie | {"url": f"{site}{root}/"}])
    await tab.goto(f"{site}{root}/")
    return tab
