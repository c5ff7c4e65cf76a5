"""The contract suite, against the stand-in and, where one is named, a real scratch calendar."""

import json
import os
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

import kalender_microsoft
from kalender.testing import ProviderContract, Subject
from microsoft_standin import running

_BUSY = datetime(2031, 5, 6, 9, tzinfo=UTC)


def _invite(microsoft, fields):
    start, rule = fields["start"], {}
    if lines := fields.get("recurrence"):
        until = datetime.fromisoformat(lines[0].removeprefix("RRULE:FREQ=WEEKLY;UNTIL="))
        rule = {
            "pattern": {"type": "weekly", "daysOfWeek": [f"{start:%A}".lower()]},
            "span": {"type": "endDate", "endDate": until.date().isoformat()},
        }
    microsoft.invite(fields["title"], start, fields["end"], zone=fields["time_zone"], **rule)


class TestStandIn(ProviderContract):
    @pytest.fixture
    def subject(self):
        with running() as microsoft:
            end = _BUSY + timedelta(hours=1)
            microsoft.graph.schedules["bob@example.com"] = [("busy", _BUSY, end)]
            yield Subject(
                plugin=kalender_microsoft,
                settings=microsoft.settings,
                new_calendars=True,
                page_size=3,
                credentials=microsoft.credentials(),
                guest="bob@example.com",
                invite=lambda fields: _invite(microsoft, fields),
                sent=lambda: len(microsoft.mails),
                busy_person=("bob@example.com", _BUSY, end),
            )


if calendar := os.environ.get("MICROSOFT_TEST_CALENDAR"):

    class TestLive(ProviderContract):
        @pytest.fixture
        def subject(self):
            login = json.loads(Path(os.environ["MICROSOFT_TEST_LOGIN"]).read_text())
            return Subject(
                plugin=kalender_microsoft,
                settings=login["settings"],
                credentials=login["credentials"],
                calendar=calendar,
                guest=os.environ.get("MICROSOFT_TEST_GUEST", ""),
            )
