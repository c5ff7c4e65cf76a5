"""Both routes against the stand-in, and a real account's scratch calendar where one is given."""

import json
import os
from pathlib import Path

import pytest

import google_standin
import kalender_google
from google_standin.account import allow
from kalender.testing import ProviderContract, Subject
from kalender.testing.samples import at

MEET_LINKS = "https://meet.google.com/abc-defg-hij", "https://meet.google.com/klm-nopq-rst"
"""In place of the contract's link and its removal, which the MCP server has no way to do."""
BEYOND_MCP = {
    "test_an_update_is_undone": "no tool removes a video link",
    "test_a_write_in_a_series_is_undone[delete-occurrence]": "it comes back as a single event",
}
"""What the MCP server's tools cannot do. test_mcp_route.py checks what happens instead."""


def subject_on(google, route, **more):
    def invite(fields):
        rule = {"recurrence": list(fields["recurrence"])} if "recurrence" in fields else {}
        google.invite(fields["title"], fields["start"], fields["end"], **rule)

    google.add_busy("carol@example.com", at(3, 10), at(3, 11))
    return Subject(
        plugin=kalender_google,
        page_size=3,
        settings=google.settings(route),
        credentials=google.credentials(),
        ask=allow,
        guest="bob@example.org",
        invite=invite,
        sent=lambda: len(google.store.mails),
        other_calendar=google.add_calendar("Other", "owner"),
        busy_person=("carol@example.com", at(3, 10), at(3, 11)),
        **more,
    )


class TestApi(ProviderContract):
    @pytest.fixture
    def subject(self):
        with google_standin.running() as google:
            yield subject_on(google, "api", new_calendars=True)


class TestApiOnASharedCalendar(ProviderContract):
    """Here Google also takes the other side of what its documentation leaves open."""

    @pytest.fixture
    def subject(self):
        with google_standin.running() as google:
            google.store.undeletes = google.store.strands_exceptions = False
            google.page_size = 3
            yield subject_on(google, "api", calendar=google.add_calendar("Team", "writer"))


class TestMcp(ProviderContract):
    @pytest.fixture
    def subject(self, request):
        if reason := BEYOND_MCP.get(request.node.name):
            request.applymarker(pytest.mark.xfail(reason=reason, strict=True))
        with google_standin.running() as google:
            yield subject_on(google, "mcp", samples={"conference_url": MEET_LINKS})


if account := os.environ.get("KALENDER_TEST_GOOGLE_ACCOUNT"):

    class TestLive(ProviderContract):
        @pytest.fixture
        def subject(self):
            login = json.loads(Path(account).read_text())
            on_mcp = login["settings"]["route"] == "mcp"

            async def ask(question):
                answer = input(f"\n{question.message}\nAllow once? [y/N] ")
                return await allow(question) if answer.strip().lower() == "y" else None

            return Subject(
                plugin=kalender_google,
                calendar=os.environ["KALENDER_TEST_GOOGLE_CALENDAR"],
                guest=os.environ.get("KALENDER_TEST_GOOGLE_GUEST", ""),
                ask=ask,
                samples={"conference_url": MEET_LINKS} if on_mcp else {},
                **login,
            )
