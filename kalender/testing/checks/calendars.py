"""Making a calendar."""

import pytest

from kalender.testing.harness import Harness, new_key
from kalender.testing.samples import EVERYTHING


class Calendars:
    async def test_a_calendar_is_created_once_and_its_name_stays_text(
        self, harness: Harness
    ) -> None:
        if not harness.provider.info.creates_calendars:
            pytest.skip("the provider does not declare creates_calendars")
        if not harness.subject.new_calendars:
            pytest.skip("Subject.new_calendars is off, and the calendar would stay")
        name, key = harness.title("""<b>Büro</b> & "Co" ../it's; 休暇"""), new_key()
        before = {calendar.key for calendar in await harness.call("list_calendars")}
        made = await harness.call("create_calendar", name=name, key=key)
        repeated = await harness.call("create_calendar", name=name, key=key)
        listed = {calendar.key: calendar for calendar in await harness.call("list_calendars")}
        assert made.key not in before
        assert listed.keys() == before | {made.key}
        assert made.key == repeated.key
        assert made.name == listed[made.key].name == name
        assert made.capabilities.write
        assert not await harness.listed(EVERYTHING, made.key)
        fields = harness.complete()
        await harness.call("create_event", calendar=made, fields=fields)
        assert [e.title for e in await harness.listed(EVERYTHING, made.key)] == [fields["title"]]
