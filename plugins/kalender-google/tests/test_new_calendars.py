import pytest

from google_standin.account import opened
from kalender.provider import Forbidden, LoginRequired, Unavailable, Unsupported


def names(google):
    return [each.summary for each in google.store.calendars.values()]


async def test_a_lost_reply_makes_no_second_calendar(google):
    async with opened(google.settings(), google.credentials()) as account:
        google.drop_reply(lambda request: request.method == "POST")
        with pytest.raises(Unavailable):
            await account.call("create_calendar", name="Trips")
        made = await account.call("create_calendar", name="Trips")
    assert names(google).count("Trips") == 1
    assert google.store.calendars[made.key].zone == "Europe/Berlin"


@pytest.mark.parametrize(
    ("settings", "error", "cause"),
    [
        ({}, LoginRequired, "account login"),
        ({"read_only": True}, Forbidden, "read-only"),
        ({"route": "mcp"}, Unsupported, "route=api"),
    ],
)
async def test_an_account_that_cannot_make_one_says_why(google, settings, error, cause):
    of_release = google.credentials(["calendar.calendarlist.readonly", "calendar.events"])
    async with opened(google.settings() | settings, of_release) as account:
        with pytest.raises(error, match=cause):
            await account.call("create_calendar", name="Trips")
    assert "Trips" not in names(google)
