import asyncio
import io
import json
import os
import shutil
from datetime import timedelta
from pathlib import Path
from zipfile import ZipFile, is_zipfile

import pytest
from sqlalchemy import select, text

from kalender.store import migrations
from kalender.store.backup import restoring
from kalender.store.tables import metadata
from support.command import Command
from support.dav import ics
from support.home import open_home


def inside(kalender, work):
    async def run():
        url = kalender.variables.get("KALENDER_DATABASE_URL")
        async with open_home(kalender.home, database_url=url) as home:
            result = work(home)
            return await result if asyncio.iscoroutine(result) else result

    return asyncio.run(run())


def rows(kalender):
    def read(home):
        tables = metadata.sorted_tables
        return {t.name: set(map(tuple, home.gateway.store.read(select(t)))) for t in tables}

    return inside(kalender, read)


def files(kalender):
    found = (path for path in kalender.home.rglob("*") if "kalender.db" not in str(path))
    return {p.relative_to(kalender.home): p.is_file() and p.read_bytes() for p in found}


@pytest.fixture
def change_id(kalender, folders, noon):
    """Fills the home: local calendars in it and outside, an access, a sync and a change."""
    kalender("account", "add", "local", "own")
    kalender("account", "add", "local", "empty")
    kalender("access", "create", "claude", "--share", "own=details,change", "--share", "mine=title")
    kalender("sync", "add", "mine/health", "mine/work")
    kalender("sync", "run")
    (kalender.home / "settings.toml").write_text("# mine\nread_deadline = 20\n")
    times = {"start": noon.isoformat(), "end": (noon + timedelta(hours=1)).isoformat()}
    made = inside(
        kalender, lambda home: home.connected("claude").create_event(title="Tea", **times)
    )
    return made["change_id"]


@pytest.fixture
def backup(kalender, change_id, tmp_path):
    assert "holds the key" in kalender("backup", tmp_path / "backup.zip")
    return tmp_path / "backup.zip"


@pytest.fixture
def fresh(tmp_path):
    return Command(tmp_path / "fresh")


def taken_old_key(kalender):
    (file,) = kalender.home.glob("secret.key.*.old")
    key = file.read_text()
    file.unlink()
    return key


def altered(backup, entries):
    with ZipFile(backup) as archive:
        entries = {name: archive.read(name) for name in archive.namelist()} | entries
    with ZipFile(backup, "w") as archive:
        for name, data in entries.items():
            archive.writestr(name, data)


def test_to_postgresql_and_back(kalender, backup, change_id, fresh, postgres_url, tmp_path):
    assert backup.stat().st_mode & 0o777 == 0o600
    server = Command(tmp_path / "server", database_url=postgres_url)
    server("restore", backup)
    assert rows(server) == rows(kalender)
    assert not (server.home / "kalender.db").exists()
    server("backup", tmp_path / "second.zip")
    fresh("doctor")  # That makes a database and a key of its own.
    its_key = (fresh.home / "secret.key").read_text()
    said = fresh("restore", tmp_path / "second.zip")
    assert taken_old_key(fresh) == its_key and "is kept as secret.key." in said
    assert rows(fresh) == rows(kalender)
    assert files(fresh) == files(kalender)
    assert (fresh.home / "secret.key").stat().st_mode & 0o777 == 0o600
    assert "Everything works" in server("doctor")
    assert "Undone: create Tea" in server("undo", change_id)


def test_a_passphrase_encrypts_it_and_a_pipe_carries_it(kalender, change_id, fresh, tmp_path):
    kalender("rotate-key", "--yes")
    written = kalender.invoke("backup", "-", env={"KALENDER_BACKUP_PASSPHRASE": "caf\u00e9 noir"})
    data = written.stdout_bytes
    assert "It is encrypted" in written.stderr
    assert b"secret.key" not in data and not is_zipfile(io.BytesIO(data))

    fresh("doctor")
    before = rows(fresh), files(fresh)
    (tmp_path / "phrase").write_text("cafe\u0301 noir\r\n")
    right = {"KALENDER_BACKUP_PASSPHRASE_FILE": str(tmp_path / "phrase")}
    for given, variables, cause in (
        (data, {}, "KALENDER_BACKUP_PASSPHRASE"),
        (data, {"KALENDER_BACKUP_PASSPHRASE": "cafe noir"}, "not the backup's passphrase"),
        (data[:-1], right, "damaged"),
        (data[:40], right, "damaged"),
        (b"", right, "damaged"),
    ):
        assert cause in fresh.fails("restore", "-", input=given, env=variables)
    assert (rows(fresh), files(fresh)) == before
    assert fresh.json("restore", "-", input=data, env=right)["home"] == str(fresh.home)
    taken_old_key(fresh)
    assert (rows(fresh), files(fresh)) == (rows(kalender), files(kalender))
    assert "Undone: create Tea" in fresh("undo", change_id)


def test_a_terminal_is_asked_for_the_passphrase(kalender, folders, terminal, fresh, tmp_path):
    with terminal("backup", tmp_path / "b") as typing:
        for question in ("passphrase for the backup", "Repeat"):
            typing.expect(question)
            typing.type("open sesame\n")
        typing.expect("It is encrypted")
        assert "sesame" not in typing.shown
    kalender.variables = fresh.variables
    with terminal("restore", tmp_path / "b") as typing:
        typing.expect("backup's passphrase")
        typing.type("open sesame\n")
        typing.expect("Restored")
    assert "mine/health" in fresh("calendars")


def put_events(folder, start, *files):
    for file in files:
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        (folder / file).write_text(ics(file, start=start))


def test_files_in_the_home_follow_their_accounts(kalender, noon, tmp_path):
    home, alias = kalender.home, tmp_path / "alias"
    put_events(home, noon, "family.ics", "more/club/a.ics", "calendars/choir/a.ics", "more/not.ics")
    (home / "more/club/.up").symlink_to("..")
    alias.symlink_to(home)
    places = {"file": alias / "family.ics", "vdir": "more/club", "inner": "more/club/a.ics"}
    for name, place in (places | {"beside": "calendars/choir"}).items():
        kalender("account", "add", "local", name, f"path={home / place}")
    (home / "token").write_text("a long random text")
    (home / "settings.toml").write_text(f"metrics_token_file = '{home / 'token'}'")
    before = kalender("agenda")
    assert before.count(".ics") == 4
    kalender("backup", tmp_path / "b")
    shutil.rmtree(home)

    new = Command(tmp_path / "new")
    (new.home / "more/club").mkdir(parents=True)
    (tmp_path / "disk").mkdir()
    (new.home / "calendars").symlink_to(tmp_path / "disk")
    (new.home / "token").write_text("its own")
    assert "nothing was restored" in new.fails("restore", tmp_path / "b")
    assert list(new.home.rglob("*.ics")) == list((tmp_path / "disk").iterdir()) == []
    (new.home / "token").write_text("a long random text")
    new("restore", tmp_path / "b")
    assert new("agenda") == before
    assert (tmp_path / "disk/choir/a.ics").exists()
    assert not (new.home / "more/not.ics").exists()


def test_the_home_as_a_path_is_backed_up_and_a_link_out_of_it_is_not(kalender, noon, tmp_path):
    put_events(tmp_path, noon, "home/work/a.ics", "outside/a.ics")
    (kalender.home / ".khal").symlink_to(tmp_path / "outside")
    kalender("account", "add", "local", "all", f"path={kalender.home}")
    kalender("account", "add", "local", "khal", f"path={kalender.home / '.khal'}")
    kalender("backup", tmp_path / "b")
    shutil.rmtree(kalender.home / "work")
    put_events(tmp_path, noon, "outside/later.ics")
    (new := Command(tmp_path / "new"))("restore", tmp_path / "b")
    assert new("agenda").count(".ics") == 3


def test_no_backup_holds_the_passphrase(kalender, tmp_path):
    kalender("account", "add", "local", "own")
    (kalender.home / "calendars/pass").write_text("open sesame")
    (kalender.home / "settings.toml").write_text('backup_passphrase_file = "calendars/pass"')
    kalender("backup", tmp_path / "b", "--no-passphrase")
    with ZipFile(tmp_path / "b") as archive:
        assert not any(b"sesame" in archive.read(name) for name in archive.namelist())
    new = Command(tmp_path / "new", backup_passphrase="open sesame")
    assert "pass cannot be read" in new("restore", tmp_path / "b")


def test_an_answer_in_another_encoding_is_refused(kalender, terminal, tmp_path):
    kalender("account", "add", "local", "own")
    with terminal("backup", tmp_path / "b") as typing:
        typing.expect("passphrase for the backup")
        os.write(typing.side, "öffne dich\n".encode("latin-1") * 2)
        typing.expect("not text")
    assert not (tmp_path / "b").exists()


def test_a_backup_that_arrives_in_part_is_a_failure(kalender):
    kalender("account", "add", "local", "own")
    (kalender.home / "calendars/own/large").write_bytes(os.urandom(500_000))
    unbuffered = os.environ | kalender.variables | {"PYTHONUNBUFFERED": "1"}
    with kalender.started("backup", "-", env=unbuffered, text=False) as process:
        process.stdout.read(1)
        process.stdout.close()
        assert process.wait() == 1 and b"not written whole" in process.stderr.read()


def test_an_older_backup_is_migrated(backup, tmp_path, database_url, monkeypatch):
    folder = shutil.copytree(Path(migrations.__file__).parent, tmp_path / "migrations")
    (folder / "versions/9999_later.py").write_text(
        f"from alembic import op\nrevision, down_revision = '9999', '{migrations.HEAD}'\n"
        "def upgrade():\n"
        "    op.execute('ALTER TABLE accesses RENAME COLUMN name TO label')\n"
        "    op.execute('UPDATE accesses SET label = upper(label)')\n"
    )
    monkeypatch.setattr(migrations, "__file__", str(folder / "__init__.py"))
    monkeypatch.setattr(migrations, "HEAD", "9999")
    later = Command(tmp_path / "later", **({"database_url": database_url} if database_url else {}))
    later("restore", backup)
    query = text("SELECT label FROM accesses")
    assert inside(later, lambda home: home.gateway.store.read(query)) == [("CLAUDE",)]


def test_nothing_is_overwritten(kalender, backup):
    before = rows(kalender), files(kalender), backup.read_bytes()
    assert "not empty" in kalender.fails("restore", backup)
    assert "--force" in kalender.fails("backup", backup)
    assert "outside" in kalender.fails("backup", kalender.home / "secret.key", "--force")
    assert "no regular file" in kalender.fails("backup", os.devnull, "--force")
    assert "was not written" in kalender.fails("backup", backup.parent / "missing/backup.zip")
    blank = {"KALENDER_BACKUP_PASSPHRASE": " "}
    assert "is blank" in kalender.fails("backup", backup, "--force", env=blank)
    assert (rows(kalender), files(kalender), backup.read_bytes()) == before
    (kalender.home / "calendars/own" / os.fsdecode(b"caf\xe9.ics")).touch()
    assert "not in UTF-8" in kalender.fails("backup", backup, "--force")


def test_a_bad_backup_leaves_the_home_empty(backup, fresh, tmp_path):
    good = backup.read_bytes()
    fresh("doctor")
    before = rows(fresh), files(fresh)
    for entries, named in (
        ({"calendars/../../escaped": "x"}, "damaged"),
        ({f"{tmp_path}/escaped": "x"}, "damaged"),
        ({"tables/shares.jsonl": "{broken"}, "damaged"),
        ({"tables/accesses.jsonl": ""}, "damaged"),
        ({"tables/unheard_of.jsonl": ""}, "damaged"),
        ({"manifest.json": "[]"}, "damaged"),
        ({"manifest.json": '{"format": 1, "revision": "0002", "named": {"a": "../b"}}'}, "damaged"),
        ({"manifest.json": json.dumps({"format": 1, "revision": "9999"})}, "newer kalender"),
    ):
        backup.write_bytes(good)
        altered(backup, entries)
        assert named in fresh.fails("restore", backup)
        assert (rows(fresh), files(fresh)) == before
    assert not (tmp_path / "escaped").exists()
    backup.write_bytes(good[: len(good) // 2])
    assert "damaged" in fresh.fails("restore", backup)


def test_a_failure_at_the_last_step_takes_the_files_back(backup, fresh, monkeypatch):
    fresh("doctor")
    before, move_in = (rows(fresh), files(fresh)), restoring._move_in

    def run_out_of_room(*arguments):
        move_in(*arguments)
        raise OSError("No space left on device")

    monkeypatch.setattr(restoring, "_move_in", run_out_of_room)
    assert "No space left" in fresh.fails("restore", backup)
    assert (rows(fresh), files(fresh)) == before


def test_a_restore_that_was_killed_after_its_files_can_be_repeated(backup, fresh, kalender):
    shutil.copytree(kalender.home / "calendars", fresh.home / "calendars")
    assert "not empty" in fresh.fails("restore", backup)
    (fresh.home / ".restore-killed").mkdir()
    fresh("restore", backup)
    assert fresh("agenda").count("Tea") == 1


def test_restored_settings_never_lead_to_the_old_database(backup, fresh, tmp_path):
    old = f'DATABASE_URL = "sqlite:///{tmp_path}/old.db"\r\nsecret_key_file = "{tmp_path}/gone"'
    altered(backup, {"settings.toml": f'\ufeff{old}\nsecret_key = "one that a variable overrode"'})
    (left := fresh.home / ".restore-killed/new").mkdir(parents=True)
    assert "commented out" in fresh("restore", backup)
    assert "Tea" in fresh("changes") and not left.parent.exists()
    assert [access["name"] for access in fresh.json("access", "list")] == ["claude"]

    other = Command(tmp_path / "other")
    other.home.mkdir()
    (other.home / "settings.toml").write_text("read_deadline = 5\n")
    assert "settings.restored.toml" in other("restore", backup)
    assert (other.home / "settings.toml").read_text() == "read_deadline = 5\n"


def test_a_key_from_the_environment_travels_too(fresh, tmp_path):
    old = Command(tmp_path / "old", secret_key="sixteen characters or more")
    assert "holds nothing" in old.fails("backup", tmp_path / "b.zip")
    old("account", "add", "local", "own")
    old("backup", tmp_path / "b.zip")
    wrong = {"KALENDER_SECRET_KEY": "another key of some length"}
    assert "unset it" in fresh.fails("restore", tmp_path / "b.zip", env=wrong)
    fresh("restore", tmp_path / "b.zip")
    assert "own/calendar" in fresh("doctor")


@pytest.mark.parametrize("lose", [Path.unlink, lambda file: file.write_text("")])
def test_after_a_lost_key_logins_mend_the_home(kalender, change_id, folders, tmp_path, lose):
    assert "the key works" in kalender.fails("reset-key", "--yes")
    accesses = kalender.json("access", "list")
    lose(kalender.home / "secret.key")
    for command in (["doctor"], ["changes"], ["backup", tmp_path / "b.zip"]):
        assert "kalender reset-key" in kalender.fails(*command)
    assert "--yes" in kalender.fails("reset-key")

    assert "kalender account login mine" in kalender("reset-key", "--yes")
    assert len((kalender.home / "secret.key").read_text()) > 40
    assert kalender.json("access", "list") == accesses
    assert kalender.json("changes") == []
    assert not kalender.json("agenda")["complete"]
    kalender("account", "login", "mine", f"path={folders}")
    kalender("sync", "run")
    assert "Everything works" in kalender("doctor")
    entries = kalender.json("agenda", "--access", "claude")["events"]
    originals = sorted(each["title"] for each in entries if not each.get("synced_copy"))
    assert (originals, len(entries)) == (["Dentist", "Review", "Tea"], 4)
