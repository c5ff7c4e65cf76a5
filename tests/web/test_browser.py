"""The console in Chromium, and OAuth with the mcp package's own client."""

import asyncio
import re
import shutil
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import httpx
import httpx2
import pytest
from mcp import Client
from mcp.client.oauth import BrowserAuth, OAuthError
from mcp.client.streamable_http import streamable_http_client
from playwright.async_api import expect
from sqlalchemy import insert

from kalender.actions.owner.accesses import create_link, format_share
from kalender.actions.preferences import set_preferences
from kalender.gate.masks import EVERY, Mask
from kalender.store.tables.core import access_log
from kalender.sync import manage
from kalender.web.sessions import login_link, set_password
from support.home import HOUR
from support.toy import event_file

MARKUP = """<img src=x id=planted>"'><b id=planted>"""


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


async def authorize_path(site, **described):
    """Where a client that has registered so sends the owner."""
    async with httpx.AsyncClient() as http:
        client_id = (await http.post(f"{site}/register", json=described)).json()["client_id"]
    return f"/authorize?client_id={client_id}&response_type=code&code_challenge={'a' * 43}"


@pytest.fixture
def neighbour():
    """Another web server on loopback: its address, and each request's path and headers."""
    received = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            received.append((self.path, self.headers))
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{server.server_port}", received
        server.shutdown()


async def test_back_after_logging_in_leads_to_the_console(home, site, tab):
    link = await login_link(home.gateway, site)
    await tab.goto(f"{site}/login")
    for pasted in "a wrong link", link:
        await tab.get_by_label("Link").fill(pasted)
        async with tab.expect_navigation():
            await button(tab, "Use the link").click()
    await tab.go_back(wait_until="commit")
    await button(tab, "Log out").click()
    await expect(tab.get_by_text("You are logged out")).to_be_visible()

    await tab.goto(link := await login_link(home.gateway, site))
    await button(tab, "Open the console").click()
    await tab.wait_for_url(f"{site}/c/*/")
    await tab.go_back(wait_until="commit")
    await expect(button(tab, "Log out")).to_be_visible()
    await button(tab, "Log out").click()
    await expect(tab.get_by_text("You are logged out")).to_be_visible()
    await tab.goto(link, wait_until="commit")
    await tab.wait_for_url(f"{site}/c/*/login?spent=yes")
    await expect(tab.get_by_role("status")).to_contain_text("has been used")


async def test_back_after_a_refused_backup_shows_its_form(page):
    await page.goto(f"{page.url}maintenance")
    await page.get_by_label("Passphrase", exact=True).fill("one")
    await page.get_by_label("Passphrase again").fill("two")
    await button(page, "Download a backup").click()
    await expect(page.get_by_role("alert")).to_contain_text("same passphrase")
    await page.get_by_role("link", name="Log", exact=True).click()
    await page.go_back()
    await expect(button(page, "Download a backup")).to_be_visible()


async def test_the_next_preset_puts_back_what_the_last_one_overwrote(page, calendars):
    await page.goto(f"{page.url}accesses/new")
    work = page.get_by_role("group", name="me/work")
    await work.get_by_role("radio", name="title").check()
    await work.get_by_label("create").check()
    await page.get_by_label("Looks back").fill("3d")
    for preset in "Manage, but ask me", "Find times", "Working hours", "Manage, but ask me":
        async with page.expect_navigation():
            await button(page, preset).click()
        await expect(page.get_by_label("Ask me")).to_have_value("risky")
        await expect(work.get_by_label("create")).to_be_checked()
        await expect(work.get_by_label("change")).to_be_checked(checked="Manage" in preset)
    for label, value in {"Looks back": "3d", "Looks ahead": "", "these hours": ""}.items():
        await expect(page.get_by_label(label)).to_have_value(value)
    await page.get_by_label("Ask me").select_option("always")
    async with page.expect_navigation():
        await button(page, "Manage, but ask me").click()
    await expect(page.get_by_label("Ask me")).to_have_value("always")


async def test_the_navigation_fills_its_rows_evenly(page):
    tops = "links => links.map(link => link.offsetTop)"
    whole = "links => links.every(link => link.scrollWidth <= link.clientWidth)"
    for width in (320, 360, 520, 840, 900, 940, 1260, 1280):
        await page.set_viewport_size({"width": width, "height": 700})
        rows = Counter(await page.locator(".bar nav a").evaluate_all(tops))
        assert len(set(rows.values())) == 1, width
        assert await page.locator(".bar nav a").evaluate_all(whole), width
        assert await page.evaluate("document.documentElement.scrollWidth") <= width


async def test_no_other_port_gets_the_cookie_or_its_path(home, site, tab, neighbour):
    page, (address, received) = tab, neighbour
    await page.goto(await login_link(home.gateway, site))
    await button(page, "Open the console").click()
    await page.wait_for_url(f"{site}/c/*/")
    secret = page.url.split("/")[-2]
    asking = await authorize_path(site, redirect_uris=[f"{address}/callback"])
    await page.goto(site + asking)
    await button(page, "Deny").click()
    await page.wait_for_url(f"{address}/callback?error=*")
    for path in ("/", "/login", "/accesses", "/authorize", "/c/"):
        await page.goto(address + path)
        assert await page.evaluate("localStorage.length + document.cookie") == "0"
    assert len(received) >= 6
    assert not [headers for _, headers in received if "cookie" in headers or secret in str(headers)]
    await page.goto(f"{site}/log")
    await expect(page.get_by_role("heading", name="Access log")).to_be_visible()


async def test_a_page_on_loopback_calls_the_tools_but_not_the_console(home, site, page, neighbour):
    token, console = await home.token(await home.assistant()), page.url
    call = """async ([url, token]) => {
        const answer = await fetch(url, {
            method: "POST",
            headers: {"Authorization": `Bearer ${token}`, "Content-Type": "application/json",
                "Accept": "application/json, text/event-stream",
                "MCP-Protocol-Version": "2025-06-18"},
            body: JSON.stringify({jsonrpc: "2.0", id: 1, method: "tools/list"}),
        });
        return answer.headers.get("WWW-Authenticate") ?? await answer.text();
    }"""
    await page.goto(neighbour[0])
    assert "list_calendars" in await page.evaluate(call, [f"{site}/mcp", token])
    assert "resource_metadata" in await page.evaluate(call, [f"{site}/mcp", "expired"])
    read = "url => fetch(url, {credentials: 'include'}).then(() => 'read', () => 'refused')"
    assert await page.evaluate(read, console) == "refused"


async def test_from_one_address_to_revoking(home, site, tab, calendars):
    asked, seen = asyncio.Queue(), []

    async def approve():
        await tab.set_viewport_size({"width": 360, "height": 700})
        await tab.goto(await asked.get())
        await expect(tab.get_by_text("An assistant asks to connect")).to_be_visible()
        await tab.goto(await login_link(home.gateway, site))
        await button(tab, "Open the console").click()
        await expect(tab.get_by_role("heading", name="Connect Helper to")).to_be_visible()
        await expect(tab.get_by_text("a program on this device")).to_be_visible()
        await expect(tab.get_by_role("radio", name="not shared", checked=True)).to_have_count(3)
        for calendar, level in (("me/work", "title"), ("me/family", "busy")):
            await tab.get_by_role("group", name=calendar).get_by_role("radio", name=level).check()
        await expect(tab.get_by_role("checkbox", name="create")).to_have_count(2)
        await button(tab, "Allow").click()

    async def open_url(url):
        if home.gateway.log.calls():
            raise PermissionError("only the first call may ask for consent")
        await asked.put(url)

    async def note(response):
        seen.append((response.status_code, response.request.headers.get("authorization")))

    async def read():
        async with Client(streamable_http_client(f"{site}/mcp", http_client=http)) as client:
            week = {"from": "2030-03-04", "to": "2030-03-10"}
            events = (await client.call_tool("get_availability", week)).structured_content["events"]
        return [(event["calendar_id"], event.get("title")) for event in events]

    auth = BrowserAuth("Helper", open_url=open_url)
    async with httpx2.AsyncClient(auth=auth, event_hooks={"response": [note]}) as http:
        first, _ = await asyncio.gather(read(), approve())
        work = [("me/work", title) for title in ("Planning", "Interview", None)]
        assert first == [*work, ("me/family", None)]

        _, old_token = seen[-1]
        home.clock.advance(3601)
        assert await read() == first
        _, new_token = seen[-1]
        assert new_token != old_token

        await tab.goto(f"{site}/accesses")
        await tab.get_by_role("link", name="Helper").click()
        await button(tab, "Revoke…").click()
        await button(tab, "Revoke").click()
        await expect(tab.get_by_text("Helper is revoked")).to_be_visible()
        with pytest.raises(OAuthError, match="open_url"):
            await read()
        assert seen[-1] == (401, new_token)


async def test_the_week_is_a_grid_and_on_a_phone_an_agenda(calendars, page):
    async def boxes():
        names = ("Planning", "Interview", "Salary talk")
        return [await page.get_by_role("button", name=name).bounding_box() for name in names]

    planning, interview, tuesday = await boxes()
    hour = interview["y"] - planning["y"]
    assert planning["x"] + planning["width"] <= interview["x"] < tuesday["x"]
    assert planning["y"] - tuesday["y"] == pytest.approx(hour, abs=1)
    assert planning["height"] == pytest.approx(2 * hour, abs=3)
    await page.set_viewport_size({"width": 360, "height": 700})
    listed = await boxes()
    assert len({box["x"] for box in listed}) == 1
    assert [box["y"] for box in listed] == sorted({box["y"] for box in listed})


async def test_search_and_preferences(home, calendars, page):
    await page.get_by_role("searchbox").fill("rust")
    await page.keyboard.press("Enter")
    await page.get_by_text("Interview").click()
    await expect(page.get_by_text("Ask about Rust")).to_be_visible()

    await page.get_by_role("link", name="Preferences").click()
    await page.get_by_label("Hours").fill("9-5")
    await page.get_by_label("New events go to").select_option("me/family")
    await button(page, "Save").click()
    await expect(page.get_by_role("alert")).to_contain_text("24-hour clock")
    await set_preferences(home.gateway.store, buffer=15)  # As from another tab.
    await page.get_by_label("Hours").fill("09:00-17:00")
    await button(page, "Save").click()
    await expect(page.get_by_role("status")).to_contain_text("Saved")
    listed = await (await home.assistant("me=busy,create")).list_calendars()
    assert listed["preferences"] == {
        "hours": "09:00-17:00",
        "buffer_minutes": 15,
        "default_calendar_id": "me/family",
    }
    await page.get_by_role("link", name="Free", exact=True).click()
    await expect(page.get_by_text("Mon 4 Mar 2030, 12:15 to 17:00")).to_be_visible()


async def test_the_keyboard_alone_will_do(home, site, tab, calendars, quick_hashing):
    async def tab_to(target):
        await target.wait_for()
        for _ in range(40):
            await tab.keyboard.press("Tab")
            if await target.evaluate("element => element.matches(':focus-visible')"):
                return
        pytest.fail("the keyboard does not get there")

    await set_password(home.gateway, "a long enough password")
    await tab.goto(f"{site}/accesses/new")
    await expect(tab.get_by_label("Password")).to_be_focused()
    await tab.keyboard.type("a long enough password\n")
    await tab_to(tab.get_by_role("group", name="me/diary").get_by_label("not shared"))
    for key in ("ArrowRight", "ArrowRight", "Tab", "Space"):
        await tab.keyboard.press(key)
    await tab_to(tab.get_by_label("Name", exact=True))
    await tab.keyboard.type("Helper\n")
    await tab_to(tab.get_by_role("link", name="See its week"))
    (share,) = home.gateway.accesses.named("Helper").shares.values()
    assert (share.calendar_id, share.level, share.permissions) == ("me/diary", "title", {"create"})
    await tab.keyboard.press("Enter")
    await tab_to(tab.get_by_role("button", name="Therapy"))
    await tab.keyboard.press("Enter")
    await expect(tab.get_by_role("dialog")).to_contain_text("Thu 7 Mar 2030, 08:00 to 09:00")


async def click_twice(page, name):
    """Click, and again after 300 ms, on a line that takes 200 ms for each request."""
    line = await page.context.new_cdp_session(page)
    await button(page, name).scroll_into_view_if_needed()
    box = await button(page, name).bounding_box()
    slow = {"offline": False, "latency": 200, "downloadThroughput": -1, "uploadThroughput": -1}
    await line.send("Network.enable")
    await line.send("Network.emulateNetworkConditions", slow)
    async with page.expect_event("load"):
        for pause in (0.3, 0):
            await page.mouse.click(box["x"] + 9, box["y"] + 9)
            await asyncio.sleep(pause)
    await line.detach()


async def test_a_second_click_and_back_give_the_first_result(home, site, tab, neighbour):
    client, received = neighbour
    await tab.goto(await login_link(home.gateway, site))
    await click_twice(tab, "Open the console")
    await expect(button(tab, "Log out")).to_be_visible()
    await tab.goto(f"{tab.url}providers/local")
    await tab.get_by_label("Account name").fill("mine")
    await click_twice(tab, "Add the account")
    await expect(tab.get_by_role("status")).to_contain_text("mine is connected")

    asking = await authorize_path(site, redirect_uris=[f"{client}/callback"])
    await tab.goto(site + asking)
    await tab.get_by_label("Name", exact=True).press("Enter")
    await expect(tab.get_by_role("alert")).to_contain_text("Nothing is shared")
    await tab.get_by_role("radio", name="title").check()
    await click_twice(tab, "Allow")
    await tab.wait_for_url(f"{client}/callback?code=*")
    assert [path for path, _ in received if "code=" in path] == [tab.url.removeprefix(client)]
    assert len(home.gateway.accesses.all()) == 1
    for _ in range(2):
        await tab.go_back()
        await expect(tab.get_by_role("heading", name="You have answered")).to_be_visible()


async def test_a_stale_page_and_a_reload_do_no_more_than_was_meant(home, site, page, calendars):
    accesses, assistant = home.gateway.accesses, await home.assistant("me=details,change")
    access = accesses.named(assistant.name)
    await page.goto(f"{page.url}accesses/{access.id}")
    await home.reshare(assistant, "me/work=details,change,invite", "me/family=details")
    await page.get_by_label("Last day").fill("2030-04-01")
    await page.get_by_role("group", name="me/work").get_by_role("radio", name="title").check()
    await page.get_by_role("group", name="me/family").get_by_label("private").check()
    await button(page, "Save").click()
    await expect(page.get_by_role("status")).to_be_in_viewport()
    saved = accesses.named(access.name)
    assert saved.expires
    assert list(map(format_share, saved.shares.values())) == [
        "me/family=details,private",
        "me/work=title,create,invite",
    ]

    await button(page, "Rotate…").click()
    await button(page, "Rotate").click()
    token = await page.get_by_label("Token").input_value()
    await page.reload()
    await page.get_by_role("link", name="Done").click()
    await page.go_back()
    await page.get_by_role("link", name="Done").press("Tab")
    await expect(page.get_by_label("Token")).to_be_focused()
    await expect(page.get_by_label("Token")).to_have_value(token)
    assert accesses.authenticate(token)
    await page.goto(page.url.partition("?")[0])
    await expect(page.get_by_role("heading", name=access.name)).to_be_visible()

    link = await create_link(accesses, access, site)
    await button(page, "Make a link").click()
    await expect(page.get_by_role("alert")).to_contain_text("a link meanwhile")
    async with httpx.AsyncClient() as http:
        assert (await http.get(link)).status_code == 200
        await button(page, "Replace the link…").click()
        await button(page, "Replace the link").click()
        await page.get_by_role("link", name="Done").wait_for()
        assert (await http.get(link)).status_code == 404


async def test_an_access_is_narrowed_on_a_phone_beside_its_week(home, page, calendars):
    await page.set_viewport_size({"width": 360, "height": 700})
    await page.goto(f"{page.url}accesses/new")
    await page.get_by_label("Name", exact=True).fill("Helper")
    await button(page, "Manage, but ask me").click()
    await expect(page.get_by_label("Ask me")).to_have_value("risky")
    await button(page, "Working hours").click()
    await expect(page.get_by_label("Looks back")).to_have_value("30d")
    diary = page.get_by_role("group", name="me/diary")
    await diary.get_by_role("radio", name="busy").check()
    await diary.get_by_label("Its name shows").fill("Other")
    await expect(page.get_by_label("Ask me")).to_be_hidden()
    await page.get_by_role("group", name="me/work").get_by_label("invite").check()
    await page.get_by_label("Ask me").select_option("risky")
    await expect(page.get_by_label("Name", exact=True)).to_have_value("Helper")
    await page.get_by_label("Name", exact=True).press("Enter")

    await page.locator("summary", has_text="me/work").click()
    mask = page.get_by_role("form", name="Mask of me/work")
    await mask.get_by_label("these words").fill("rust, go")
    await button(mask, "Save the mask").click()
    await expect(mask.get_by_role("alert")).to_contain_text("looks like a list")
    await mask.get_by_label("these words").fill("rust\ngo")
    await button(mask, "Save the mask").click()
    await expect(mask.get_by_role("status")).to_be_in_viewport()
    seen = ["Planning", *["Busy"] * 4]
    await expect(page.locator("#week .entry b")).to_have_text(seen)
    hidden = page.get_by_role("region", name="Hidden from it").locator(".row")
    await expect(hidden.filter(has_text="Interview")).to_contain_text("rust")
    await expect(hidden.filter(has_text="Swimming")).to_contain_text("09:00-17:00")

    access, helper = home.gateway.accesses.named("Helper"), home.connected("Helper")
    assert (access.ask, access.past_days, access.ahead_days) == ("risky", 30, 14)
    events = (await helper.get_availability(from_="2030-03-04", to="2030-03-10"))["events"]
    assert [event.get("title", "Busy") for event in events] == seen
    assert (await helper.list_calendars())["calendars"][0]["name"] == "Other"

    await button(page, "Make a link").click()
    link = await page.get_by_label("Link").input_value()
    await page.get_by_role("link", name="Done").click()
    await expect(page.get_by_text("never fetched")).to_be_visible()
    async with httpx.AsyncClient() as http:
        assert re.findall(r"SUMMARY:(\w+)", (await http.get(link)).text) == seen
        await page.reload()
        await expect(page.get_by_text("last fetched today")).to_be_visible()
        await button(page, "Revoke the link").click()
        await expect(page.get_by_text("link has stopped working")).to_be_visible()
        assert (await http.get(link)).status_code == 404


async def test_a_sync_is_previewed_before_it_shows_more(home, page, calendars, tmp_path):
    def levels():
        return [sync.rules.level for sync in manage.find(home.gateway.accounts)]

    await page.get_by_role("link", name="Syncs").click()
    await page.get_by_label("Source").select_option("me/family")
    await page.get_by_label("Target").select_option("me/work")
    await page.get_by_label("Copies show").select_option("title")
    await page.get_by_text("More rules").click()
    await page.get_by_label("these hours").fill("evenings")
    await button(page, "Preview").click()
    await expect(page.locator("form").get_by_role("alert")).to_be_focused()
    await expect(page.get_by_label("these hours")).to_have_value("evenings")
    await page.get_by_label("these hours").fill("")
    await button(page, "Preview").click()
    await expect(page.get_by_role("status")).to_contain_text("Swimming Wed 6 Mar 2030, 17:00")
    assert manage.find(home.gateway.accounts) == []
    await button(page, "Add the sync").click()
    await expect(page.get_by_role("status")).to_contain_text("The sync is added")
    assert levels() == ["title"]

    await page.get_by_role("link", name="Manage").click()
    await button(page, "Run now").click()
    await page.get_by_label("Copies show").select_option("details")
    await button(page, "Save").click()
    await expect(page.get_by_role("status")).to_contain_text("Swimming Pool")
    assert levels() == ["title"]
    await button(page, "Save").click()
    await expect(page.get_by_role("status")).to_contain_text("Saved")
    assert levels() == ["details"]
    await page.get_by_label("Copies show").select_option("busy")
    await button(page, "Save").click()
    await expect(page.locator("option[selected][value=busy]")).to_have_count(1)
    assert levels() == ["busy"], "showing less needs no preview"

    await button(page, "Run now").click()
    await expect(page.get_by_role("heading", name="The run")).to_be_visible()
    ran, state = page.url, page.locator(".heading .tag")
    for _ in range(2):  # Back leads to a page that was kept, whose buttons must act anew.
        await page.goto(ran)
        await button(page, "Pause").click()
        await expect(state).to_have_text("paused")
        await button(page, "Resume").click()
        await expect(state).to_have_text("pending")
    await button(page, "Run now").click()
    await expect(state).to_have_text("ok")
    shutil.rmtree(tmp_path / "calendars/family")
    home.clock.advance(61)
    await button(page, "Preview").click()
    await expect(page.get_by_role("status")).to_contain_text("cannot be read")
    await expect(state).to_have_text("failing")
    await page.get_by_label("Copies show").select_option("details")
    await button(page, "Save").click()
    await expect(page.get_by_role("heading", name="has no preview")).to_be_visible()
    async with page.expect_navigation():
        await button(page, "Save").click()
    assert levels() == ["busy"], "what could not be previewed is not saved"


async def test_a_removed_accounts_copies_go_with_it_or_later(home, page, calendars, tmp_path):
    def copies():
        return len(list((tmp_path / "calendars/diary").glob("*.ics"))) - 1

    accounts, root = home.gateway.accounts, page.url
    for name in ("club", "choir"):
        (source,) = await home.add_account("local", name)
        await (await home.assistant(f"{name}=details,create")).create_event(title=name, **HOUR)
        (sync,) = await manage.add(accounts, source, calendars["me/diary"], manage.Rules())
        await manage.run(accounts, sync)
    assert copies() == 2
    for name, keep in ("club", False), ("choir", True):
        await page.goto(f"{root}accounts/{name}")
        await button(page, "Remove…").click()
        await expect(page.get_by_role("dialog")).to_contain_text("wrote to me/diary are deleted")
        await page.get_by_label("Keep the copies").set_checked(keep)
        await button(page, "Remove").click()
        await expect(page.get_by_role("status")).to_contain_text("removed")
        assert copies() == 1
    await page.get_by_role("link", name="Syncs", exact=True).click()
    await page.get_by_label("Look in").select_option("me/diary")
    await button(page, "Count them").click()
    await expect(page.get_by_role("status")).to_contain_text("Leftover copies: 1")
    assert copies() == 1
    await button(page, "Delete them").click()
    await expect(page.get_by_role("status")).to_contain_text("Copies deleted: 1")
    assert copies() == 0


async def test_calendars_come_and_go_and_no_dead_right_is_given(
    home, site, page, calendars, tmp_path
):
    async def colours():
        await page.goto(f"{root}accesses/new")
        dots = "all => all.map(c => [c.innerText, getComputedStyle(c, ':before').backgroundColor])"
        return dict(await page.locator(".share .calendar").evaluate_all(dots))

    accesses, root = home.gateway.accesses, page.url
    before = await colours()
    people = await accesses.create("People", home.shares(["me/work=busy"]))
    url = await create_link(accesses, people, site)
    (feed,) = await home.add_account("feed", "holidays", url=url)
    after = await colours()
    assert before.items() < after.items()
    assert len(set(after.values())) == 4

    share = page.get_by_role("group", name=feed.calendar_id)
    await share.get_by_role("radio", name="details").check()
    await expect(share.locator(".permissions label")).to_have_text(["private"])
    await share.get_by_label("private").evaluate("box => { box.value = 'create' }")  # A stale page.
    await share.get_by_label("private").check()
    await page.get_by_label("Name", exact=True).fill("Helper")
    await button(page, "Make the access").click()
    await button(page, "Issue a token").wait_for()
    assert accesses.named("Helper").shares[feed.id].permissions == set()
    await accesses.set_expiry(accesses.named("Helper"), home.clock() - 1)
    await button(page, "Issue a token").click()
    await expect(page.get_by_role("alert")).to_contain_text("has expired")
    assert not re.search("kal_|kalender access", await page.content())

    await home.assistant("me/diary=busy")
    for name in ("family", "diary"):
        shutil.rmtree(tmp_path / "calendars" / name)
    home.clock.advance(61)
    await page.goto(root)
    await expect(page.locator(".note", has_text="me/family")).to_contain_text("Do not take its")
    for path in ("accesses/new", "syncs", "changes", "preferences", "accounts", "accesses"):
        await page.goto(root + path)
        assert "me/family" not in await page.content(), f"{path}: gone, and nobody misses it"
        assert await page.get_by_text("unreadable", exact=True).count() == (path == "accounts")
    await expect(page.get_by_text("me/diary (gone from its account)").first).to_be_visible()


async def test_the_log_offers_all_that_it_holds(home, page):
    quiet, root = await home.gateway.accesses.create("quiet", []), page.url
    await home.connected("quiet").refusal("search_events", query="x")
    await home.gateway.accesses.revoke(quiet)
    home.clock.advance(3000)
    now = home.clock()
    call = {"access": "", "access_name": "busy", "tool": "list_calendars", "calendars": ""}
    call |= {"outcome": "ok", "writes": False}
    newer = [call | {"id": str(n), "time": now - n} for n in range(2050)]
    await home.gateway.store.transact(lambda db: db.execute(insert(access_log), newer))
    rows = page.locator("tbody tr")
    await page.goto(f"{root}log?before=1")
    await expect(page.get_by_text("There is no older call")).to_be_visible()
    for name, choice in (
        ("Access", "quiet"),
        ("Tool", "search_events"),
        ("Outcome", "invalid_argument"),
        ("Outcome", "any refusal"),
    ):
        await page.get_by_label(name, exact=True).select_option(label=choice)
        async with page.expect_navigation():
            await button(page, "Filter").click()
        await expect(rows).to_contain_text(["quiet"])
        assert await rows.count() == 1
        await page.get_by_label(name, exact=True).select_option("")
    await page.goto(f"{root}log?access=busy&before={now - 1900.5}")
    await expect(rows).to_have_count(100)
    await page.get_by_role("link", name="Older calls").click()
    await expect(rows).to_have_count(49)


async def test_a_forced_run_asks_and_is_not_repeated_by_a_reload(home, page, calendars, tmp_path):
    async def publish_and_withdraw():
        file.write_bytes(event_file("Run", "20300305T070000", None, "RRULE:FREQ=DAILY;COUNT=25"))
        home.clock.advance(61)
        await manage.run(accounts, sync)
        file.unlink()
        home.clock.advance(61)

    accounts, file = home.gateway.accounts, tmp_path / "calendars/family/run.ics"
    (sync,) = await manage.add(
        accounts, calendars["me/family"], calendars["me/diary"], manage.Rules()
    )
    await publish_and_withdraw()
    await page.goto(f"{page.url}syncs/{sync.id}")
    await button(page, "Run now").click()
    await button(page, "Run it anyway…").click()
    await button(page, "Run it anyway").click()
    await expect(page.get_by_text("Copies to delete: 25, done: 25")).to_be_visible()
    await publish_and_withdraw()
    await page.reload()
    assert len(list((tmp_path / "calendars/diary").glob("*.ics"))) == 27

    await button(page, "Run now").click()
    await button(page, "Run it anyway…").click()
    (tmp_path / "calendars/family/Swimming.ics").unlink()
    home.clock.advance(61)
    await button(page, "Run it anyway").click()
    await expect(page.get_by_text("suddenly empty").first).to_be_visible()
    assert len(list((tmp_path / "calendars/diary").glob("*.ics"))) == 27, "more than was shown"


async def test_a_long_event_in_a_week_with_a_clock_change(home, page, calendars):
    assistant = await home.assistant("me/work=details,create")
    for title, start, end in (
        ("Trip", "28T18:00:00+01:00", "30T10:00:00+01:00"),
        ("Night shift", "31T01:00:00+01:00", "31T04:00:00+02:00"),
    ):
        await assistant.create_event(title=title, start=f"2030-03-{start}", end=f"2030-03-{end}")
    await page.goto(f"{page.url}?day=2030-03-31")
    times = ["from 18:00", "all day", "until 10:00", "01:00\N{EN DASH}04:00"]
    await expect(page.locator(".entry .time")).to_have_text(times)


async def test_text_stays_text_and_every_page_fits_a_phone(home, site, page, calendars):
    accounts, long = home.gateway.accounts, MARKUP + "w" * 200
    await accounts.directory.customise(calendars["me/work"], name=MARKUP)
    await accounts.directory.customise(calendars["me/family"], slug="w" * 48)
    assistant = await home.assistant("me/work=details,change", name=MARKUP)
    times = {"start": "2030-03-08T12:00:00+01:00", "end": "2030-03-08T13:00:00+01:00"}
    await assistant.create_event(title=long, location=long, description=long, **times)
    await assistant.send_feedback(message=long, category="bug")
    rules = manage.Rules(placeholder=MARKUP, skip=(f"</textarea>{MARKUP}",))
    (sync,) = await manage.add(accounts, calendars["me/work"], calendars["me/diary"], rules)
    asking = await authorize_path(
        site, client_name=long, redirect_uris=[f"https://a.example/{long}"]
    )
    access = home.gateway.accesses.named(MARKUP)
    await home.gateway.accesses.set_masks(access, {EVERY: Mask(words=(f"</textarea>{MARKUP}",))})
    await home.gateway.accesses.set_ask(access, "always")
    await assistant.refusal("create_event", title=f"{long}!", description=long, **times)
    access, (waiting,) = access.id, home.gateway.plans.store.pending()

    root = page.url.rstrip("/")
    await page.set_viewport_size({"width": 360, "height": 700})
    for path in (
        *("/", f"/?access={access}", "/accesses", "/accesses/new", f"/accesses/{access}"),
        *("/accounts", "/accounts/me", "/syncs", f"/syncs/{sync.id}", "/changes", "/log"),
        *("/search?words=planted&group_by=title", f"/free?hours={MARKUP}", "/preferences"),
        *("/pending", f"/pending/{waiting.id}"),
        *("/feedback", f"/accounts/`{MARKUP}`", f"/login?key={MARKUP}"),
        asking,
    ):
        await page.goto(root + path)
        assert "planted" in await page.content(), path
        assert await page.locator("#planted, script:not([src]), style, [style]").count() == 0, path
        assert await page.evaluate("document.documentElement.scrollWidth") <= 360, path
        for link in await page.locator(".bar nav a").all() if path == "/" else ():
            box = await link.bounding_box()
            assert min(box["width"], box["height"]) >= 44
