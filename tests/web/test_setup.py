"""The console's first visit."""

import asyncio
import re
from html import unescape

import httpx
import pytest
from playwright.async_api import expect

import microsoft_standin
from kalender.actions.owner.accesses import format_share
from support.toy import event_file

pytestmark = pytest.mark.usefixtures("dns", "machine")


@pytest.fixture
def alice(radicale):
    """She logs in with her mail address."""
    user = radicale.user()
    user.name, user.home = user.address, f"/{user.address}/"
    radicale.register(user)
    user.calendar("work").put("one.ics", event_file("Review"))
    user.calendar("health")
    return user


@pytest.fixture
def front(dns, radicale):
    dns.add("_caldavs._tcp.example.test", "SRV", "0 1 443 dav.example.test.")
    return dns.host("dav.example.test", radicale.url)


def shares(home):
    return {a.name: list(map(format_share, a.shares.values())) for a in home.gateway.accesses.all()}


def accounts(home):
    return [account.name for account in home.gateway.accounts.directory.accounts()]


def logins(front):
    return [request for request in front.seen() if "authorization" in request.headers]


async def led_to(owner, path, fields):
    return (await owner.submit(path, fields)).headers["location"]


async def test_from_a_first_start_to_a_connected_assistant(home, page, alice, front, machine):
    def button(name):
        return page.get_by_role("button", name=name, exact=True)

    (machine / ".cursor").mkdir()
    await home.add_account("local", "local")
    await home.assistant("local=details,change", name="assistant")
    await page.reload()
    await page.get_by_label("Your mail address").fill(alice.address)
    await button("Find my calendars").click()
    await expect(page.get_by_label("URL")).to_have_value(re.compile("https://dav.example.test"))
    assert not logins(front)
    await page.get_by_label("Password").fill("wrong")
    await button("Log in").click()
    await expect(page.get_by_role("alert")).to_be_visible()
    await page.get_by_label("Password").fill(alice.password)
    await button("Log in").click()
    await expect(page.get_by_role("radio", name="busy only when")).to_be_checked()
    await page.reload()
    assert accounts(home) == ["local"]

    await page.get_by_label("Health").uncheck()
    await page.get_by_role("radio", name="title also").check()
    await button("Finish").dblclick()
    await expect(page.get_by_role("button", name="Review")).to_be_visible()
    await page.go_back()
    await page.reload()
    await expect(page.get_by_role("heading", name="is added")).to_be_visible()
    (name,) = set(accounts(home)) - {"local"}
    assert shares(home) == {
        "assistant": [f"{name}/work=title", "local/calendar=details,create,change"],
        "cursor": [f"{name}/work=title"],
    }
    assert '"cursor"' in (machine / ".cursor/mcp.json").read_text()


async def test_the_bundle_is_asked_for_the_zone_and_gets_no_entry(home, owner, machine, tmp_path):
    (machine / ".config/Claude").mkdir(parents=True)
    (file := tmp_path / "club.ics").write_bytes(event_file("Training"))
    await home.assistant(name="claude-desktop")
    home.gateway.settings.model_fields_set.remove("time_zone")
    assert "Your time zone" in await owner.text("/setup")
    first = {"address": file, "access": "claude-desktop"}
    assert "time zone too" in (await owner.submit("/setup", first)).text
    refused = await owner.submit("/setup", {"address": "no address", "time_zone": "paris"})
    assert 'value="paris"' in refused.text
    assert home.gateway.settings.time_zone.key == "Europe/Berlin"
    sharing = await led_to(owner, "/setup", first | {"time_zone": "tokyo"})
    assert home.gateway.settings.time_zone.key == "Asia/Tokyo"
    assert "Asia/Tokyo" in (home.path / "settings.toml").read_text()

    other_tab = await led_to(owner, "/setup", first)
    last = {"calendar": "0", "assistant": "False claude-desktop", "choice": "busy"}
    await asyncio.gather(*(owner.submit(path, last) for path in (sharing, sharing, other_tab)))
    (name,) = accounts(home)
    assert shares(home) == {"claude-desktop": [f"{name}/club=busy"]}
    assert not list((machine / ".config/Claude").iterdir())


async def test_an_address_that_says_nothing_and_a_server_elsewhere(owner, dns, radicale, alice):
    asked = await owner.submit("/setup", {"address": alice.address})
    assert "does not say where its calendars are" in asked.text
    assert f'name="mail" value="{alice.address}"' in asked.text
    dns.add("_caldavs._tcp.example.test", "SRV", "0 1 443 dav.hoster.test.")
    front = dns.host("dav.hoster.test", radicale.url)
    login = await led_to(owner, "/setup", {"address": alice.address})
    fields = {"url": "https://dav.hoster.test", "username": alice.name, "password": alice.password}
    fields = {f"setting:{key}": value for key, value in fields.items()}
    assert "Tick the box" in (await owner.submit(login, fields)).text
    assert not logins(front)
    assert await led_to(owner, login, fields | {"agreed": "on"}) == f"{login}/share"
    await owner.submit(login, fields | {"agreed": "on"})
    stale = await owner.submit(f"{login}/share", {"login": "1", "choice": "busy"})
    assert "logged in anew since" in stale.text


async def test_a_link_that_fails_is_shown_again_without_its_password(owner):
    for login in ("alice:s3cret", "alice:s3/cret"):
        page = await owner.submit("/setup", {"address": f"https://{login}@down.test/dav"})
        assert 'value="https://alice@down.test/dav"' in page.text
        assert "cret" not in page.text


async def test_microsoft_is_walked_through(home, owner):
    with microsoft_standin.running() as microsoft:
        login = await led_to(owner, "/setup", {"address": "someone@outlook.com"})
        assert "App registrations" in await owner.text(login)
        fields = {f"setting:{key}": value for key, value in microsoft.settings.items()}
        waiting = await led_to(owner, login, fields)
        link = re.search(r'href="([^"]+)" target="_blank"', (await owner.get(waiting)).text)[1]
        async with httpx.AsyncClient(follow_redirects=True) as browser:
            await browser.get(unescape(link))
        while "Step 3" not in (await owner.submit(waiting, follow_redirects=True)).text:
            assert "has not arrived" in await owner.text(waiting, waited="yes")
        assert accounts(home) == []
        last = {"calendar": "0", "assistant": "False assistant", "choice": "create"}
        done = await owner.text(await led_to(owner, f"{login}/share", last))
    assert "is added" in done
    (share,) = shares(home)["assistant"]
    assert re.fullmatch(r"microsoft/calendar.*=details,create", share)


async def test_the_account_form_shows_the_server_that_it_finds(home, owner, alice, front):
    fields = {"name": "home", "setting:username": alice.name, "setting:password": alice.password}
    found = await owner.submit("/providers/caldav", fields)
    url = re.search(r'value="(https://dav.example.test[^"]*)"', found.text)[1]
    assert (logins(front), accounts(home)) == ([], [])
    await owner.submit("/providers/caldav", fields | {"setting:url": url})
    assert "Make the calendar" in await owner.text("/accounts/home")
    await owner.submit("/accounts/home/calendars", {"name": "Trips"})
    again = await owner.submit("/accounts/home/calendars", {"name": "Trips"})
    assert "has that name already" in again.text
    names = [calendar.name for calendar in home.gateway.accounts.directory.calendars()]
    assert sorted(names) == ["Health", "Trips", "Work"]
