import asyncio
import shutil
import sqlite3
from contextlib import closing

import httpx
import pytest
from sqlalchemy import event

from kalender.store import StoreError, engine, readiness
from kalender.web.app import create_app
from support.command import Command
from support.home import open_home


@pytest.fixture
def status(monkeypatch):
    monkeypatch.setattr(readiness, "_SECONDS_AFTER_SUCCESS", 0)
    monkeypatch.setattr(readiness, "_SECONDS_AFTER_FAILURE", 0)

    async def ask(home):
        transport = httpx.ASGITransport(create_app(home.gateway, "http://localhost"))
        async with httpx.AsyncClient(transport=transport) as client:
            response = await client.get("http://localhost/healthz")
        assert response.json() == {"status": "ok" if response.is_success else "unavailable"}
        return response.status_code

    return ask


def fill_disk(monkeypatch):
    """Writes still succeed, as they do while the write-ahead log has room."""
    full = shutil.disk_usage(".")._replace(total=10**9, used=10**9, free=0)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: full)


async def test_a_healthy_check_writes_nothing(home, status):
    await status(home)
    before = (home.path / "kalender.db-wal").read_bytes()
    assert await asyncio.gather(status(home), status(home)) == [200, 200]
    assert (home.path / "kalender.db-wal").read_bytes() == before


async def test_a_full_disk_is_logged_once_and_recovered_from(home, status, monkeypatch, capsys):
    with monkeypatch.context() as patch:
        fill_disk(patch)
        assert [await status(home), await status(home)] == [503, 503]
    assert await status(home) == 200
    failed, recovered = capsys.readouterr().err.splitlines()
    assert "is full" in failed
    assert "served again" in recovered


async def test_a_quota_counts_from_the_first_call_that_meets_it(home, status):
    assistant, pages = await home.assistant(), 1

    @event.listens_for(home.gateway.store.engine, "checkout")
    def limit(connection, *_):
        connection.execute(f"PRAGMA max_page_count = {pages}")

    with pytest.raises(Exception, match="database"):
        for _ in range(100):
            await assistant.list_calendars()
    assert await status(home) == 503
    pages = 10**6
    assert await status(home) == 200


async def test_a_locked_database(home, status, monkeypatch):
    monkeypatch.setattr(engine, "_WAIT_SECONDS", 0)
    with closing(sqlite3.connect(home.path / "kalender.db")) as other:
        other.execute("BEGIN EXCLUSIVE")
        assert await status(home) == 503
    assert await status(home) == 200


async def test_a_database_file_that_is_gone(home, status):
    aside = (home.path / "kalender.db").rename(home.path / "aside")
    assert await status(home) == 503
    aside.rename(home.path / "kalender.db")
    assert await status(home) == 200


async def test_a_call_that_finds_no_database_is_logged(home, monkeypatch, capsys):
    def fail(_):
        raise StoreError("its server is down")

    transport = httpx.ASGITransport(create_app(home.gateway, "http://localhost"))
    monkeypatch.setattr(home.gateway.store, "read", fail)
    async with httpx.AsyncClient(transport=transport) as client:
        answer = await client.post("http://localhost/mcp", headers={"authorization": "Bearer any"})
    assert (answer.status_code, answer.json()["error"]) == (503, "unavailable")
    assert "its server is down" in capsys.readouterr().err


async def test_a_lost_key(home, status):
    assert await status(home) == 200
    aside = (home.path / "secret.key").rename(home.path / "aside")
    async with open_home(home.path) as restarted:
        assert await status(restarted) == 503
        aside.rename(home.path / "secret.key")
        assert await status(restarted) == 200


def test_doctor_fails_on_a_full_disk(tmp_path, monkeypatch):
    kalender = Command(tmp_path)
    assert "Everything works" in kalender("doctor")
    fill_disk(monkeypatch)
    result = kalender.invoke("doctor")
    assert (result.exit_code, "is full" in result.output) == (1, True)
