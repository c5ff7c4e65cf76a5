import json
import os
import re
import signal
import socket
import time
from datetime import date, timedelta

import httpx

from kalender.app import Gateway
from kalender.settings import load_settings
from support.command import Command
from support.home import over_http
from support.programs import wait_until

TOKEN = re.compile(r"kal_[\w-]+")
HELLO = {
    "protocolVersion": "2025-06-18",
    "capabilities": {},
    "clientInfo": {"name": "test", "version": "1"},
}


def ask(process, method, params):
    request = {"jsonrpc": "2.0", "id": method, "method": method, "params": params}
    print(json.dumps(request), file=process.stdin, flush=True)
    return json.loads(process.stdout.readline())["result"]


async def test_two_first_starts_make_one_calendar_and_log_no_secret(kalender, noon):
    with kalender.serving(wait=False) as one, kalender.serving() as other:
        wait_until(lambda: one.url or one.process.poll() is not None)
        (command,) = re.findall("`kalender (access .*)` prints one", one.output + other.output)
        token = TOKEN.search(kalender.run(*command.split()))[0]
        times = {"start": noon.isoformat(), "end": (noon + timedelta(hours=1)).isoformat()}
        await over_http(f"{one.url}/mcp", token).create_event(title="First", **times)
        found = await over_http(f"{other.url}/mcp", token).search_events(query="first")
        assert [each["calendar_id"] for each in found["events"]] == ["local/calendar"]

        one.process.send_signal(signal.SIGINT)
        assert one.process.wait(30) == 0
        assert not re.search("kal_|key=|Traceback", one.output + other.output)
        assert "`kalender console` prints" in one.output
        wait_until(lambda: load_settings(home=kalender.home).address() == other.url)


def test_links_lead_to_the_running_server_or_else_to_the_port_of_the_settings(kalender):
    kalender.home.mkdir(exist_ok=True)
    (kalender.home / "settings.toml").write_text('host = "localhost"\nport = 9100')
    with kalender.serving() as server:
        assert kalender.json("console")["url"].startswith(f"{server.url}/login")
        assert kalender.json("link", "create", "assistant")["url"].startswith(f"{server.url}/")
        server.process.kill()  # It leaves its files behind.
        server.process.wait()
    assert kalender.json("console")["url"].startswith("http://localhost:9100/login")
    assert [load_settings(home=kalender.home).running_address() for _ in range(2)] == ["", ""]


def test_a_terminal_is_asked_for_the_zone_and_shown_the_secrets(kalender, terminal):
    del kalender.variables["KALENDER_TIME_ZONE"]
    kalender.variables["TZ"] = "Nowhere/Known"
    with terminal("serve", "--port", "0") as tty:
        for typed in ("Atlantis", "america/new york"):
            tty.expect("Which time zone")
            tty.type(f"{typed}\n")
        tty.expect("works once")
        assert httpx.get(re.search(r"http\S+key=\w+", tty.shown)[0], trust_env=False).is_success
    assert TOKEN.search(tty.shown)
    assert kalender.json("agenda")["time_zone"] == "America/New_York"


async def test_the_demo_has_all_levels_and_touches_nothing_real(tmp_path):
    kalender = Command(tmp_path / "real", database_url=f"sqlite:///{tmp_path}/real.db")
    kalender.variables |= {"TMPDIR": str(tmp_path), "kalender_secret_key": "too short"}
    with kalender.serving("--demo") as server:
        assistant = over_http(f"{server.url}/mcp", TOKEN.search(server.output)[0])
        listed = await assistant.list_calendars()
        assert sorted(c["level"] for c in listed["calendars"]) == ["busy", "details", "title"]
        today = date.fromisoformat(listed["now"][:10])
        week = await assistant.get_availability(from_=str(today), to=str(today + timedelta(6)))
        assert week["complete"]
        assert len({each["calendar_id"] for each in week["events"]}) == 3
    assert server.process.returncode == 0
    assert list(tmp_path.iterdir()) == []


def test_a_port_in_use_is_named_and_spends_no_token(kalender):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        kalender.variables["KALENDER_PORT"] = str(port)
        with kalender.started("serve") as process:
            stdout, stderr = process.communicate()
    assert (process.returncode, stdout) == (1, "")
    assert stderr.startswith(f"Error: port {port} is in use")
    assert kalender.json("access", "list") == []


def test_binding_beyond_loopback_needs_a_public_address(kalender, monkeypatch):
    monkeypatch.delattr(socket, "create_server")  # Even a broken guard opens nothing.
    assert "KALENDER_PUBLIC_URL" in kalender.fails("serve", "--host", "0.0.0.0")


def test_stdio_and_its_access_go_together(kalender):
    assert "--access NAME" in kalender.fails("serve", "--stdio")
    assert "--stdio" in kalender.fails("serve", "--access", "claude")


def test_stdio_imports_nothing_needless_and_ends_with_its_input(kalender, folders, tmp_path):
    kalender("access", "create", "claude", "--share", "mine=busy")
    env = os.environ | kalender.variables | {"PYTHONVERBOSE": "1"}
    with (
        (tmp_path / "imports").open("w") as log,
        kalender.started("serve", "--stdio", "--access", "claude", env=env, stderr=log) as process,
    ):
        ask(process, "initialize", HELLO)
        assert len(ask(process, "tools/list", {})["tools"]) == 4
        assert process.communicate(timeout=30)[0] == ""
    assert process.returncode == 0
    imported = set(re.findall(r"(?m)^import '([\w.]+)'", (tmp_path / "imports").read_text()))
    assert {"sqlalchemy", "kalender.mcp.stdio"} <= imported
    needless = {"rich", "structlog", "httpx", "alembic", "jinja2", "kalender_caldav"}
    assert not imported & {*needless, "kalender.sync.run", "kalender.web"}


def test_stdio_runs_a_sync_that_is_added_later(kalender, folders):
    kalender("access", "create", "claude", "--share", "mine=busy")
    with kalender.started("serve", "--stdio", "--access", "claude") as process:
        ask(process, "initialize", HELLO)
        kalender("sync", "add", "mine/health", "mine/work")
        wait_until(lambda: len(list((folders / "work").glob("*.ics"))) == 2, 30)
        assert process.communicate(timeout=30) == ("", "")
    assert process.returncode == 0


def test_an_expired_access_is_refused_with_the_way_to_renew_it(kalender, folders, monkeypatch):
    kalender("access", "create", "old one", "--share", "mine=busy", "--expires", "1d")
    monkeypatch.setitem(Gateway.__init__.__kwdefaults__, "clock", lambda: time.time() + 90_000)
    renew = "kalender access expire 'old one' 30d"
    assert renew in kalender.fails("agenda", "--access", "old one")
    assert renew in kalender.fails("connect", "cursor", "--access", "old one")
    assert renew in kalender("doctor")
    kalender("access", "expire", "old one", "30d")
    assert kalender.json("access", "list")[0]["expired"] is False


def test_console_links_and_passwords(kalender):
    link = kalender.json("console", "--port", "9000")["url"]
    assert link.startswith("http://127.0.0.1:9000/login")
    public = {"KALENDER_PUBLIC_URL": "https://calendar.example.com/"}
    assert kalender("console", env=public).startswith("https://calendar.example.com/login")
    assert "at least" in kalender.fails("console", "--set-password", input="short\n")
    assert "no password was given" in kalender.fails("console", "--set-password", input="")
    assert "is set" in kalender("console", "--set-password", input="long enough to pass\r\n")
    assert "no password now" in kalender("console", "--remove-password")
