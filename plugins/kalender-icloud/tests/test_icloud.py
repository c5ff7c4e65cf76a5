import re

import pytest

import kalender_icloud
from kalender.provider import LoginRequired, ProviderError, Throttled
from kalender.testing import ProviderContract, Subject
from support.dav import NOON, fields, ics
from support.proxy import rewrite, status


class TestContract(ProviderContract):
    @pytest.fixture(scope="class")
    @staticmethod
    def alice(cyrus):
        return cyrus.user()

    @pytest.fixture
    def subject(self, alice, front):
        settings = alice.settings | {"url": front.url}
        return Subject(
            plugin=kalender_icloud,
            settings=settings,
            calendar="Default",
            new_calendars=True,
            guest="guest@outside.example",
            page_size=3,
        )


@pytest.mark.parametrize("domain", ["icloud.com", "icloud.com.cn"])
async def test_calendars_are_read_and_written_on_the_numbered_host(domain, connect, alice, front):
    alice.calendar("work")
    account = await connect(domain=domain, password=f" {alice.password}\n")
    await account.call("create_event", fields=fields("Dentist"))
    assert await account.titles() == ["Dentist"]
    assert front.requests[0].headers["host"] == f"caldav.{domain}"
    hosts = {request.headers["host"] for request in front.seen(path="/work/")}
    assert hosts == {f"p42-caldav.{domain}"}


@pytest.mark.parametrize(
    "origin",
    [
        "http://p42-caldav.icloud.com",
        "https://p42-caldav.icloud.com.example.test",
        "https://p42-caldav.icloud.com.cn",
        "https://www.icloud.com",
    ],
)
async def test_the_password_goes_to_no_other_host(origin, connect, front):
    front.use(rewrite(lambda b: b.replace(b"https://p42-caldav.icloud.com:443", origin.encode())))
    with pytest.raises(ProviderError, match=f"points to {origin},"):
        await (await connect()).calendars()
    assert {request.headers["host"] for request in front.requests} == {"caldav.icloud.com"}


async def test_a_redirect_to_plain_http_is_refused(connect, front):
    front.use(status(301, location="http://caldav.icloud.com/plain/"))
    with pytest.raises(ProviderError, match="https to http"):
        await (await connect()).calendars()
    assert not front.seen(path="/plain/")


async def test_an_event_of_no_length_is_written_with_an_end(connect, alice, front):
    alice.calendar("work")
    event = await (await connect()).call("create_event", fields=fields("Pill", end=NOON))
    assert (event.start, event.end) == (NOON, NOON)
    assert b"\nDTEND;TZID=Europe/Berlin:" in front.seen("PUT")[0].body


async def test_flags(connect):
    [calendar] = (await (await connect()).calendars()).values()
    flags = calendar.capabilities
    assert (flags.all_day_free, flags.write, flags.invite) == (False, True, True)
    assert (flags.respond, flags.free_busy) == (False, False)


async def test_reminder_lists_are_left_out_by_kind_not_by_name(connect, alice):
    alice.calendar("tasks", name="Shopping", components=["VTODO"])
    alice.calendar("events", name="Reminders")
    calendars = await (await connect()).calendars()
    assert "Reminders" in calendars
    assert "Shopping" not in calendars


async def test_a_subscription_is_unreadable_not_empty(connect, alice, front):
    alice.calendar("holidays")
    kind = re.compile(rb"(/holidays/</d:href>.*?)<c:calendar/>", re.S)
    front.use(rewrite(lambda body: kind.sub(rb"\1<cs:subscribed/>", body)), method="PROPFIND")
    account = await connect()
    holidays = (await account.calendars())["Holidays"]
    assert "provider feed" in holidays.problem
    assert not holidays.capabilities.write
    with pytest.raises(ProviderError, match="subscription"):
        await account.listing(holidays)


async def test_pauses_grow_while_icloud_throttles(connect, front):
    account = await connect()

    async def pause(retry_after):
        front.use(status(503, retry_after=retry_after), times=1)
        with pytest.raises(Throttled) as throttled:
            await account.calendars()
        return throttled.value.retry_after

    assert [await pause(asked) for asked in ("1", "", "1", "30")] == [2, 4, 8, 30]
    assert len(front.requests) == 4
    await account.calendars()
    assert await pause("1") == 2


async def test_a_refused_login_points_to_app_passwords(connect):
    with pytest.raises(LoginRequired, match="app-specific password"):
        await (await connect(password="the main one")).calendars()


@pytest.mark.parametrize("organizer", [";EMAIL={0.address}:/aBc/principal/", ":{1}"])
async def test_the_owner_is_known_behind_a_principal_path(organizer, connect, alice, front):
    line = "ORGANIZER" + organizer.format(alice, f"/dav/principals/user/{alice.name}/")
    alice.calendar("work").put("a.ics", ics("Mine"))
    front.use(rewrite(lambda body: body.replace(b"SUMMARY", line.encode() + b"\r\nSUMMARY")))
    account = await connect()
    [event] = await account.events()
    assert event.organizer.is_owner
    assert (await account.change("update_event", event, fields={"title": "New"})).title == "New"
