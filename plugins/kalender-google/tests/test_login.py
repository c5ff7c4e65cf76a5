import asyncio
import subprocess
import sys
from urllib.parse import parse_qsl, urlsplit

import pytest

import kalender_google as plugin
from google_standin.account import opened
from kalender.provider import LoginRequired, ProviderError
from kalender.provider.http import new_client
from kalender_google import Settings


async def log_in(given, tamper=None):
    settings = Settings(**given)
    login = await plugin.begin_login(settings, "http://127.0.0.1:8766/")
    async with new_client() as browser:
        back = (await browser.get(login.url)).headers["location"]
    redirect = dict(parse_qsl(urlsplit(back).query)) | (tamper or {})
    return await plugin.finish_login(settings, login, redirect)


def scopes(credentials):
    return {scope.rpartition("/")[2] for scope in credentials["scope"].split()}


def refreshes(google):
    return sum(request.path == "/token" for request in google.requests)


async def saved(account):
    async def same(credentials):
        return credentials

    return await account.context.renew(same)


async def test_a_login_opens_the_account(google, route):
    credentials = await log_in(google.settings(route))
    extra = {"calendar.events.freebusy", "calendar.app.created"} if route == "api" else set()
    assert scopes(credentials) == {"calendar.calendarlist.readonly", "calendar.events"} | extra
    async with opened(google.settings(route), credentials) as account:
        assert account.calendar.capabilities.write


async def test_a_read_only_login_asks_for_no_more(google, route):
    settings = google.settings(route) | {"read_only": "true"}
    credentials = await log_in(settings)
    assert not {"calendar.events", "calendar.app.created"} & scopes(credentials)
    async with opened(settings, credentials) as account:
        assert not account.calendar.capabilities.write
        assert not account.calendar.capabilities.respond
        assert await account.events() == []


async def test_flags_follow_what_was_granted(google):
    google.oauth.withheld = {"calendar.events.freebusy"}
    async with opened(google.settings(), await log_in(google.settings())) as account:
        assert not account.calendar.capabilities.free_busy


async def test_pasted_settings_lose_their_white_space(google):
    given = google.settings()
    padded = {name: f" {given[name]}\n" for name in ("client_id", "client_secret")}
    assert "refresh_token" in await log_in(given | padded | {"route": "API "})


async def test_a_failed_login_names_its_cause(google):
    with pytest.raises(LoginRequired, match="does not belong to this login"):
        await log_in(google.settings(), {"state": "änother"})
    with pytest.raises(LoginRequired, match="code has expired"):
        await log_in(google.settings(), {"code": "4/old"})
    with pytest.raises(LoginRequired, match="client_secret"):
        await log_in(google.settings() | {"client_secret": "wrong"})
    with pytest.raises(ProviderError, match="no token"):
        await log_in(google.settings() | {"token_url": f"{google.url}/elsewhere"})
    google.oauth.withheld = {"calendar.events"}
    with pytest.raises(LoginRequired, match="tick the boxes"):
        await log_in(google.settings())
    google.oauth.refuses = True
    with pytest.raises(LoginRequired, match="refused"):
        await log_in(google.settings())


async def test_many_rejected_requests_share_one_refresh(google, account):
    before = await saved(account)
    google.expire_access_tokens()
    await asyncio.gather(*(account.events() for _ in range(4)))
    after = await saved(account)
    assert refreshes(google) == 1
    assert after["access_token"] != before["access_token"]
    assert after["refresh_token"] == before["refresh_token"]


async def test_a_rotated_token_is_saved(google):
    google.oauth.rotates = True
    async with opened(google.settings(), google.credentials() | {"expires_at": "0"}) as account:
        google.expire_access_tokens()
        await account.events()
        assert refreshes(google) == 2
        assert list(google.oauth.refresh_tokens) == [(await saved(account))["refresh_token"]]


async def test_another_process_may_have_refreshed(google, account):
    async def theirs(credentials):
        return google.credentials()

    google.revoke()
    await account.context.renew(theirs)
    assert await account.events() == []
    assert refreshes(google) == 0


async def test_an_expired_grant_names_the_testing_trap(google, account):
    google.revoke()
    with pytest.raises(LoginRequired, match="7 days"):
        await account.events()


async def test_a_401_is_resent_once_only(google, account):
    google.requests.clear()
    google.fail(401, "authError", count=3)
    with pytest.raises(LoginRequired):
        await account.events()
    assert [request.path == "/token" for request in google.requests] == [False, True, False]


async def test_only_the_rest_route_gets_advice(google):
    assert "requires that" in await plugin.advise(Settings(**google.settings("api")))
    assert await plugin.advise(Settings(**google.settings("mcp"))) == ""


async def test_there_is_no_device_login_and_the_route_is_asked_for():
    info = await plugin.describe()
    assert info.login_methods == ("browser",)
    required = [name for name, field in info.settings.model_fields.items() if field.is_required()]
    assert required == ["client_id", "client_secret", "route"]


def test_describing_imports_no_sdk():
    script = (
        "import asyncio, sys, kalender_google; asyncio.run(kalender_google.describe());"
        "print(sorted({'googleapiclient', 'httplib2', 'mcp'} & sys.modules.keys()))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"
