"""`rotate-key`: whole or not at all, beside running processes, and with nothing left behind."""

import asyncio
import errno
import io
import os
import subprocess
import sys
import threading
from contextlib import closing
from pathlib import Path
from zipfile import ZipFile

import pytest
from sqlalchemy import LargeBinary, insert, select, update

from kalender.errors import OwnerError
from kalender.settings import Settings
from kalender.store import KeyLost, Store, Vault, rekey
from kalender.store.backup import make_backup
from kalender.store.tables import metadata
from kalender.store.tables.columns import Sealed
from kalender.store.tables.core import feedback
from kalender.sync import manage
from support.command import Command
from support.home import HOUR, MONDAY, open_home
from support.toy import Toy, month

OLD, NEW = "the old key, long enough", "the new key, also long enough"


def sealed_values(store):
    columns = [c for t in metadata.sorted_tables for c in t.c if isinstance(c.type, Sealed)]
    return [(str(c), row[0]) for c in columns for row in store.read(select(c)) if row[0]]


def contents(store, secret):
    return sorted((name, repr(Vault(secret).unseal(v))) for name, v in sealed_values(store))


def note(store, name):
    fields = {"time": 0, "access_name": "", "category": "", "contact_ok": False}
    return insert(feedback).values(id=name, message=store.vault.seal(name), **fields)


@pytest.fixture
def settings(tmp_path, database_url):
    return Settings(home=tmp_path / "home", database_url=database_url)


def test_every_binary_column_is_resealed_or_known_not_to_need_it():
    binary = [c for t in metadata.sorted_tables for c in t.c if isinstance(c.type, LargeBinary)]
    assert list(map(str, binary)) == ["form_results.response"]


async def test_everything_keeps_working_in_a_running_server_and_a_new_one(tmp_path, database_url):
    database, toy = {"database_url": database_url} if database_url else {}, Toy()
    kalender, key_file = Command(tmp_path, **database), tmp_path / "secret.key"
    async with open_home(tmp_path, start=MONDAY, **database) as home:
        accounts, store = home.gateway.accounts, home.gateway.store
        (life,), (work,) = [await home.add_account("local", name) for name in ("life", "work")]
        await toy.join(home, password="secret", credentials={"token": "stored"})
        await home.gateway.notices.add("json://127.0.0.1:9", ["pending"], content=False)
        assistant = await home.assistant("life=details,change", "work=details", name="claude")
        token = await home.token(assistant)
        (sync,) = await manage.add(accounts, life, work, manage.Rules())
        booking = {"title": "Choir", "idempotency_key": "k"} | HOUR
        made = await assistant.create_event(**booking)
        await manage.run(accounts, sync)
        before, event = await month(assistant), made["event"]["event_id"]
        renamed = await assistant.update_event(event_id=event, title="Band")
        await assistant.send_feedback(message="All is well here", category="other")
        old_key, held = key_file.read_text().strip(), sealed_values(store)
        stored = contents(store, old_key)

        assert "--yes" in await asyncio.to_thread(kalender.fails, "rotate-key")
        assert sealed_values(store) == held
        await asyncio.to_thread(kalender, "rotate-key", "--yes")
        new_key = key_file.read_text().strip()
        assert new_key != old_key and key_file.stat().st_mode & 0o777 == 0o600
        assert list(tmp_path.glob("secret.key*")) == [key_file]
        assert contents(store, new_key) == stored
        on_disk = b"".join(
            file.read_bytes() for file in tmp_path.glob("kalender.db*") if file.is_file()
        )
        assert [name for name, value in held if value[:28] in on_disk] == []

        await assistant.undo_change(change_id=renamed["change_id"])
        await assistant.send_feedback(message="And is so still", category="other")
        assert ("feedback.message", "'And is so still'") in contents(store, new_key)

    await asyncio.to_thread(kalender, "rotate-key", "--yes")
    async with open_home(tmp_path, start=MONDAY, extra_plugins={"toy": toy}, **database) as home:
        accounts = home.gateway.accounts
        assistant = home.connected(home.gateway.accesses.authenticate(token).name)
        await assistant.create_event(**booking)
        await manage.run(accounts, *manage.find(accounts))
        assert await month(assistant) == before
        assert [bool(entry.get("synced_copy")) for entry in before] == [False, True]
        await accounts.refresh(accounts.directory.account("toy"))
        assert toy.context.credentials == {"token": "stored"}

    key_file.write_text(old_key)
    assert "not the one" in await asyncio.to_thread(kalender.fails, "rotate-key", "--yes")


async def test_what_another_process_seals_meanwhile_is_under_the_new_key(settings):
    with closing(Store(settings)) as store, closing(Store(settings)) as other:
        sealed_early = note(other, "early")

        async def keep_writing(name):
            for number in range(30):
                await other.write(note(other, f"{name}{number}"))

        async def rotate():
            for _ in range(3):
                await rekey.rotate_key(store)

        await asyncio.gather(keep_writing("a"), keep_writing("b"), rotate())
        await other.write(sealed_early)
        assert len(contents(store, store.key.read())) == 61


async def test_rotations_and_backups_take_turns(settings):
    with closing(Store(settings)) as store, closing(Store(settings)) as other:
        await store.write(note(store, "kept"))
        keys = {store.secret()}

        async def rotate(own):
            for _ in range(3):
                await rekey.rotate_key(own)
                keys.add(own.secret())

        backup, *_ = await asyncio.gather(
            make_backup(settings, other, None), rotate(store), rotate(other)
        )
        assert len(keys) == 7
        assert contents(store, store.key.read()) == [("feedback.message", "'kept'")]
        assert ZipFile(io.BytesIO(backup)).read("secret.key").decode().strip() in keys


async def test_an_interrupted_rotation_does_not_go_on(settings, monkeypatch):
    began, interrupted, reseal = threading.Event(), threading.Event(), Vault.reseal

    def slowly(vault, sealed):
        began.set()
        interrupted.wait(30)
        return reseal(vault, sealed)

    with closing(Store(settings)) as store:
        await store.write(note(store, "kept"))
        old = store.secret()
        monkeypatch.setattr(Vault, "reseal", slowly)
        rotation = asyncio.create_task(rekey.rotate_key(store))
        await asyncio.to_thread(began.wait, 30)
        rotation.cancel()
        await asyncio.wait([rotation])
        interrupted.set()
    with closing(Store(settings)) as store:
        assert store.secret() == old


async def test_a_rotation_between_two_reads_is_no_lost_key(tmp_path, monkeypatch):
    with closing(Store(Settings(home=tmp_path))) as store:
        stale = [store.vault.key_record]
        await rekey.rotate_key(store, NEW)
        read = store._key_record
        monkeypatch.setattr(store, "_key_record", lambda: stale.pop() if stale else read())
        assert store.secret() == NEW


async def test_a_mounted_key_is_neither_rotated_nor_an_unreadable_one_reset(tmp_path, monkeypatch):
    def refuse(*_):
        raise OSError(errno.EBUSY, "Device or resource busy")

    with closing(Store(Settings(home=tmp_path))) as store:
        old = store.secret()
        monkeypatch.setattr(Path, "replace", refuse)
        with pytest.raises(OwnerError, match="cannot be replaced"):
            await rekey.rotate_key(store)
        assert store.secret() == old and len(list(tmp_path.glob("secret.key*"))) == 1
    monkeypatch.setattr("kalender.store.key._read", refuse)
    unreadable = pytest.raises(OwnerError, match="may be the right key")
    with closing(Store(Settings(home=tmp_path))) as store, unreadable:
        await rekey.reset_key(store)


async def test_a_linked_key_is_changed_where_it_is_and_stays_its_users(tmp_path):
    settings, kept = Settings(home=tmp_path / "home"), tmp_path / "kept"
    kept.write_text(OLD)
    user = os.geteuid() or 12345  # As root, like `sudo kalender rotate-key`.
    with closing(Store(settings)) as store:
        store.key.file.symlink_to(kept)
        for file in (kept, settings.home / "kalender.db"):
            os.chown(file, user, -1)
        await rekey.rotate_key(store, NEW)
        assert store.key.file.is_symlink() and kept.read_text().strip() == NEW
        made = kept, *settings.home.glob("*-leases"), *settings.home.glob("*-leases/*")
        assert [file.stat().st_uid for file in made] == [user] * 3
    kept.unlink()
    with closing(Store(settings)) as store:
        await rekey.reset_key(store)
        assert store.secret() not in (OLD, NEW)


async def test_a_damaged_value_does_not_stop_it(settings):
    with closing(Store(settings)) as store:
        damage = update(feedback).where(feedback.c.id == "bad").values(message=b"x")
        await store.write(note(store, "good"), note(store, "bad"), damage)
        await rekey.rotate_key(store, NEW)
        messages = dict(store.read(select(feedback.c.id, feedback.c.message)))
        assert (messages["bad"], Vault(NEW).unseal(messages["good"])) == (b"x", "good")


@pytest.mark.parametrize(
    ("dies_in", "rotated"),
    [("os.fsync", False), ("rekey._reseal", False), ("rekey.Store.check_key", True)],
)
async def test_a_kill_leaves_the_old_key_or_the_new(tmp_path, dies_in, rotated):
    settings = Settings(home=tmp_path)
    with closing(Store(settings)) as store:
        await store.write(note(store, "kept"))
        old, digest = store.key.read(), store.vault.digest("event", "1")
    script = (
        "import os; from kalender.store import rekey;"
        f"rekey.check_rotation = lambda *_: None; {dies_in} = lambda *_: os._exit(9);"
        "import kalender.__main__"
    )
    command = [sys.executable, "-c", script, "rotate-key", "--yes"]
    assert subprocess.run(command, env=os.environ | Command(tmp_path).variables).returncode == 9
    assert len(list(tmp_path.glob("secret.key*"))) == 2
    with closing(Store(settings)) as store:
        assert store.vault.digest("event", "1") == digest
        assert (store.key.read() != old) == rotated
        assert contents(store, store.key.read()) == [("feedback.message", "'kept'")]
        await rekey.rotate_key(store)
    assert len(list(tmp_path.glob("secret.key*"))) == 1


async def test_a_key_from_the_settings_is_replaced_by_its_owner(tmp_path):
    given, new = tmp_path / "given", tmp_path / "new"
    given.write_text(OLD)
    kalender = Command(tmp_path / "home", secret_key_file=given)
    with closing(Store(Settings(home=kalender.home, secret_key_file=given))) as running:
        await running.write(note(running, "before"))
        rotate = "rotate-key", "--yes", "--new-key-file", new
        assert "--new-key-file" in await asyncio.to_thread(kalender.fails, *rotate[:2])
        for text, cause in (("short", "16 characters"), (f"{OLD}\n", "present one")):
            new.write_text(text)
            assert cause in await asyncio.to_thread(kalender.fails, *rotate)
        new.write_bytes(bytes(range(200, 232)))  # KALENDER_SECRET_KEY_FILE would refuse it.
        assert "not text" in await asyncio.to_thread(kalender.fails, *rotate)
        assert "would be gone" in await asyncio.to_thread(kalender.fails, *rotate[:3], os.devnull)
        new.write_text(f"\ufeff{NEW}\r\n")
        assert await asyncio.to_thread(kalender.json, *rotate) == {"key_file": str(new)}
        assert given.read_text() == OLD and not list(kalender.home.glob("secret.key*"))

        with pytest.raises(KeyLost, match="rotate-key"):
            await running.write(note(running, "refused"))
        new.replace(given)
        await running.write(note(running, "after"))
        assert [text for _, text in contents(running, NEW)] == ["'after'", "'before'"]


async def test_the_old_key_cannot_give_an_oauth_grant_its_next_tokens(settings):
    with closing(Store(settings)) as store:
        before = store.vault.secret_digest("next token", "used")
        await rekey.rotate_key(store)
        assert store.vault.secret_digest("next token", "used") != before
