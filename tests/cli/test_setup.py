"""`kalender setup`, at a terminal and with piped answers."""

import json
import re
import signal

import httpx
import pytest

import google_standin
from kalender.accounts import plugins
from kalender.accounts.discovery import tidy_address
from kalender.errors import OwnerError
from support.dav import ics
from support.proxy import status

pytestmark = pytest.mark.usefixtures("dns", "machine")


@pytest.fixture
def cursor(machine):
    """The file of Cursor, which is installed."""
    (machine / ".cursor").mkdir()
    return machine / ".cursor/mcp.json"


@pytest.fixture
def alice(radicale, noon):
    user = radicale.user()
    user.calendar("work").put("one.ics", ics("Review", start=noon))
    user.calendar("health")
    return user


@pytest.fixture
def file(tmp_path, noon):
    (path := tmp_path / "My Club.ics").write_text(ics("Training", start=noon))
    return path


def piped(*answers):
    return {"input": "".join(f"{answer}\n" for answer in answers)}


def shares(kalender):
    return {
        access["name"]: sorted(
            ",".join([f"{s['calendar_id']}={s['level']}", *s["permissions"]])
            for s in access["shares"]
        )
        for access in kalender.json("access", "list")
    }


def accounts(kalender):
    return [account["name"] for account in kalender.json("account", "list")]


def announce(dns, server, host):
    dns.add("_caldavs._tcp.example.test", "SRV", f"0 1 443 {host}.")
    return dns.host(host, server.url)


def logins(front):
    return [request for request in front.seen() if "authorization" in request.headers]


def test_a_server_on_a_machine_without_a_zone_takes_five_answers(
    kalender, terminal, xandikos, cursor, noon, monkeypatch
):
    user = xandikos.user()
    user.calendar("work").put("one.ics", ics("Review", start=noon))
    del kalender.variables["KALENDER_TIME_ZONE"]
    monkeypatch.setenv("TZ", "Etc/Nowhere")
    with terminal("setup") as tty:
        for question, typed in (
            ("time zone", "berlin"),
            ("mail address", f" <{xandikos.url}/> "),
            ("name to log in with", user.name),
            ("app password: ", user.password),
            ("[busy]", "title"),
        ):
            tty.expect(question)
            tty.type(f"{typed}\n")
        tty.expect("as cursor sees")
        tty.expect("Review")
        assert tty.process.wait(30) == 0
    assert f"Logging in to {xandikos.url[7:]} as {user.name}" in tty.shown
    assert str(cursor) in tty.shown.partition("[busy]")[0]
    assert user.password not in tty.shown
    assert json.loads(cursor.read_text())["mcpServers"]["kalender"]["args"][-1] == "cursor"


@pytest.mark.parametrize("ending", ["ctrl-c", "hang-up"])
def test_a_wrong_password_is_asked_again_and_leaving_stores_nothing(
    kalender, terminal, dns, radicale, alice, cursor, ending
):
    front = announce(dns, radicale, "dav.example.test")
    with terminal("setup", f"Alice <{alice.address}>") as tty:
        tty.expect(f"Logging in to dav.example.test as {alice.address}")
        assert not logins(front)
        for question, typed in (
            ("password: ", "wrong"),
            ("password: ", ""),
            ("dav.example.test", ""),
            ("name to log in with", alice.name),
            ("password: ", alice.password),
        ):
            tty.expect(question)
            tty.type(f"{typed}\n")
        tty.expect("[busy]")
        if ending == "ctrl-c":
            tty.type("\x03")
        else:
            tty.process.send_signal(signal.SIGHUP)
        assert tty.process.wait(30) != 0
    assert (accounts(kalender), shares(kalender), cursor.exists()) == ([], {}, False)


def test_a_server_in_another_domain_gets_no_password_without_a_yes(kalender, dns, radicale, alice):
    front = announce(dns, radicale, "dav.hoster.test")
    assert "dav.hoster.test" in kalender.fails("setup", alice.address, **piped(""))
    adding = ["account", "add", "caldav", "home", f"username={alice.address}", "password=secret"]
    assert "url=https://dav.hoster.test" in kalender.fails(*adding)
    assert not logins(front)
    kalender("setup", alice.address, **piped("yes", alice.password, ""))
    same = piped("https://dav.hoster.test/", alice.name, alice.password)
    assert kalender.json("setup", **same)["mended"]
    assert len(shares(kalender)["assistant"]) == 2


def test_a_domain_that_announces_nothing_leads_to_a_question(kalender, dns, radicale, alice):
    dns.host("cloud.example.test", radicale.url)
    alice.name = alice.address
    radicale.register(alice)
    answers = piped(alice.address, "cloud.example.test", alice.password, "no")
    said = kalender("setup", **answers)
    assert "example.test does not say where" in said
    assert f"Logging in to cloud.example.test as {alice.address}" in said
    assert (len(accounts(kalender)), shares(kalender)) == (1, {})


def test_a_self_signed_server_is_reached_by_a_setting(kalender, dns, radicale, alice):
    front = dns.host("nas.example.test", radicale.url, trusted=False)
    login = ("nas.example.test", "caldav", alice.name, alice.password)
    said = kalender("setup", **piped(*login, f"ca_file={front.ca_file}", ""))
    assert "certificate" in said
    assert len(shares(kalender)["assistant"]) == 2


def test_an_address_whose_plugin_is_missing_says_how_to_get_it(kalender, monkeypatch):
    others = {name: point for name, point in plugins.installed().items() if name != "google"}
    monkeypatch.setattr(plugins, "installed", lambda: others)
    assert "google is not installed" in kalender.fails("setup", "someone@gmail.com")


def test_account_add_finds_the_server_of_a_mail_address(kalender, dns, radicale, alice):
    announce(dns, radicale, "dav.example.test")
    alice.name = alice.address
    radicale.register(alice)
    keys = [f"username={alice.address}", f"password={alice.password}"]
    assert "url=https://dav.example.test" in kalender("account", "add", "caldav", "home", *keys)
    assert kalender.json("calendar", "create", "home", " Trips  2031 ")["name"] == "Trips 2031"
    assert "has that name already" in kalender.fails("calendar", "create", "home", "trips 2031")
    assert "printable" in kalender.fails("calendar", "create", "home", " ")
    assert [each["name"] for each in kalender.json("calendars")] == ["Trips 2031"]
    assert kalender.json("account", "remove", "home", "--yes")["removed"]


def test_icloud_by_its_mail_address(kalender, dns, radicale, alice, noon):
    dns.host("caldav.icloud.com", radicale.url)
    alice.name, alice.home = f"{alice.name}@icloud.com", f"/{alice.name}@icloud.com/"
    radicale.register(alice)
    alice.calendar("home").put("one.ics", ics("Dentist", start=noon))
    said = kalender("setup", **piped(f"mailto:{alice.name}", alice.password, ""))
    assert "Logging in to caldav.icloud.com" in said
    assert "account.apple.com" in said
    assert "icloud/home" in said.partition("as assistant sees")[2]
    assert "Dentist" not in said


def test_a_second_run_mends_the_account_and_widens_nothing(kalender, radicale, alice, cursor, file):
    first = kalender.json("setup", **piped(radicale.url, alice.name, alice.password, ""))
    name, entry = first["account"]["name"], cursor.read_text()
    assert [event.get("title") for event in first["agenda"]["events"]] == [None]
    kalender("access", "unshare", "cursor", f"{name}/health")
    kalender("access", "create", "colleague", "--share", f"{name}/work=busy")
    alice.password = "changed"
    users = radicale.folder / "users"
    users.write_text(re.sub(f"{alice.name}:.*", f"{alice.name}:changed", users.read_text()))
    link = f"{radicale.url}{alice.home}work/"
    assert kalender.json("setup", **piped(link, alice.name, "changed", "create"))["mended"]
    assert "Everything works" in kalender("doctor")

    other = kalender.json("setup", file, **piped("create"))["account"]
    assert accounts(kalender) == sorted([name, other["name"]])
    assert shares(kalender) == {
        "colleague": [f"{name}/work=busy"],
        "cursor": sorted([f"{name}/work=busy", f"{other['calendars'][0]['calendar_id']}=details"]),
    }
    kalender("access", "unshare", "cursor", other["name"])
    assert kalender.json("setup", file, **piped(""))["mended"]
    assert (shares(kalender)["cursor"], cursor.read_text()) == ([f"{name}/work=busy"], entry)


def test_a_feed_and_a_client_whose_file_is_broken(kalender, dns, radicale, file, cursor, machine):
    dns.host("club.example.test", radicale.url).use(status(200, file.read_bytes()))
    cursor.write_text("{ broken")
    (machine / ".codex").mkdir()
    (machine / ".gemini").mkdir()
    link = "webcal://club.example.test/s3cret.ics"
    said = kalender("setup", **piped(f'"{link}"', "all", "Title, cursor codex"))
    assert "Cursor is not connected" in said
    assert "Training" in said
    assert "s3cret" not in said
    assert (cursor.read_text(), sorted(shares(kalender))) == ("{ broken", ["codex", "cursor"])
    cursor.unlink()
    before = shares(kalender)
    kalender("setup", link.replace("webcal", "https"), **piped("details cursor"))
    assert (len(accounts(kalender)), shares(kalender), cursor.exists()) == (1, before, True)


def test_an_access_with_a_link_for_people_gets_nothing(kalender, folders, file):
    kalender("access", "create", "assistant", "--share", "mine/work=busy")
    kalender("link", "create", "assistant")
    assert "No assistant sees it" in kalender("setup", file, **piped("details"))
    assert shares(kalender) == {"assistant": ["mine/work=busy"]}


def test_without_answers_nothing_is_stored(kalender, file):
    assert "pipe the answers in" in kalender.fails("setup")
    said = kalender.fails("setup", **piped("what?", "/no/such.ics", file))
    assert "no mail address, link or path" in said
    assert "no file or folder /no/such.ics" in said
    assert accounts(kalender) == []


def test_google_is_walked_through_and_mended_without_registering_again(kalender, terminal, dns):
    def log_in(tty):
        tty.expect("press Enter.")
        page = re.findall(r"http://\S+", tty.shown)[-1]
        httpx.get(page, trust_env=False, follow_redirects=True)

    with google_standin.running() as google:
        keys = google.settings("api")
        typed = [keys.pop("client_id"), keys.pop("client_secret")]
        with terminal("setup", "someone@gmail.com", *map("=".join, keys.items())) as tty:
            tty.expect("console.cloud.google.com")
            for question, value in zip(("Desktop app: ", "secret: "), typed, strict=True):
                tty.expect(question)
                tty.type(f"{value}\n")
            log_in(tty)
            tty.expect("[busy]")
            tty.type("details\n")
            tty.expect("as assistant sees")
            assert tty.process.wait(30) == 0
        before = shares(kalender)
        assert all(share.endswith("=details") for share in before["assistant"])
        (account,) = kalender.json("account", "list")
        dns.add("example.com", "MX", "1 smtp.google.com.")
        with terminal("setup", "alice@example.com") as tty:
            log_in(tty)
            tty.expect("is logged in anew")
        assert "console.cloud.google.com" not in tty.shown
    assert (accounts(kalender), shares(kalender)) == ([account["name"]], before)


@pytest.mark.parametrize(
    ("pasted", "meant"),
    [
        (" Alice B. <alice@example.org>, ", "alice@example.org"),
        ("mailto:alice%40example.org?subject=Hi", "alice@example.org"),
        ("\u200b“alice@example.org”.", "alice@example.org"),
        ("<webcal://example.org/a.ics>", "webcal://example.org/a.ics"),
        ("example.org/dav/alice@example.org/", "https://example.org/dav/alice@example.org/"),
        ("example.org/a.ics", "https://example.org/a.ics"),
        ("nas:5232", "https://nas:5232"),
        ("", ""),
    ],
)
def test_an_address_as_people_paste_it(pasted, meant):
    assert tidy_address(pasted) == meant


def test_a_path_as_people_paste_it(file, monkeypatch):
    monkeypatch.chdir(file.parent)
    monkeypatch.setenv("HOME", str(file.parent))
    escaped = str(file).replace(" ", "\\ ")
    for pasted in (f"'{file}' ", f"{escaped} ", file.as_uri(), file.name, f"~/{file.name}"):
        assert tidy_address(pasted) == str(file)
    with pytest.raises(OwnerError, match="no file or folder"):
        tidy_address("other.ics")
