import pytest

from kalender.provider import Forbidden, Unavailable


def names(microsoft):
    return [each["name"] for each in microsoft.mailbox.calendars.values()]


async def test_a_lost_reply_makes_no_second_calendar(microsoft, account):
    microsoft.fail("POST", landed=True)
    with pytest.raises(Unavailable):
        await account.call("create_calendar", name="Trips")
    assert (await account.call("create_calendar", name="Trips")).key in microsoft.mailbox.calendars
    assert names(microsoft) == ["Calendar", "Trips"]


async def test_a_request_that_arrives_twice_succeeds(microsoft, account):
    microsoft.double("POST")
    assert (await account.call("create_calendar", name="Trips")).name == "Trips"
    assert names(microsoft) == ["Calendar", "Trips"]


async def test_a_login_for_reading_makes_none(microsoft, connect):
    account = await connect(credentials=microsoft.credentials("Calendars.Read"))
    with pytest.raises(Forbidden, match="read-only"):
        await account.call("create_calendar", name="Trips")
