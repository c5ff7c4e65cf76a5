"""Build the Claude Desktop bundle, and use it as that host and a person with no terminal would."""

import asyncio
import json
import os
import re
import runpy
import shutil
import sys
from contextlib import asynccontextmanager, nullcontext
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import pytest
from mcp import Client, StdioServerParameters, stdio_client
from packaging.version import Version
from playwright.async_api import async_playwright, expect

from kalender.cli import desktop
from kalender.errors import Refusal
from kalender.web import sessions
from kalender.web.console import browser_login
from support.dav import NOON, ics
from support.home import Assistant
from support.installing import lend_bytecode, run
from support.programs import free_port, listening, missing, wait_until

ROOT = Path(__file__).parents[2]
MCPB = ROOT / ".cache/mcpb/node_modules/@anthropic-ai/mcpb/dist"
NODE = shutil.which("node", path=f"{ROOT}/.cache/node/bin{os.pathsep}{os.environ['PATH']}")
DAY = {"from_": str(NOON.date()), "to": str(NOON.date()), "time_zone": "UTC"}
# The host's own code fills in the manifest's placeholders.
CONFIGURE = f"""
import {{ getMcpConfigForManifest }} from "{MCPB.as_uri()}/shared/config.js";
const [extensionPath, text] = process.argv.slice(1);
const given = {{ manifest: JSON.parse(text), extensionPath, userConfig: {{}}, pathSeparator: "/" }};
console.log(JSON.stringify(await getMcpConfigForManifest(given)));
"""


@pytest.fixture
def extension(tmp_path):
    if not (NODE and MCPB.exists()):
        missing("mcpb (tests/project/install-mcpb)")
    file, folder = tmp_path / "kalender.mcpb", tmp_path / "Claude Extensions"
    run(sys.executable, ROOT / "bundle/build.py", file)
    run(NODE, MCPB / "cli/cli.js", "unpack", file, folder)
    run(NODE, MCPB / "cli/cli.js", "validate", folder / "manifest.json")
    assert "://" not in (folder / "pyproject.toml").read_text()
    # A build of Claude Desktop is reported to fail silently on larger files.
    assert max(file.stat().st_size for file in folder.rglob("*")) < 100_000
    assert not list(folder.glob("server/*-*.dist-info"))  # An older bundle's would stay.
    return folder


@pytest.fixture
def server(extension, tmp_path):
    """How the host starts it, with a browser that notes each address and also prints it."""
    manifest = (extension / "manifest.json").read_text()
    config = json.loads(run(NODE, "--input-type=module", "-e", CONFIGURE, extension, manifest))
    programs = tmp_path / "bin"
    programs.mkdir()
    (programs / "uv").symlink_to(Path(sys.executable).with_name("uv"))
    (programs / "browser").write_text(
        f'#!/bin/sh\necho "$1"; echo "$1" >&2; echo "$1" >> "{tmp_path}/opened"\n'
    )
    (programs / "browser").chmod(0o700)
    for_downloads = ("UV_", "SSL_", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY")
    variables = {k: v for k, v in os.environ.items() if k.upper().startswith(for_downloads)} | {
        "HOME": str(tmp_path / "person"),
        "PATH": f"{programs}:/usr/bin:/bin",
        "BROWSER": str(programs / "browser"),
        "TZ": "none",
        "UV_PYTHON": os.path.realpath(sys.executable),
        "UV_CACHE_DIR": run(programs / "uv", "cache", "dir").strip(),
    }
    run(programs / "uv", "sync", "--directory", extension, env=variables)  # As when it installs.
    lend_bytecode(extension / ".venv")
    return StdioServerParameters(**config | {"env": variables | config["env"], "cwd": "/"})


@pytest.fixture
async def page():
    chromium = shutil.which("chromium") or missing("chromium")
    expect.set_options(timeout=30_000)
    async with async_playwright() as playwright:
        flags = ["--disable-gpu", "--disable-quic"]
        async with await playwright.chromium.launch(executable_path=chromium, args=flags) as opened:
            yield await opened.new_page()


class Copy(Assistant):
    """One of the processes that the host starts, with its client."""

    def __init__(self, server, log, mode):
        super().__init__("claude-desktop", lambda: nullcontext(self.client))
        self.ready, self.tools_changed, self.quit = (asyncio.Event() for _ in range(3))
        self.task = asyncio.create_task(self.serve(server, log, mode))

    async def serve(self, server, log, mode):
        async def note(message):
            if message.method == "notifications/tools/list_changed":
                self.tools_changed.set()

        async with Client(
            stdio_client(server, log), mode=mode, message_handler=note
        ) as self.client:
            listens = mode != "legacy"
            async with self.client.listen(tools_list_changed=True) if listens else nullcontext():
                self.ready.set()
                await self.quit.wait()

    async def stop(self):
        self.quit.set()
        await self.task


@asynccontextmanager
async def started(server, log, *modes):
    with log.open("a") as errors:
        copies = [Copy(server, errors, mode) for mode in modes]
        try:
            async with asyncio.timeout(180):
                for copy in copies:
                    await copy.ready.wait()
                yield copies
        finally:
            await asyncio.gather(*(copy.stop() for copy in copies))


async def test_from_first_use_to_a_first_agenda(extension, server, page, tmp_path, radicale):
    alice = radicale.user()
    alice.calendar().put("a.ics", ics("Dentist"))
    opened, log = tmp_path / "opened", tmp_path / "log"
    opened.touch()

    async def link(number):
        await asyncio.to_thread(wait_until, lambda: opened.read_text().count("\n") == number)
        return opened.read_text().split()[-1]

    async def press(name):
        await page.get_by_role("button", name=name, exact=True).click()

    async with started(server, log, "legacy", "2026-07-28") as copies:
        await page.goto(await link(1))
        await press("Open the console")
        await expect(page.locator("[name=time_zone]")).to_be_visible()
        for copy in copies:
            assert len(await copy.tools()) == 4
            said = (await copy.refusal("get_availability", free={"minutes": 30}, **DAY)).message
            assert "do not take it to be free" in said
            (where,) = re.findall(r"http\S+", said)
            assert where == re.sub("/c/[0-9a-f]+", "", page.url)

        await page.fill("[name=time_zone]", "berlin")
        await press("caldav")
        for key, value in alice.settings.items():
            await page.fill(f"[name='setting:{key}']", value)
        await press("Log in")
        await page.check("[name=choice][value=create]")
        await press("Finish")
        await expect(page).to_have_url(re.compile("/done$"))
        for copy in copies:
            await copy.tools_changed.wait()
            assert "create_event" in await copy.tools()
            assert (await copy.list_calendars())["time_zone"] == "Europe/Berlin"
            assert [e["title"] for e in (await copy.get_availability(**DAY))["events"]] == [
                "Dentist"
            ]

        # The console outlives the copy that served it. Which one that was is not known.
        async with started(server, log, "legacy"):
            for copy in copies:
                await copy.stop()
            await asyncio.to_thread(wait_until, lambda: listening(urlsplit(where).port))
            await page.context.clear_cookies()
            await page.goto(where.partition("/setup")[0] + "/accesses")
            await press("Log in on this computer")
            # Its script leads on to this, which would overtake a link opened in the same tab.
            await page.wait_for_url("**/c/*/login?*opened=yes")
            await page.goto(await link(2))
            await press("Open the console")
            await expect(page).to_have_url(re.compile("/accesses$"))
            await expect(page.locator("main")).to_contain_text("claude-desktop")
    assert not re.search("key=|ticket=", log.read_text())
    assert "Traceback" not in log.read_text()
    assert "0." in run(extension / ".venv/bin/python", "-I", "-m", "kalender", "--version")


async def test_nothing_is_answered_in_a_zone_that_the_owner_did_not_mean(home, monkeypatch):
    await home.add_account("local", "life")
    access = home.gateway.accesses.named((await home.assistant("life=busy")).name)
    monkeypatch.setenv("KALENDER_HOME", str(home.path))
    monkeypatch.setenv("KALENDER_BUNDLE_TIME_ZONE", " new york ")
    assert desktop._settings().time_zone.key == "America/New_York"
    desktop._require_set_up(home.gateway, access)
    monkeypatch.setenv("KALENDER_BUNDLE_TIME_ZONE", "Nowhere")
    desktop._settings()
    with pytest.raises(Refusal, match="correct it in Claude Desktop's Settings"):
        desktop._require_set_up(home.gateway, access)


def test_a_taken_port_gives_way_to_the_next_only_while_it_is_taken(monkeypatch):
    first, second = free_port(), free_port()
    monkeypatch.setattr(desktop, "_PORTS", [first, second])
    with desktop._listen() as one, desktop._listen() as two, desktop._listen() as three:
        assert [one.getsockname()[1], two.getsockname()[1]] == [first, second]
        assert three.getsockname()[1] not in (first, second)
    with desktop._listen() as again:
        assert again.getsockname()[1] == first


@pytest.fixture
async def console(home, monkeypatch):
    """A client of the bundle's console. Its `opened` has what a browser was started with."""
    opened, port = [], free_port()
    monkeypatch.setattr(browser_login, "_open", opened.append)
    monkeypatch.setattr(desktop, "_PORTS", [port])
    access = await desktop._own_access(home.gateway)
    serving = asyncio.create_task(desktop._serve_console(home.gateway, access))
    await asyncio.to_thread(wait_until, lambda: opened)
    async with httpx.AsyncClient(base_url=f"http://127.0.0.1:{port}", trust_env=False) as client:
        client.opened = opened
        yield client
    serving.cancel()
    await asyncio.wait([serving])


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells whose a connection is")
async def test_another_user_gains_nothing_from_the_browsers_command_line(console, monkeypatch):
    (address,) = console.opened
    ticket = address.partition("ticket=")[2]
    assert (await console.post("/login", data={"key": ticket})).status_code == 403
    with monkeypatch.context() as other:
        other.setattr(os, "geteuid", lambda: os.getuid() + 1)
        assert (await console.get(address)).status_code == 403
        assert (await console.post("/login/browser")).status_code == 403
    assert console.opened == [address]
    forwarded = {"X-Forwarded-For": "192.0.2.1:1"}  # Not believed.
    assert "key=" in (await console.get(address, headers=forwarded)).headers["location"]
    assert (await console.get(address)).headers["location"] == "/login"


async def test_the_button_is_not_for_other_pages_nor_a_way_around_a_password(console, home):
    for origin in ("https://example.test", "http://127.0.0.1:1", "null"):
        assert (await console.post("/login/browser", headers={"Origin": origin})).status_code == 403
    assert len(console.opened) == 1
    answer = await console.post("/login/browser", follow_redirects=True)
    assert "No browser opened" in answer.text
    assert not re.search("key=|ticket=", answer.text + str(answer.url))
    await sessions.set_password(home.gateway, "a long enough password")
    assert "/login/browser" not in (await console.get("/login")).text
    assert (await console.post("/login/browser")).status_code == 403


def test_the_manifests_version_is_semantic():
    semantic = runpy.run_path(str(ROOT / "bundle/build.py"))["semantic"]
    versions = ["0.1.0.post2030+1.gabc", "0.2.0rc1", "0.2.0rc1.post2031", "0.2.0"]
    expected = ["0.1.1-dev.2030", "0.2.0-rc.1", "0.2.0-rc.1.dev.2031", "0.2.0"]
    assert [semantic(Version(each)) for each in versions] == expected
