import secrets

import pytest

from kalender.provider import Forbidden, ProviderError, Unavailable, Unsupported
from support.proxy import lost_reply, status


async def create(account, name="Trips", key=None):
    key = key or secrets.token_hex(16)
    return await account.hooks.create_calendar(session=account.session, name=name, key=key)


async def test_a_lost_or_doubled_request_makes_one_calendar(server, connect, proxy):
    front, key = proxy(server.url), secrets.token_hex(16)
    account = await connect(server.user(), front)
    before = len(await account.calendars())
    front.use(lost_reply, method="MKCALENDAR", times=1)
    with pytest.raises(Unavailable):
        await create(account, "Trips", key)
    assert (await create(account, "Trips", key)).name == "Trips"
    front.use(lambda request, forward: forward(request) and forward(request), method="MKCALENDAR")
    assert (await create(account, "Club")).name == "Club"
    assert len(await account.hooks.list_calendars(session=account.session)) == before + 2


async def test_a_name_that_the_server_fails_at_leaves_nothing(xandikos, connect):
    account = await connect(xandikos.user())
    with pytest.raises(Unsupported, match="this name"):
        await create(account, "50% time")
    assert list(await account.calendars()) == ["calendar"]


async def test_a_refusal_says_what_to_do(account, front):
    front.use(status(403), method="MKCALENDAR")
    with pytest.raises(Forbidden, match="own app"):
        await create(account)


async def test_the_library_keeps_to_ca_file_and_the_trusted_hosts(dns, connect, alice, radicale):
    nas = dns.host("nas.example.test", radicale.url, trusted=False)
    other = dns.host("other.example.test", radicale.url)
    account = await connect(alice, url="nas.example.test", ca_file=nas.ca_file)
    assert (await create(account)).name == "Trips"
    nas.use(status(307, location="https://other.example.test/"), method="MKCALENDAR")
    with pytest.raises(ProviderError, match="password was not sent"):
        await create(account, "Club")
    assert not other.requests
