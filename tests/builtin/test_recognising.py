"""What the project's providers make of the things that people paste, and whose claim wins."""

import asyncio

import pytest

from kalender.accounts.plugins import import_plugin, load
from kalender.provider import Certainty
from support.dav import ics
from support.proxy import login_page, status

PROVIDERS = ("caldav", "feed", "google", "icloud", "local", "microsoft")
OUTLOOK = "https://outlook.office365.com/owa/calendar/a@example.com/b/calendar"


async def best(text, look_up=False):
    """The name of the one provider with the highest claim, and that claim."""
    providers = [await load(import_plugin(name)) for name in PROVIDERS]
    claims = await asyncio.gather(
        *(p.hooks.recognise(text=text, look_up=look_up) for p in providers)
    )
    highest = max(claim.certainty for claim in claims if claim)
    [winner] = (
        p for p in zip(PROVIDERS, claims, strict=True) if p[1] and p[1].certainty == highest
    )
    return winner


@pytest.mark.parametrize(
    ("text", "provider", "url"),
    [
        ("Alice@GMail.com", "google", None),
        ("alice@hotmail.com", "microsoft", None),
        ("alice@me.com", "icloud", None),
        ("https://p42-caldav.icloud.com/1/calendars/", "icloud", None),
        ("alice@posteo.net", "caldav", "https://posteo.de:8443/"),
        ("https://dav.mailbox.org/caldav/a", "caldav", "https://dav.mailbox.org/caldav/a"),
        ("WEBCAL://example.test/a", "feed", "https://example.test/a"),
        ("https://example.test/a.ICS?key=1", "feed", "https://example.test/a.ICS?key=1"),
        ("https://calendar.google.com/calendar/ical/a%40b.c/private-1/basic.ics", "feed", ...),
        ("https://p42-caldav.icloud.com/published/2/MTIz", "feed", ...),
        (f"{OUTLOOK}.html", "feed", f"{OUTLOOK}.ics"),
        (
            "https://example.test/cloud/index.php/apps/calendar/p/Ab1/dayGridMonth/now",
            "feed",
            "https://example.test/cloud/remote.php/dav/public-calendars/Ab1?export",
        ),
    ],
)
async def test_what_is_known_is_claimed_without_a_look_up(dns, text, provider, url):
    name, claim = await best(text)
    assert (name, claim.certainty, claim.problem) == (provider, Certainty.KNOWN, "")
    assert claim.settings.get("url") == (text if url is ... else url)
    assert not dns.asked


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("https://calendar.google.com/calendar/u/0?cid=YQ", "Secret address"),
        ("https://outlook.live.com/calendar/0/view/month", "Publish a calendar"),
        ("https://www.icloud.com/calendar/", "Public Calendar"),
        ("alice@proton.me", "Share with anyone"),
        ("/no/such/file.ics", "nothing at"),
    ],
)
async def test_what_cannot_be_added_gets_advice(text, advice):
    assert advice in (await best(text))[1].problem


@pytest.mark.parametrize(
    ("server", "provider"),
    [
        ("smtp.google.com", "google"),
        ("example-test.mail.protection.outlook.com", "microsoft"),
        ("mx01.mail.icloud.com", "icloud"),
        ("mx.notgoogle.com", "caldav"),
    ],
)
async def test_an_own_domain_is_told_by_its_first_mail_server(dns, server, provider):
    dns.add("example.test", "MX", "20 backup.googlemail.com.", f"10 {server}.")
    assert (await best("alice@example.test", True))[0] == provider


async def test_an_announced_server_beats_the_mail_server(dns):
    dns.add("example.test", "MX", "1 smtp.google.com.")
    dns.add("_caldavs._tcp.example.test", "SRV", "0 1 443 dav.example.test.")
    assert (await best("alice@example.test", True))[0] == "caldav"


async def test_another_link_is_told_by_what_it_serves(dns, radicale):
    dns.host("cloud.example.test", radicale.url).use(status(200, ics("A").encode()), path="/feed")
    dns.host("example.test", radicale.url).use(login_page)
    assert (await best("https://cloud.example.test/feed", True))[0] == "feed"
    assert (await best("https://cloud.example.test", True))[0] == "caldav"
    assert "web page" in (await best("https://example.test/events", True))[1].problem


async def test_a_path_is_local(tmp_path):
    (file := tmp_path / "my term.txt").write_text(ics("A"))
    (archive := tmp_path / "export.zip").write_bytes(b"PK")
    for text, path in ((str(tmp_path), tmp_path), (str(file), file), (file.as_uri(), file)):
        assert (await best(text))[1].settings == {"path": str(path)}
    assert "Unpack" in (await best(str(archive)))[1].problem


@pytest.mark.parametrize(
    "text",
    [
        "",
        "a@",
        "a@" + "b" * 70 + ".test",
        "a@ü..test",
        "a@_.test",
        "http://[",
        "https://xn--/",
        "https://a.test:99999/",
        "~nobody-here/a",
        "a\0b",
        "/" + "a" * 5000,
    ],
)
async def test_nonsense_crashes_no_provider_and_names_no_server(dns, text):
    for name in PROVIDERS:
        claim = await (await load(import_plugin(name))).hooks.recognise(text=text, look_up=True)
        assert not claim or claim.problem or claim.certainty == Certainty.GUESSED
