import asyncio
import re

import httpx
import pytest
from sqlalchemy import select

from kalender.errors import OwnerError
from kalender.store.tables.web import owner_keys
from kalender.web import expiry
from kalender.web.sessions import login_link, set_password

PASSWORD = "caf\u00e9 au lait, please"


async def is_in(visitor):
    return (await visitor.get("/log")).status_code == 200


async def test_a_link_survives_previews_and_works_once(home, stranger, visitor):
    key = await stranger.link_key()
    for method in ("HEAD", "GET", "GET"):
        assert (await stranger.request(method, "/login", params={"key": key})).status_code == 200
    assert not await is_in(stranger)
    await stranger.post("/login", data={"key": key})
    assert await is_in(stranger)
    again = await visitor(home).post("/login", data={"key": key})
    assert (again.status_code, dict(again.cookies)) == (403, {})
    assert "has been used" in again.text


async def test_one_of_many_racing_browsers_gets_in(two_processes):
    key = await two_processes[0].link_key()
    tries = [host.post("/login", data={"key": key}) for host in two_processes * 4]
    assert sorted(r.status_code for r in await asyncio.gather(*tries)) == [303] + [403] * 7


async def test_links_and_sessions_expire_and_are_removed(home, owner, stranger, monkeypatch):
    monkeypatch.setattr(expiry, "EXPIRED_KEPT", 0)
    key = await stranger.link_key()
    home.clock.advance(15 * 60)
    assert (await stranger.post("/login", data={"key": key})).status_code == 403
    assert await is_in(owner)
    home.clock.advance(14 * 86_400)
    assert not await is_in(owner)
    await stranger.link_key()
    assert (
        len(home.gateway.store.read(select(owner_keys).where(owner_keys.c.kind != "browser"))) == 1
    )


async def test_logging_out_ends_the_session_itself(owner, stranger):
    stranger.cookies, stranger.root = dict(owner.cookies), f"/c/{'0' * 32}"
    assert not await is_in(stranger)
    stranger.root = owner.root
    assert await is_in(stranger)
    await owner.submit("/logout")
    assert not await is_in(stranger)


async def test_neither_a_token_nor_a_link_is_a_session(home, owner, stranger):
    token = await home.token(await home.assistant())
    (cookie,), stranger.root = owner.cookies, owner.root
    stranger.headers["authorization"] = f"Bearer {token}"
    for value in (token, await stranger.link_key()):
        stranger.cookies = {cookie: value}
        assert not await is_in(stranger)
    for field in ("key", "password"):
        assert (await stranger.post("/login", data={field: token})).status_code == 403


async def test_every_page_needs_the_owner_and_every_form_its_key(owner, stranger):
    public = re.compile(r"/(mcp|healthz|\.well-known|register|token|revoke|static|link/|c/|login$)")
    routes = [route for route in owner.app.routes if not public.match(route.path)]
    assert len(routes) > 30
    for route in routes:
        path, method = re.sub(r"{\w+}", "x", route.path), max(route.methods - {"HEAD"})
        turned_away = await stranger.request(method, path)
        assert turned_away.headers["location"].startswith("/login"), path
        if method == "POST":
            neighbour = {"origin": "http://127.0.0.1:9999"}
            assert (await owner.post(path)).status_code == 403, path
            assert (await owner.post(path, data={"csrf": "\u00e9"})).status_code == 403, path
            assert (await owner.submit(path, headers=neighbour)).status_code == 403, path


async def test_a_login_leads_only_to_this_server(stranger):
    async def reached(wanted):
        fields = {"key": await stranger.link_key(), "next": wanted}
        return (await stranger.post("/login", data=fields)).headers["location"][
            len(stranger.root) :
        ]

    assert await reached("/log?tool=a") == "/log?tool=a"
    for start in ("https://", "//", "/\\", "/\t/"):
        assert await reached(f"{start}other.example") == "/", start


async def test_a_link_can_be_pasted_under_another_loopback_name(home, stranger):
    link = await login_link(home.gateway, stranger.address)
    stranger.base_url = "http://localhost:8765"
    assert 'name="key"' in await stranger.text("/login")
    await stranger.post("/login", data={"key": f" {link}\n"})
    assert await is_in(stranger)


async def test_a_form_sent_after_the_login_ended_says_that_nothing_was_done(home, owner):
    access = await home.gateway.accesses.create("Helper", [])
    home.clock.advance(14 * 86_400)
    page = await owner.submit(f"/accesses/{access.id}/revoke", follow_redirects=True)
    assert "that was not done" in page.text
    assert home.gateway.accesses.all() == [access]


async def test_a_password_lets_the_owner_in_until_it_is_removed(home, owner, stranger):
    with pytest.raises(OwnerError, match="12 characters"):
        await set_password(home.gateway, "short")
    assert await is_in(owner)
    await set_password(home.gateway, PASSWORD)
    assert not await is_in(owner)
    await stranger.post("/login", data={"password": "cafe\u0301 au lait, please "})
    assert await is_in(stranger)
    await set_password(home.gateway, None)
    assert not await is_in(stranger)
    for typed in (PASSWORD, ""):
        assert (await stranger.post("/login", data={"password": typed})).status_code == 403


async def test_guesses_are_throttled_across_processes(two_processes, quick_hashing):
    owner, other = two_processes
    await set_password(owner.home.gateway, PASSWORD)
    owner.root = ""
    guesses = [host.post("/login", data={"password": "guess"}) for host in two_processes * 4]
    assert sorted(r.status_code for r in await asyncio.gather(*guesses)) == [403] * 5 + [429] * 3
    assert (await other.post("/login", data={"password": PASSWORD})).status_code == 429
    assert (await owner.log_in()).status_code == 303, "a link still works"
    other.home.clock.advance(60)
    assert (await other.post("/login", data={"password": PASSWORD})).status_code == 303


@pytest.fixture
async def browser_at(home, visitor, quick_hashing):
    await set_password(home.gateway, PASSWORD)

    def make(client, address="https://kalender.example"):
        made = visitor(home, address)
        made._transport = httpx.ASGITransport(made.app, client=(client, 1))
        return made

    return make


async def tried(browser, password="guess", **fields):
    return (await browser.post("/login", data={"password": password, **fields})).status_code


async def guesses_taken(browser):
    """By a stranger who comes back with a new cookie each time."""
    for count in range(100):
        browser.cookies = {"__Host-kalender-browser": f"new {count}"}
        if await tried(browser) == 429:
            return count
    raise AssertionError("guesses are not bounded")


async def test_a_stranger_uses_up_only_their_own_address(browser_at):
    assert await guesses_taken(browser_at("2001:db8:0:1::1")) == 15
    assert await guesses_taken(browser_at("2001:db8:0:1::2")) == 0
    assert await tried(browser_at("2001:db8:0:2::1"), PASSWORD) == 303
    assert await guesses_taken(browser_at("2001:db8:0:3::1")) == 10
    assert await tried(browser_at("203.0.113.7"), PASSWORD) == 303


async def test_a_script_behind_the_same_tunnel_does_not_stop_a_new_browser(browser_at):
    statuses = [await tried(browser_at("127.0.0.1")) for _ in range(7)]
    assert statuses == [403] * 5 + [429] * 2
    await (mine := browser_at("127.0.0.1")).get("/login")
    assert await tried(mine, PASSWORD) == 303


async def test_a_known_browser_gets_in_when_all_guesses_are_used_up(browser_at):
    mine, local = browser_at("10.0.0.1"), browser_at("127.0.0.1", "http://127.0.0.1:8765")
    for browser in (mine, local):
        await browser.log_in()
        await browser.submit("/logout")
    assert sum([await guesses_taken(browser_at(f"10.0.{n}.1")) for n in range(5)]) == 50
    assert await tried(browser_at("203.0.113.7"), PASSWORD) == 429
    assert (await tried(mine, PASSWORD), await tried(local, PASSWORD)) == (303, 303)
    del mine.cookies["__Host-kalender-session"]
    assert [await tried(mine) for _ in range(6)] == [403] * 5 + [429]


async def test_logins_recover_once_a_clock_that_ran_ahead_is_put_right(
    home, stranger, visitor, quick_hashing
):
    await set_password(home.gateway, PASSWORD)
    await (before := visitor(home)).log_in()
    home.clock.advance(365 * 86_400)
    await (meanwhile := visitor(home)).log_in()
    key = await stranger.link_key()
    for _ in range(6):
        refused = await stranger.post("/login", data={"password": "guess"})
    assert refused.status_code == 429
    home.clock.advance(-365 * 86_400)
    assert (await is_in(before), await is_in(meanwhile)) == (True, False)
    assert (await stranger.post("/login", data={"key": key})).status_code == 403
    assert (await stranger.post("/login", data={"password": PASSWORD})).status_code == 303


async def test_nobody_else_chooses_the_path_of_the_cookie(home, visitor):
    lured, direct = visitor(home), visitor(home, "https://kalender.example")
    lured.root = known = f"/c/{'0' * 32}"
    await lured.log_in()
    assert lured.root != known
    direct.base_url = direct.headers["origin"] = "http://localhost:8765"  # Past the proxy.
    for browser in (lured, direct):
        cookie = (await browser.log_in()).headers["set-cookie"]
        assert re.search(r"Path=/c/[0-9a-f]{32}/;", cookie)
