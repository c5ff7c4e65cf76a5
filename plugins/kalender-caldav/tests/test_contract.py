import secrets
from datetime import timedelta

import pytest

import kalender_caldav
from kalender.provider import Attachment, Unsupported
from kalender.testing import ProviderContract, Subject
from kalender.testing.checks.moving import Moving
from kalender.testing.checks.people import People
from support.dav import NOON, ics, invitation


def invited_by(bob, **more):
    alice = bob.server.user()
    alice.calendar("other")
    return Subject(
        calendar=alice.default.path.rstrip("/"),
        other_calendar="Other",
        sent=bob.default.resources,
        plugin=kalender_caldav,
        settings=alice.settings,
        guest=bob.address,
        new_calendars=True,
        page_size=3,
        invite=lambda asked: bob.default.put(
            f"{secrets.token_hex(8)}.ics", invitation(bob, alice, asked)
        ),
        **more,
    )


def invited_by_someone_busy(server, **more):
    bob = server.user("bob")
    bob.default.put("busy.ics", ics("Busy"))
    return invited_by(bob, busy_person=(bob.address, NOON, NOON + timedelta(hours=1)), **more)


async def answers_only_the_series(check, harness):
    with pytest.raises(Unsupported, match=r"calendar app|for the series"):
        await check(harness)
    guests = [guest for event in await harness.events() for guest in event.attendees]
    assert [guest.response for guest in guests if guest.is_owner] == ["accepted"] * 3


class TestRadicale(ProviderContract):
    @pytest.fixture(scope="class")
    @staticmethod
    def subject(radicale):
        alice = radicale.user()
        work, bob = alice.calendar("work"), radicale.user("bob")
        return Subject(
            plugin=kalender_caldav,
            settings=alice.settings,
            calendar="Work",
            new_calendars=True,
            addresses=[alice.address],
            page_size=3,
            invite=lambda asked: work.put("invitation.ics", invitation(bob, alice, asked)),
        )


class TestXandikos(ProviderContract):
    @pytest.fixture(scope="class")
    @staticmethod
    def subject(xandikos):
        return invited_by(xandikos.user("bob"))  # it tells nobody another user's busy times

    async def test_a_series_and_one_of_its_dates_are_answered(self, harness):
        """Xandikos takes the answer for the series, and refuses that for one date."""
        await answers_only_the_series(
            super().test_a_series_and_one_of_its_dates_are_answered, harness
        )


class TestCyrus(People, Moving):
    """The iCloud provider's tests run the rest of the contract on Cyrus, through the same hooks."""

    harness = ProviderContract.harness

    @pytest.fixture(scope="class")
    @staticmethod
    def subject(cyrus):
        return invited_by_someone_busy(cyrus)


class TestDavical(ProviderContract):
    @pytest.fixture(scope="class")
    @staticmethod
    def subject(davical):
        return invited_by_someone_busy(davical)

    async def test_a_series_and_one_of_its_dates_are_answered(self, harness):
        """DAViCal would tell the organiser that the answer for one date is for all."""
        await answers_only_the_series(
            super().test_a_series_and_one_of_its_dates_are_answered, harness
        )


class TestSogo(ProviderContract):
    @pytest.fixture(scope="class")
    @staticmethod
    def subject(sogo):
        # SOGo writes out CLASS:PUBLIC, and spoils a parameter with a semicolon.
        attachment = Attachment("https://files.example.com/a?b=c,d", "Plan, v2")
        samples = {"visibility": ("private", "public"), "attachments": ((attachment,), ())}
        return invited_by_someone_busy(sogo, samples=samples)
