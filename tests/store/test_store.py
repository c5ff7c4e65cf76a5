import asyncio
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import select, text

from kalender.accounts import setup
from kalender.errors import OwnerError
from kalender.settings import Settings
from kalender.store import KeyLost, Store, StoreError, migrations
from kalender.store.lease import LeaseTaken, lease
from kalender.store.tables import metadata
from support.home import HOUR, MONDAY, open_home
from support.toy import Toy, as_listed, week


@pytest.fixture
def settings(tmp_path, database_url):
    return Settings(home=tmp_path / "home", database_url=database_url)


@pytest.fixture
def store(settings):
    with closing(Store(settings)) as store:
        yield store


@pytest.fixture
async def home(tmp_path, database_url):
    async with open_home(tmp_path / "home", start=MONDAY, database_url=database_url) as home:
        yield home


def everything_stored(store):
    rows = [row for table in metadata.sorted_tables for row in store.read(select(table))]
    return repr(rows)


def test_the_migrations_make_exactly_the_tables(store):
    with store.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []
    assert ScriptDirectory(migrations.__path__[0]).get_heads() == [migrations.HEAD]


async def test_a_database_from_a_newer_release_is_refused(store, settings):
    await store.write(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(OwnerError, match="newer kalender"):
        Store(settings)


def in_another_process(settings, code):
    url = settings.database_url and settings.database_url.get_secret_value()
    opening = (
        "from kalender.settings import Settings; from kalender.store import Store\n"
        f"store = Store(Settings(home={str(settings.home)!r}, database_url={url!r}))\n"
    )
    return subprocess.Popen([sys.executable, "-c", opening + code], stdout=subprocess.PIPE)


def test_processes_that_start_together_end_up_with_one_schema_and_one_key(settings):
    starts = [in_another_process(settings, "print(store.vault.digest('x'))") for _ in range(3)]
    digests = {process.communicate()[0] for process in starts}
    assert [process.returncode for process in starts] == [0, 0, 0]
    assert len(digests) == 1


def test_only_the_owner_can_read_the_home_and_the_key(store, settings):
    store.vault.digest("x")
    assert settings.home.stat().st_mode & 0o777 == 0o700
    assert store.key.file.stat().st_mode & 0o777 == 0o600


def test_a_lost_key_is_not_replaced_and_works_again_once_put_back(store, settings):
    sealed, key = store.vault.seal({"password": "x"}), store.key.file.read_text()
    store.key.file.unlink()
    with closing(Store(settings)) as later:
        with pytest.raises(KeyLost, match="reset-key"):
            later.vault.unseal(sealed)
        assert not store.key.file.exists()
        store.key.file.write_text("another key entirely")
        with pytest.raises(KeyLost, match="not the one"):
            later.vault.unseal(sealed)
        store.key.file.write_text(f"\ufeff{key.strip()}\r\n")
        assert later.vault.unseal(sealed) == {"password": "x"}


async def test_no_write_to_sqlite_is_overtaken(tmp_path):
    order = []
    with closing(Store(Settings(home=tmp_path))) as store:
        await asyncio.gather(*(store.transact(lambda _, n=n: order.append(n)) for n in range(500)))
    assert order == list(range(500))


async def test_writes_queued_at_a_locked_database_do_not_each_wait_anew(tmp_path, monkeypatch):
    monkeypatch.setattr("kalender.store.engine._WAIT_SECONDS", 0.5)
    with (
        closing(Store(Settings(home=tmp_path))) as store,
        closing(sqlite3.connect(tmp_path / "kalender.db", isolation_level=None)) as other,
    ):
        other.execute("BEGIN EXCLUSIVE")
        async with asyncio.timeout(30):
            writes = (store.write(text("DELETE FROM facts")) for _ in range(200))
            errors = await asyncio.gather(*writes, return_exceptions=True)
        assert {type(error) for error in errors} == {StoreError}
        assert store.read(text("PRAGMA busy_timeout")) == [(500,)]


async def test_a_lease_has_one_holder_and_is_free_after_it(store):
    async with lease(store, "a"), lease(store, "b"):
        with pytest.raises(LeaseTaken):
            async with lease(store, "a", wait=0.05):
                pass
    async with lease(store, "a"):
        pass


async def test_a_dead_holders_lease_is_taken_over(store, settings):
    holding = (
        "import asyncio; from kalender.store.lease import lease\n"
        "async def hold():\n"
        "    async with lease(store, 'a'):\n"
        "        print('held', flush=True); await asyncio.sleep(60)\n"
        "asyncio.run(hold())"
    )
    with in_another_process(settings, holding) as holder:
        try:
            assert holder.stdout.readline() == b"held\n"
            with pytest.raises(LeaseTaken):
                async with lease(store, "a"):
                    pass
        finally:
            holder.kill()
    async with lease(store, "a", wait=2):
        pass


async def test_no_secret_and_no_event_text_is_stored_in_the_clear(home):
    toy = await Toy().join(home, password="marker-password")
    toy["work"].add("old", "20300305T090000", None, "LOCATION:marker-place")
    assistant = await home.assistant("toy=details,change")
    token = await home.token(assistant)
    await assistant.create_event(title="marker-title", idempotency_key="marker-key", **HOUR)
    await assistant.delete_event(event_id=(await week(assistant))[1]["event_id"])
    await assistant.search_events(query="marker-query")
    await assistant.send_feedback(message="marker-feedback", category="bug")
    stored = everything_stored(home.gateway.store)
    assert "toy/work" in stored
    assert "marker" not in stored
    assert token not in stored


async def test_removing_an_account_removes_all_that_hangs_on_it(home):
    await Toy().join(home)
    assistant = await home.assistant("toy=details,change")
    await assistant.delete_event(
        event_id=(await assistant.create_event(title="x", **HOUR))["event_id"]
    )
    await setup.remove(home.gateway.accounts, home.gateway.accounts.directory.account("toy"))
    left = {t.name for t in metadata.sorted_tables if home.gateway.store.read(select(t))}
    assert left == {"accesses", "access_log", "call_counts", "facts"}


async def test_snapshots_go_after_30_days_and_the_log_after_90(home):
    await Toy().join(home)
    assistant = await home.assistant("toy=details,change")
    await assistant.create_event(title="x", **HOUR)

    async def rows_after(days):
        home.clock.advance(days * 86_400)
        await home.gateway.tidy()
        names = ("changes", "change_parts", "access_log")
        return [len(home.gateway.store.read(select(metadata.tables[name]))) for name in names]

    # A leap of the clock counts once it has lasted three days.
    assert [await rows_after(days) for days in (26.3, 0.9, 0.9, 0.9, 0.9)] == [[1, 1, 1]] * 5
    assert await rows_after(0.2) == [0, 0, 1]
    assert [await rows_after(days) for days in (60, 0.9, 0.9, 0.9)] == [[0, 0, 1]] * 4
    assert await rows_after(0.9) == [0, 0, 0]


async def test_two_hosts_share_ids_limits_and_writes(tmp_path, database_url):
    options = {"start": MONDAY, "database_url": database_url, "calls_per_minute": 12}
    async with (
        open_home(tmp_path / "home", **options) as one,
        open_home(tmp_path / "home", extra_plugins=one.plugins, **options) as two,
    ):
        await Toy().join(one)
        here = await one.assistant("toy=details,change")
        there = two.connected(here.name)
        assert await week(there) == []
        made = await here.create_event(title="new", **HOUR)
        assert await week(there) == [as_listed(made["event"])]
        assert await week(here) == [as_listed(made["event"])]
        await there.undo_change(change_id=made["change_id"])
        assert await week(here) == []
        calls = [assistant.result("list_calendars") for assistant in (here, there) * 5]
        assert sum(not result.is_error for result in await asyncio.gather(*calls)) == 6


async def test_a_locked_database_refuses_before_writing_and_recovers(tmp_path, monkeypatch):
    monkeypatch.setattr("kalender.store.engine._WAIT_SECONDS", 0.1)
    async with open_home(tmp_path, start=MONDAY) as home:
        toy = await Toy().join(home)
        assistant = await home.assistant("toy=details,create")
        with closing(sqlite3.connect(tmp_path / "kalender.db", isolation_level=None)) as other:
            other.execute("BEGIN EXCLUSIVE")
            refused = await assistant.refusal("create_event", title="x", **HOUR)
        assert (refused.code, toy["work"]) == ("unavailable", {})
        assert "database" in refused.message
        await assistant.create_event(title="x", **HOUR)
        assert len(toy["work"]) == 1
