import re
import shutil
import time
from datetime import timedelta

import pytest

from kalender.accounts import plugins
from support.dav import ics
from support.programs import free_port
from support.proxy import Reply
from support.toy import event_file


def pairs(settings):
    return [f"{key}={value}" for key, value in settings.items()]


def ids(calendars):
    return [each["calendar_id"] for each in calendars]


@pytest.fixture
def alice(radicale):
    user = radicale.user()
    user.calendar("work")
    return user


def test_adding_lists_the_calendars_and_shows_no_secret(kalender, alice):
    given = pairs(alice.settings | {"password": "env:PASS", "addresses": "A@example.com, b@x.org"})
    shown = kalender("account", "add", "CalDAV", "dav", *given, env={"PASS": alice.password})
    assert "dav/work" in shown
    assert alice.password not in shown + kalender("account", "list")
    assert kalender.json("account", "list") == [
        {
            "name": "dav",
            "provider": "caldav",
            "addresses": ["a@example.com", "b@x.org"],
            "calendars": [{"calendar_id": "dav/work", "name": "Work", "writable": True}],
        }
    ]


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (
            ["caldav", "dav", "url=localhost"],
            "needs username=… (The name to log in with); password=",
        ),
        (["caldav", "dav", "pasword=hunter2"], "no key pasword"),
        (["caldav", "dav", "password=my", "hunter2"], "number 2 is not KEY=VALUE"),
        (["caldav", "dav", "password=hunter2", "Password=b"], "given twice"),
        (["caldav", "dav", "password=env:NOT_SET_ANYWHERE"], "NOT_SET_ANYWHERE is not set"),
        (["local", "two words"], "one word"),
        (["local", "x", "addresses=alice"], "no mail address"),
        (["local", "x", "--login", "device"], "no device login"),
        (["local", "x", "path=no/such/folder"], "x was not added"),
        (["local", "caf\udce9"], "UTF-8"),
        (["yahoo", "x"], "kalender providers"),
    ],
)
def test_a_mistake_gets_one_message_and_keeps_nothing(kalender, arguments, named):
    message = kalender.fails("account", "add", *arguments)
    assert named in message
    assert message.count("\n") == 1
    assert "hunter2" not in message
    assert kalender.json("account", "list") == []


def test_a_terminal_is_asked_for_what_is_missing(kalender, alice, terminal):
    with terminal("account", "add", "caldav", "dav", f"url={alice.settings['url']}") as tty:
        tty.expect("The name to log in with): ")
        tty.type(f"{alice.name}\n")
        tty.expect("app password): ")
        tty.type(f"{alice.password}\n")
        tty.expect("dav/work")
        assert tty.process.wait(30) == 0
    assert alice.password not in tty.shown


def test_one_ctrl_c_ends_a_question(kalender, alice, terminal):
    kalender("account", "add", "caldav", "dav", *pairs(alice.settings))
    with terminal("account", "login", "dav") as tty:
        tty.expect("app password): ")
        time.sleep(0.5)  # Python notices no signal between writing a prompt and reading its answer.
        tty.type("\x03")
        tty.expect("Aborted")
        assert tty.process.wait(30) == 1
    assert "Traceback" not in tty.shown


def test_login_replaces_keys_and_a_bad_one_changes_nothing(kalender, alice, proxy):
    front = proxy(alice.server.url)
    kalender("account", "add", "caldav", "dav", *pairs(alice.settings | {"url": front.url}))
    kalender("access", "create", "claude", "--share", "dav=busy")
    assert "left as it was" in kalender.fails("account", "login", "dav", "password=wrong")
    kalender("doctor")

    front.use(lambda request, forward: Reply(401, {"www-authenticate": 'Basic realm="x"'}))
    assert "kalender account login dav" in kalender.fails("doctor")
    assert "add password=" in kalender.fails("account", "login", "dav")
    moved = (f"url={alice.settings['url']}", "addresses=me@example.com")
    assert kalender.json("account", "login", "dav", *moved)["addresses"] == ["me@example.com"]
    assert kalender.json("account", "login", "dav")["addresses"] == ["me@example.com"]
    assert kalender.json("agenda", "--access", "claude")["complete"]


def test_calendars_finds_new_ones_and_outlasts_an_outage(kalender, folders):
    (folders / "later").mkdir()
    known = ["mine/health", "mine/later", "mine/work"]
    assert ids(kalender.json("calendars")) == known
    folders.rename(folders.with_name("away"))
    assert ids(kalender.json("calendars")) == known
    assert "mine is listed as last seen" in kalender("calendars")


def test_calendar_set(kalender, folders):
    kalender("access", "create", "claude", "--share", "mine/work=title")
    assert "several calendars" in kalender.fails("calendar", "set", "mine", "--name", "X")
    assert "nothing to set" in kalender.fails("calendar", "set", "mine/work")
    kalender("calendar", "set", "mine/work", "--slug=job", "--blocks=always-free")
    assert kalender.json("calendar", "set", "mine/job", "--name=Job")["name"] == "Job"
    assert {"calendar_id": "mine/job", "name": "Job", "writable": True} in kalender.json(
        "calendars"
    )
    (entry,) = kalender.json("agenda", "--access", "claude")["events"]
    assert (entry["calendar_id"], entry["blocks_time"]) == ("mine/job", False)


def test_removing_says_what_goes_and_what_stays(kalender, folders):
    kalender("account", "add", "local", "own")
    kalender("sync", "add", "own", "mine/work")
    kalender("access", "create", "claude", "--share", "own=title,create")
    assert "add --yes" in kalender.fails("account", "remove", "own")
    shown = kalender("account", "remove", "own", "--yes")
    for words in (
        "shares (with claude)",
        "syncs wrote to mine/work",
        "calendars/own",
        "reload the tool list",
    ):
        assert words in shown
    assert (kalender.home / "calendars/own").is_dir()
    assert kalender.json("access", "list")[0]["shares"] == []


def test_providers_names_keys_flags_and_what_is_missing(kalender, monkeypatch):
    present = {name: point for name, point in plugins.installed().items() if name != "google"}
    monkeypatch.setattr(plugins, "installed", lambda: present)
    listed = {each["name"]: each for each in kalender.json("providers")}
    assert "write" in listed["local"]["flags"]
    assert "write" not in listed["feed"]["flags"]
    assert [key["name"] for key in listed["caldav"]["keys"] if key["secret"]] == ["password"]
    assert "/plugins/kalender-google" in listed["google"]["problem"]
    assert "the provider google is not installed" in kalender("providers")


def test_doctor_really_reads_each_calendar(kalender, folders):
    def failed():
        result = kalender.invoke("doctor", "--json")
        assert result.exit_code == 1
        return result.stdout

    kalender("access", "create", "claude", "--share", "mine=busy")
    assert "1 event in the next 30 days" in kalender("doctor")
    (folders / "work/bad.ics").write_text(ics("Bad", "DTSTART:nonsense", start=None))
    assert "read only in part" in failed()
    shutil.rmtree(folders / "work")
    assert "kalender access unshare NAME mine/work" in failed()
    kalender("access", "unshare", "claude", "mine")
    assert "Everything works" in kalender("doctor")


def test_doctor_names_an_unreadable_event_beyond_the_days_that_it_tries(kalender, folders, noon):
    later = ics("Retreat", "RRULE:FREQ=SOMETIMES", start=noon + timedelta(200))
    (folders / "work/later.ics").write_text(later)
    (found,) = (f for f in kalender.json("doctor") if f["subject"] == "mine/work")
    assert (found["status"], "later.ics" in found["message"]) == ("note", True)


@pytest.mark.parametrize(("days", "status"), [(10, "note"), (100, "ok")])
def test_doctor_does_not_fail_for_time_that_a_file_leaves_out(
    kalender, tmp_path, noon, days, status
):
    first, last = (f"{noon + timedelta(n):%Y%m%dT%H%M%SZ}" for n in (-5, days))
    clip = f"BEGIN:VCALENDAR\nX-CLIPSTART:{first}\nX-CLIPEND:{last}"
    (tmp_path / "a.ics").write_text(ics("Talk", start=noon).replace("BEGIN:VCALENDAR", clip))
    kalender("account", "add", "local", "a", f"path={tmp_path / 'a.ics'}")
    assert kalender.json("doctor")[-1]["status"] == status


def test_an_account_without_the_owners_address_says_what_to_set(kalender, tmp_path, noon):
    (folder := tmp_path / "work").mkdir()
    (folder / "a.ics").write_text(ics("Talk", "ORGANIZER:mailto:me@example.org", start=noon))
    hint = "kalender account login work addresses="
    assert hint in kalender("account", "add", "local", "work", f"path={folder}")
    assert hint in kalender("doctor")
    assert hint not in kalender("account", "login", "work", "addresses=me@example.org")
    assert hint not in kalender("doctor") + kalender("account", "add", "local", "empty")


def test_a_calendar_of_all_day_events_offers_to_leave_the_days_free(
    kalender, folders, noon, terminal
):
    for days in (40, 90):
        day = f"{noon + timedelta(days):%Y%m%d}"
        (folders / f"work/{days}.ics").write_bytes(event_file("Break", day))
    shown = kalender("account", "add", "local", "a", f"path={folders}")
    assert re.findall(r"calendar set (\S+) --blocks all-day-free", shown) == ["a/work"]
    with terminal("account", "add", "local", "b", f"path={folders}") as tty:
        tty.expect("leave you free now?")
        tty.type("y\n")
        assert tty.process.wait(30) == 0
    assert re.search("b/work .* all-day-free", kalender("calendars"))


def test_doctor_names_a_failing_sync(kalender, folders):
    kalender("sync", "add", "mine/health", "mine/work")
    shutil.rmtree(folders / "health")
    kalender.fails("sync", "run")
    assert "`kalender sync run` tries again" in kalender.fails("doctor")


def test_doctor_notes_text_in_another_encoding(kalender, noon, tmp_path):
    (file := tmp_path / "old.ics").write_text(ics("Café", start=noon), "cp1252")
    kalender("account", "add", "local", "old", f"path={file}")
    assert "`encoding`" in kalender("doctor")
    assert "character set" in kalender.fails("account", "login", "old", "encoding=punycode")
    kalender("account", "login", "old", "encoding=cp1252")
    assert "`encoding`" not in kalender("doctor")


def test_doctor_names_a_database_that_is_down(kalender):
    down = {"KALENDER_DATABASE_URL": f"postgresql://me:hunter2@127.0.0.1:{free_port()}/none"}
    shown = kalender.fails("doctor", env=down)
    assert "its server is up" in shown
    assert "hunter2" not in shown


def test_a_services_name_for_a_provider_gets_the_choices(kalender):
    message = kalender.fails("account", "add", "nextcloud", "home")
    assert "caldav, feed, google" in message


@pytest.mark.parametrize("password", ["p@ssw0rd", "p@ssw0rd/1", "p@ssw0rd?1"])
def test_an_at_sign_in_the_databases_password_shows_none_of_it(kalender, password):
    url = {"KALENDER_DATABASE_URL": f"postgresql://me:{password}@127.0.0.1:{free_port()}/none"}
    message = kalender.fails("calendars", env=url)
    assert ("%40" in message, "ssw0rd" in message) == (True, False)
