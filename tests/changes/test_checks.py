"""Private marks, local times, silent writes, own reminders and proposals, through the tools."""

from datetime import datetime

import pytest

import microsoft_standin
from support.home import BERLIN
from support.toy import INVITATION, MEETING, OWNER, Toy, event_file, week

HOUR = {"start": "2030-03-04T09:00:00+01:00", "end": "2030-03-04T10:00:00+01:00"}
LATER = {"start": "2030-03-05T14:00", "end": "2030-03-05T15:00"}


@pytest.fixture
async def invitation(home, tmp_path):
    """Its file in a folder, an assistant, and its id."""
    (file := tmp_path / "disk/a.ics").parent.mkdir()
    file.write_bytes(event_file("Review", "20300304T090000", None, *INVITATION))
    await home.add_account("local", "disk", path=str(file.parent), addresses=[OWNER])
    assistant = await home.assistant("disk=details,change,invite")
    return file, assistant, {"event_id": (await week(assistant))[0]["event_id"]}


async def test_a_time_without_an_offset_is_in_the_calls_zone(toy, assistant):
    made = await assistant.create_event(title="Call", time_zone="America/New_York", **LATER)
    assert made["event"]["start"] == "2030-03-05T20:00:00+01:00"
    named = {"event_id": made["event"]["event_id"], "time_zone": "Asia/Tokyo"}
    moved = await assistant.update_event(**named, start="2030-03-05T20:00")
    assert moved["event"]["end"] == "2030-03-05T13:00:00+01:00"


async def test_a_local_span_over_a_clock_change_has_its_true_length(toy, assistant):
    night = {"start": "2030-03-31T01:00", "end": "2030-03-31T04:00", "time_zone": BERLIN.key}
    made = await assistant.create_event(title="Shift", **night)
    assert made["event"]["end"] == "2030-03-31T04:00:00+02:00"


@pytest.mark.parametrize(
    ("start", "zone", "why"),
    [
        ("2030-03-31T02:30", BERLIN.key, "skips"),
        ("2030-10-27T02:30", BERLIN.key, "02:30:00+02:00 for the first"),
        ("2030-10-27T09:00", None, "offset"),
    ],
)
async def test_a_time_that_is_not_one_instant_is_refused(toy, assistant, start, zone, why):
    times = {"start": start, "end": "2030-10-28T09:00:00Z", "time_zone": zone}
    refused = await assistant.refusal("create_event", title="Call", **times)
    assert (refused.code, why in refused.message, toy["work"]) == ("invalid_argument", True, {})


async def test_an_access_lifts_its_own_private_mark_and_no_other(toy, assistant):
    named = {"event_id": (await assistant.create_event(title="A", **HOUR))["event"]["event_id"]}
    await assistant.update_event(**named, private=True)
    assert "CLASS:PRIVATE" in toy["work"].only()
    await assistant.update_event(**named, private=False)
    toy["work"].edit(b"SUMMARY:A", b"SUMMARY:A\r\nCLASS:PRIVATE")
    assert (await assistant.refusal("update_event", **named, private=False)).code == "not_found"


@pytest.mark.parametrize("own", [True, False])
async def test_a_mark_is_undone_and_leaves_no_right_to_lift_the_owners(toy, assistant, own):
    if own:
        await assistant.create_event(title="A", **HOUR)
    else:
        toy["work"].add("A")
    named = {"event_id": (await week(assistant))[0]["event_id"]}
    marked = await assistant.update_event(**named, private=True)
    undone = await assistant.undo_change(change_id=marked["change_id"])
    assert "mail" not in [warning["code"] for warning in undone["warnings"]]
    assert "CLASS" not in toy["work"].only()
    toy["work"].edit(b"SUMMARY:A", b"SUMMARY:A\r\nCLASS:PRIVATE")
    assert (await assistant.refusal("update_event", **named, private=False)).code == "not_found"


async def test_undoing_a_private_create_warns_of_no_mail(toy, assistant):
    made = await assistant.create_event(title="A", private=True, **HOUR)
    assert (await assistant.undo_change(change_id=made["change_id"]))["warnings"] == []


async def test_a_calendar_without_private_marks_refuses_only_to_set_one(home):
    await Toy(fields=frozenset()).join(home)
    assistant = await home.assistant("toy=details,change")
    made = await assistant.create_event(title="A", private=False, **HOUR)
    named = {"event_id": made["event"]["event_id"]}
    await assistant.update_event(**named, title="B", private=False)
    assert (await assistant.refusal("update_event", **named, private=True)).code == "unsupported"


async def test_guests_are_stored_on_a_calendar_that_has_no_mail_or_address(home):
    await home.add_account("local", "mine")
    assistant = await home.assistant("mine=details,create,invite")
    made = await assistant.create_event(title="A", attendees=["bob@example.test"], **HOUR)
    assert [guest["email"] for guest in made["event"]["attendees"]] == ["bob@example.test"]
    assert (made["mailed"], [each["code"] for each in made["warnings"]]) == ([], ["mail"])


async def test_silent_guests_can_be_new_ones_but_not_invited_ones(home):
    toy = await Toy(silent_guests=True, notify=frozenset({"all"})).join(home)
    toy["work"].add("Meeting", "20300304T120000", None, *MEETING)
    assistant = await home.assistant("toy=details,change,invite")
    named = {"event_id": (await week(assistant))[0]["event_id"], "notify": False}
    assert (await assistant.refusal("delete_event", **named)).code == "unsupported"
    await assistant.create_event(title="A", attendees=["eve@example.test"], notify=False, **HOUR)
    assert toy.arguments["create_event"]["notify"] == "none"


async def test_an_answer_is_noted_where_none_can_be_sent(invitation):
    file, assistant, named = invitation
    refused = await assistant.refusal("respond_to_event", **named, response="decline")
    assert (refused.code, "`notify: false`" in refused.message) == ("unsupported", True)
    answer = await assistant.respond_to_event(**named, response="decline", notify=False)
    assert (answer["delivery"], answer["event"]["my_response"]) == ("not_sent", "declined")
    assert "PARTSTAT=DECLINED" in file.read_text()


async def test_of_an_invitation_only_the_reminders_change_and_that_is_undone(invitation):
    file, assistant, named = invitation
    before = file.read_bytes()
    refused = await assistant.refusal("update_event", **named, reminders=[5], title="Mine")
    assert refused.code == "not_organizer"
    answer = await assistant.update_event(**named, reminders=[5], notify=False)
    assert (answer["event"]["reminders"], answer["warnings"]) == ([5], [])
    await assistant.undo_change(change_id=answer["change_id"])
    assert file.read_bytes() == before


async def test_outlook_carries_a_proposal(home):
    with microsoft_standin.running() as microsoft:
        microsoft.invite("Review", *map(datetime.fromisoformat, HOUR.values()))
        login = {"credentials": microsoft.credentials(), **microsoft.settings}
        await home.add_account("microsoft", "ms", **login)
        assistant = await home.assistant("ms=details,change")
        named = {"event_id": (await week(assistant))[0]["event_id"], "response": "tentative"}
        named |= {"propose": LATER, "time_zone": BERLIN.key}
        backwards = {"start": LATER["end"], "end": LATER["start"]}
        for bad in ({"response": "accept"}, {"notify": False}, {"propose": backwards}):
            refused = await assistant.refusal("respond_to_event", **named | bad)
            assert refused.code == "invalid_argument"
        assert (await assistant.respond_to_event(**named))["delivery"] == "delivered"
        [mail] = microsoft.mails
    assert mail.proposal[0] == datetime(2030, 3, 5, 14, tzinfo=BERLIN)
