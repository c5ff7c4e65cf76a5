import subprocess
import sys

import pytest
from dns import resolver

import kalender_caldav
from kalender.provider import Certainty, LoginRequired
from kalender_caldav import locating, recognise, suggest_settings
from support.proxy import hang, login_page, status

ADDRESS = "alice@example.test"
SRV, PLAIN_SRV = "_caldavs._tcp.example.test", "_caldav._tcp.example.test"


async def test_a_known_host_needs_no_look_up(dns):
    found = await recognise("Alice@Fastmail.COM", True)
    assert (found.certainty, found.service, found.question) == (Certainty.KNOWN, "Fastmail", "")
    assert found.settings == {
        "url": "https://caldav.fastmail.com/",
        "username": "Alice@Fastmail.COM",
    }
    assert "app password" in " ".join(found.guide)
    assert "url" not in (await recognise("alice@fastmail.com.example.test", False)).settings
    assert not dns.asked


async def test_every_server_is_found_by_its_records_and_logged_in_to(dns, server, connect):
    alice = server.user()
    alice.calendar("work")
    front = dns.host("dav.example.test", server.url)
    dns.add(SRV, "SRV", "0 1 443 down.example.test.", "5 1 8443 dav.example.test.")
    dns.add(SRV, "TXT", f'"path={server.entry}"')
    found = await suggest_settings({"username": alice.address})
    assert (found.host, found.question) == ("dav.example.test", "")
    assert not [request for request in front.requests if "authorization" in request.headers]
    assert "Work" in await (await connect(alice, **found.settings)).calendars()


async def test_the_local_part_is_tried_once_and_remembered(open_account, alice, work, front):
    def refused():
        return len([r for r in front.requests if r.headers["authorization"] == whole])

    settings = alice.settings | {"url": front.url, "username": alice.address}
    account = await open_account(kalender_caldav, settings)
    [calendar] = (await account.calendars()).values()
    assert alice.address in calendar.addresses
    whole = front.requests[0].headers["authorization"]
    saved = await account.credentials()
    await (await open_account(kalender_caldav, settings, credentials=saved)).calendars()
    assert refused() == 1

    front.requests.clear()
    account = await open_account(kalender_caldav, settings | {"password": "wrong"})
    for _ in range(2):
        with pytest.raises(LoginRequired):
            await account.calendars()
    assert len(front.requests) == 3


@pytest.mark.parametrize(
    ("name", "target", "url", "warning"),
    [
        (SRV, "443 dav.other.test.", "https://dav.other.test/", "outside that domain"),
        (SRV, "443 notexample.test.", "https://notexample.test/", "outside that domain"),
        (SRV, "443 xn--exmple-4nf.test.", "https://xn--exmple-4nf.test/", "xn--exmple-4nf"),
        (PLAIN_SRV, "80 dav.example.test.", "http://dav.example.test/", "plain http"),
    ],
)
async def test_a_doubtful_record_needs_the_owners_word(dns, name, target, url, warning):
    dns.add(name, "SRV", f"0 1 {target}")
    found = await recognise(ADDRESS, True)
    assert found.settings["url"] == url
    assert warning in found.question
    assert found.host in found.question


async def test_a_known_mail_server_needs_the_owners_word(dns):
    dns.add("example.test", "MX", "10 in1-smtp.messagingengine.com.")
    found = await recognise(ADDRESS, True)
    assert (found.certainty, found.service) == (Certainty.LIKELY, "Fastmail")
    assert "caldav.fastmail.com" in found.question


@pytest.mark.parametrize("path", ["@other.test/", ".other.test/", "//other.test/", "\\255"])
async def test_a_path_in_dns_stays_a_path(dns, path):
    dns.add(SRV, "SRV", "0 1 443 dav.example.test.")
    dns.add(SRV, "TXT", f'"path={path}"')
    assert (await recognise(ADDRESS, True)).settings["url"].startswith("https://dav.example.test/")


@pytest.mark.parametrize("scheme", ["https", "http"])
async def test_well_known_leads_to_the_server_and_never_to_http(dns, radicale, scheme):
    dns.add(SRV, "SRV", "0 0 0 .")
    dns.add(PLAIN_SRV, "SRV", "0 1 80 dav.example.test.")
    dns.host("cloud.other.test", radicale.url)
    site = dns.host("example.test", radicale.url)
    site.use(status(301, location=f"{scheme}://cloud.other.test/"))
    found = await recognise(ADDRESS, True)
    assert (found.settings["url"], found.question) == ("https://cloud.other.test/", "")


async def test_well_known_is_read_with_ca_file(dns, radicale):
    nas = dns.host("example.test", radicale.url, trusted=False)
    assert await suggest_settings({"username": ADDRESS}) is None
    found = await suggest_settings({"username": ADDRESS, "ca_file": nas.ca_file})
    assert found.settings["url"] == "https://example.test/"


@pytest.mark.parametrize("site", [login_page, status(404), status(301, location="/"), hang])
async def test_a_web_site_is_no_server(dns, radicale, site, monkeypatch):
    monkeypatch.setattr(locating, "_PROBE_SECONDS", 0.3)
    dns.host("example.test", radicale.url).use(site)
    found = await recognise(ADDRESS, True)
    assert (found.certainty, found.settings) == (Certainty.GUESSED, {"username": ADDRESS})


async def test_silent_dns_ends_at_the_deadline(dns, monkeypatch):
    monkeypatch.setattr(locating, "_SECONDS", 0.1)
    monkeypatch.setattr(resolver.default_resolver, "lifetime", 0.5)  # for the threads that go on
    dns.silent = True
    assert await suggest_settings({"username": ADDRESS}) is None


async def test_a_link_gives_its_login_and_no_probe_carries_it(dns, radicale):
    front = dns.host("dav.example.test", radicale.url)
    found = await recognise("https://alice:p%40ss@dav.example.test/alice/work/", True)
    url = "https://dav.example.test/alice/work/"
    assert found.settings == {"url": url, "username": "alice", "password": "p@ss"}
    assert not [request for request in front.requests if "authorization" in request.headers]
    assert "plain http" in (await recognise("http://dav.example.test/", False)).question


def test_the_library_is_not_imported_with_the_plugin():
    code = "import sys, kalender_caldav; sys.exit(bool({'caldav', 'dns'} & sys.modules.keys()))"
    subprocess.run([sys.executable, "-c", code], check=True)


async def test_a_domain_with_umlauts_vouches_for_its_own_host(dns):
    dns.add("_caldavs._tcp.xn--mller-kva.test", "SRV", "0 1 443 dav.xn--mller-kva.test.")
    found = await recognise("alice@müller.test", True)
    assert (found.host, found.question) == ("dav.xn--mller-kva.test", "")


async def test_a_links_password_follows_no_redirect_to_another_host(dns, radicale):
    dns.host("dav.other.test", radicale.url)
    dns.host("example.test", radicale.url).use(status(301, location="https://dav.other.test/"))
    found = await recognise("https://alice:secret@example.test/", True)
    assert found.settings == {"url": "https://dav.other.test/", "username": "alice"}
