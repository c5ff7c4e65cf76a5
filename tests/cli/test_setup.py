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
from support.proxy import hang, status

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


def test_a_plain_http_server_that_nothing_announces_takes_five_answers_with_the_zone(
    kalender, terminal, dns, radicale, alice, cursor, monkeypatch
):
    dns.add("nas.example.test", "A", "127.0.0.1")
    host = radicale.url.replace("http://127.0.0.1", "nas.example.test")
    del kalender.variables["KALENDER_TIME_ZONE"]
    monkeypatch.setenv("TZ", "Etc/Nowhere")
    with terminal("setup") as tty:
        for question, typed in (
            ("time zone", "berlin"),
            ("mail address", alice.address),
            ("link or provider", f" <http://{host}/> "),
            ("give the password. Enter means no: ", alice.password),
            ("[busy]", "title"),
        ):
            tty.expect(question)
            tty.type(f"{typed}\n")
        tty.expect("as cursor sees")
        tty.expect("Review")
        assert tty.process.wait(30) == 0
    warned = tty.shown.partition("give the password")[0]
    assert "plain http" in warned
    assert f"Logging in to {host} as {alice.address}" in warned
    assert str(cursor) in tty.shown.partition("[busy]")[0]
    assert alice.password not in tty.shown
    assert json.loads(cursor.read_text())["mcpServers"]["kalender"]["args"][-1] == "cursor"


def test_a_wrong_password_is_asked_again_and_enter_changes_the_login(
    kalender, dns, radicale, alice
):
    front = announce(dns, radicale, "dav.example.test")
    said = kalender.fails("setup", f"Alice <{alice.address}>")
    assert f"Logging in to dav.example.test as {alice.address}" in said
    assert not logins(front)
    said = kalender(
        "setup", alice.address, **piped("wrong", "", "", alice.name, alice.password, "")
    )
    assert f"Logging in to dav.example.test as {alice.name}." in said.partition("refused")[2]


@pytest.mark.parametrize("ending", ["ctrl-c", "hang-up"])
def test_leaving_at_the_last_question_stores_nothing(kalender, terminal, file, cursor, ending):
    with terminal("setup", str(file)) as tty:
        tty.expect("[busy]")
        if ending == "ctrl-c":
            tty.type("\x03")
        else:
            tty.process.send_signal(signal.SIGHUP)
        assert tty.process.wait(30) != 0
    assert (accounts(kalender), shares(kalender), cursor.exists()) == ([], {}, False)


def test_a_server_in_another_domain_gets_no_password_without_a_yes(kalender, dns, radicale, alice):
    front = announce(dns, radicale, "dav.hoster.test")
    kalender.fails("setup", alice.address, **piped(alice.password, ""))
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
    answers = piped(alice.address, "https://cloud.example.test", alice.password, "no")
    said = kalender("setup", **answers)
    assert "example.test does not say where" in said
    assert f"Logging in to cloud.example.test as {alice.address}" in said
    assert (len(accounts(kalender)), shares(kalender)) == (1, {})


def test_a_pipe_whose_address_fails_has_its_login_taken_for_no_address(
    kalender, dns, radicale, alice
):
    front = announce(dns, radicale, "dav.example.test")
    kalender.fails("setup", **piped("https://down.test", alice.address, alice.password, ""))
    said = kalender.fails("setup", **piped("alice@silent.test", "s3cret.word", ""))
    assert "must be a whole link" in said
    assert "s3cret" not in said + str(dns.asked)
    assert not logins(front)


def test_a_password_among_the_arguments_goes_to_no_later_address(kalender, dns, radicale, alice):
    front = announce(dns, radicale, "dav.example.test")
    keys = ("url=https://down.test", "username=alice", "password=secret")
    said = kalender.fails("setup", "caldav", *keys, **piped(alice.address))
    assert "Logging in to dav.example.test" in said
    assert not logins(front)


def test_the_last_answer_is_saved_without_the_server(kalender, terminal, dns, radicale, alice):
    """A wait between the account and its shares would be a time in which a kill does harm."""
    front = dns.host("dav.example.test", radicale.url)
    with terminal("setup", f"https://{alice.name}:{alice.password}@dav.example.test") as tty:
        tty.expect("[busy]")
        front.use(hang)
        tty.type("\n")
        tty.expect("is added")
    assert shares(kalender) == {"assistant": ["caldav/health=busy", "caldav/work=busy"]}


def test_an_account_without_calendars_is_told_how_to_make_one(kalender, radicale):
    user = radicale.user()
    said = kalender("setup", **piped(radicale.url, user.name, user.password))
    assert "`kalender calendar create caldav NAME`" in said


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
    alice.name = alice.address
    radicale.register(alice)
    keys = [f"username=Alice <{alice.address}>", f"password={alice.password}"]
    assert "does not say where" in kalender.fails("account", "add", "caldav", "home", *keys)
    announce(dns, radicale, "dav.example.test")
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

    kalender("access", "mask", "cursor", "--word", "Training")
    third = kalender.json("setup", file, **piped("create"))
    assert [event.get("title") for event in third["agenda"]["events"]] == [None, None]
    other = third["account"]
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


@pytest.mark.parametrize("account", ["local", "club"])
def test_an_access_that_was_made_for_something_else_gets_nothing(kalender, file, account):
    kalender("account", "add", "local", account)
    kalender("access", "create", "bot", "--share", f"{account}=busy")
    kalender("setup", file, **piped("details"))
    assert shares(kalender)["bot"] == [f"{account}/calendar=busy"]


def test_without_answers_nothing_is_stored(kalender, file):
    assert "pipe the answers in" in kalender.fails("setup")
    assert "no mail address, link or path" in kalender.fails("setup", "what?")
    said = kalender.fails("setup", **piped("/no/such.ics", file.as_uri()))
    assert "no file or folder /no/such.ics" in said
    assert "[busy]" in said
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
        ("Alice Smith alice@example.org", "alice@example.org"),
        ("alice@example.org (Smith, Alice)", "alice@example.org"),
        ("alice@example.org [mailto:alice@example.org]", "alice@example.org"),
        ("Club: https://example.org/a.ics, see you", "https://example.org/a.ics"),
        ("[Club](https://example.org/a?b=c)", "https://example.org/a?b=c"),
        ("https://example.org/my club.ics.", "https://example.org/my club.ics"),
        ("<webcal://example.org/a.ics>", "webcal://example.org/a.ics"),
        ("example.org/dav/alice@example.org/", "https://example.org/dav/alice@example.org/"),
        ("example.org/a.ics", "https://example.org/a.ics"),
        ("nas:5232", "https://nas:5232"),
        ("", ""),
    ],
)
def test_an_address_as_people_paste_it(pasted, meant):
    assert tidy_address(pasted) == meant


@pytest.mark.parametrize(
    ("pasted", "cause"),
    [("a@example.org, b@example.org", "one address"), ("https://a:s3#cret@example.org", "login")],
)
def test_an_ambiguous_address_is_refused_and_not_repeated(pasted, cause):
    with pytest.raises(OwnerError, match=cause) as caught:
        tidy_address(pasted)
    assert "s3" not in str(caught.value)


def test_a_path_as_people_paste_it(file, monkeypatch):
    monkeypatch.chdir(file.parent)
    monkeypatch.setenv("HOME", str(file.parent))
    escaped = str(file).replace(" ", "\\ ")
    for pasted in (f"'{file}' ", f"{escaped} ", file.as_uri(), file.name, f"~/{file.name}"):
        assert tidy_address(pasted) == str(file)
    with pytest.raises(OwnerError, match="no file or folder"):
        tidy_address("other.ics")
