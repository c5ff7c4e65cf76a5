import asyncio
import json
import logging
import re
import socket
import threading

import httpx

from kalender import logs
from support.command import Command
from support.home import HOUR, over_http

MARKER = "plantedmarker"


def entries(text):
    return [json.loads(line) for line in text.splitlines()]


async def test_a_server_logs_calls_and_refusals_and_no_secret(tmp_path):
    kalender = Command(tmp_path / "home", log_level="DEBUG", log_format="json", metrics_token="t")
    with (
        (tmp_path / "log").open("w") as log,
        kalender.started("serve", "--port", "0", "--json", stderr=log) as process,
    ):
        url = json.loads(process.stdout.readline())["listening"]
        token = re.search(
            r"kal_[\w-]+", await asyncio.to_thread(kalender, "access", "rotate", "assistant")
        )[0]
        assistant = over_http(f"{url}/mcp", token)
        await assistant.create_event(title=MARKER, description=MARKER, **HOUR)
        await assistant.refusal("search_events", query=MARKER, when=MARKER)
        with httpx.Client(base_url=url, trust_env=False) as http:
            odd = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": [MARKER]}}
            http.post("/mcp", json=odd, headers={"authorization": f"Bearer {token}"})
            assert [http.post("/mcp").status_code, http.get("/metrics").status_code] == [401, 401]
            http.headers.update({"authorization": f"Bearer {MARKER}", "x-forwarded-for": "1.2.3.4"})
            http.post("/mcp/v1")
            http.get("/metrics")
            http.post("/login", data={"password": MARKER})
            http.post(f"/login?key={MARKER}")
            http.post("/token", data={"client_id": MARKER, "refresh_token": MARKER})
            http.get(f"/link/{MARKER}.ics")
        with socket.create_connection(("127.0.0.1", httpx.URL(url).port)) as raw:
            raw.sendall(f"{MARKER}\r\n\r\n".encode())
            raw.recv(100)
    text = (tmp_path / "log").read_text()
    assert MARKER not in text
    assert token not in text
    logged = entries(text)
    calls = [e for e in logged if e["event"] == "call" and e["duration_ms"] > 0]
    assert [(e["access"], e["tool"], e["outcome"]) for e in calls] == [
        ("assistant", "create_event", "ok"),
        ("assistant", "search_events", "invalid_argument"),
    ]
    refused = [(e["credential"], e["client"]) for e in logged if e["event"] == "login refused"]
    kinds = ("token", "metrics token", "console password", "console link", "oauth", "feed link")
    assert refused == [(kind, "127.0.0.1") for kind in kinds]
    assert any(e.get("logger") == "uvicorn.error" for e in logged)


def test_why_a_server_cannot_start_is_json_too(tmp_path):
    for fault in ({"port": "eighty"}, {"database_url": "mysql://"}):
        (entry,) = entries(Command(tmp_path, log_format="json", **fault).fails("serve"))
        assert next(iter(fault)).upper() in entry["reason"]


async def test_a_crash_in_the_background_is_logged_and_the_work_goes_on(home, monkeypatch, capsys):
    rounds, sleep = asyncio.Queue(), asyncio.sleep

    async def crash():
        rounds.put_nowait(None)
        raise ValueError(MARKER)

    monkeypatch.setattr(home.gateway.plans, "recover", crash)
    monkeypatch.setattr(asyncio, "sleep", lambda seconds: sleep(0.01 if seconds == 30 else seconds))
    async with asyncio.timeout(5), home.gateway.tidying():
        await rounds.get()
        await rounds.get()
    text = capsys.readouterr().err
    assert ("error='ValueError'" in text, MARKER in text) == (True, False)


def test_libraries_are_not_quoted(capsys):
    def crash():
        raise ValueError(MARKER)

    library = logging.getLogger("a.library")
    library.setLevel(logging.DEBUG)
    with logs.configured("debug", "json"):
        library.info(MARKER)
        library.warning(f"cannot parse {MARKER}")
        library.error("cannot fetch %s", MARKER, exc_info=ValueError(MARKER))
        (thread := threading.Thread(target=crash)).start()
        thread.join()
    text = capsys.readouterr().err
    assert MARKER not in text
    assert [e.get("message") for e in entries(text)] == [None, "cannot fetch %s", None]


def test_the_default_has_refusals_but_no_calls_and_text_stays_on_its_line(capsys):
    with logs.configured("warning", "text"):
        logs.call("claude", "list_calendars", "ok", 0.1)
        logs.refused("203.0.113.7", "token")
        logs.warn("failed", subject="a\nb\u2028c\x1b[0m")
    refusal, warning = capsys.readouterr().err.splitlines()
    assert refusal.endswith("event='login refused' client='203.0.113.7' credential='token'")
    assert warning.isprintable()


def test_a_flood_is_counted_and_hides_no_other_address(capsys):
    with logs.configured("warning", "json"):
        for _ in range(1000):
            logs.refused("203.0.113.7", "token")
        for number in range(1000):
            logs.refused(f"2001:db8::{number}", "token")
    logged = entries(capsys.readouterr().err)
    assert len(logged) == 100
    assert (logged[20]["client"], logged[20]["left_out"]) == ("2001:db8::0", 980)
