from kalender.actions.owner.accesses import configure
from kalender.mcp.google import GOOGLE
from support.home import HOUR
from support.toy import OWNER, Toy, codes, month, week

MONTH = {"from_": "2030-03-01", "to": "2030-03-31"}


async def narrow(home, assistant, **typed):
    await configure(home.gateway.accesses, home.gateway.accesses.named(assistant.name), **typed)
    return assistant


def at(day, hour=9):
    return {"start": f"{day}T{hour:02}:00:00+01:00", "end": f"{day}T{hour + 1:02}:00:00+01:00"}


async def test_time_outside_the_window_is_unknown_and_never_free(home):
    toy = await Toy().join(home)
    for title, day in (("before", "0301"), ("inside", "0305"), ("after", "0320")):
        toy["work"].add(title, f"2030{day}T090000")
    assistant = await narrow(home, await home.assistant("toy=details"), past="1d", ahead="2w")
    window = (await assistant.list_calendars())["window"]
    assert (window["from"][:15], window["to"][:15]) == ("2030-03-03T08:0", "2030-03-18T08:0")

    found = await assistant.get_availability(free={"minutes": 30, "buffer_minutes": 60}, **MONTH)
    assert [entry["title"] for entry in found["events"]] == ["inside"]
    assert (codes(found), found["complete"]) == (["range_cut"] * 2, False)
    assert found["free_slots"][-1]["end"].startswith("2030-03-18T07:0")
    assert (await assistant.search_events(group_by="day", when="all"))["total"]["count"] == 1
    beyond = await assistant.refusal("get_availability", from_="2030-03-19", to="2030-03-21")
    assert "unknown, not free" in beyond.message

    google = home.connected(assistant.name, GOOGLE)
    times = {"startTime": "2030-03-17T00:00:00", "endTime": "2030-03-25T00:00:00"}
    async with google.connect() as client:
        slots = await client.call_tool("suggest_time", {"attendeeEmails": [OWNER], **times})
    assert slots.structured_content["timeSlots"][-1]["endTime"].startswith("2030-03-18T08:0")


async def test_a_write_stays_within_the_window(home):
    toy = await Toy().join(home)
    assistant = await home.assistant("toy=details,change")
    far = await assistant.create_event(title="Far", **at("2030-03-25"))
    await narrow(home, assistant, past="1d", ahead="14d")
    near = await assistant.create_event(title="Near", **HOUR)
    stored = dict(toy["work"])
    for tool, given in (
        ("create_event", {"title": "x", **at("2030-03-19")}),
        ("create_event", {"title": "x", **at("2030-03-01")}),
        ("create_event", {"title": "x", "start": "2030-03-18T06:00Z", "end": "2030-03-18T08:00Z"}),
        ("create_event", {"title": "x", "recurrence": ["RRULE:FREQ=DAILY"], **HOUR}),
        ("create_event", {"title": "x", "recurrence": ["RRULE:FREQ=YEARLY;INTERVAL=50"], **HOUR}),
        ("update_event", {"event_id": near["event_id"], **at("2030-03-19")}),
        ("update_event", {"event_id": near["event_id"], "recurrence": ["RRULE:FREQ=WEEKLY"]}),
        ("update_event", {"event_id": far["event_id"], **HOUR}),
        ("delete_event", {"event_id": far["event_id"]}),
    ):
        assert (await assistant.refusal(tool, **given)).code == "not_permitted", given
    assert (await assistant.refusal("undo_change", change_id=far["change_id"])).code == "not_found"
    assert toy["work"] == stored

    rule = ["RRULE:FREQ=WEEKLY;COUNT=2"]
    await assistant.create_event(title="Twice", recurrence=rule, **at("2030-03-08"))
    first, second = [e["event_id"] for e in await month(assistant) if e["title"] == "Twice"]
    for event_id, scope, day in ((first, "series", "12"), (second, "following", "19")):
        moved = {"event_id": event_id, "scope": scope, **at(f"2030-03-{day}")}
        assert (await assistant.refusal("update_event", **moved)).code == "not_permitted"
    await assistant.update_event(event_id=second, scope="following", **at("2030-03-16"))


async def test_a_series_that_began_before_the_window(home):
    toy = await Toy().join(home)
    lines = ("RRULE:FREQ=WEEKLY", "EXDATE;TZID=Europe/Berlin:20250310T090000")
    toy["work"].add("Weekly", "20250303T090000", None, *lines)
    assistant = await narrow(home, await home.assistant("toy=details,change"), past="2y")
    named = {"event_id": (await week(assistant))[0]["event_id"]}
    await assistant.update_event(scope="series", title="A longer look back takes nothing", **named)

    await narrow(home, assistant, past="7d")
    google = home.connected(assistant.name, GOOGLE)
    series = (await google.get_event(eventId=named["event_id"]))["recurringEventId"]
    assert (await google.refusal("get_event", eventId=series)).code == "not_found"
    refused = await assistant.refusal("delete_event", scope="series", **named)
    assert refused.code == "not_permitted"
    rest = await assistant.update_event(scope="following", title="From now on", **named)
    await assistant.undo_change(change_id=rest["change_id"])


async def test_someone_else_s_calendar_counts_only_where_they_are_asked_for(home):
    toy = await Toy("mine", "sam").join(home)
    declined = f"ATTENDEE;PARTSTAT=DECLINED:mailto:{OWNER}"
    toy["sam"].add("Choir", "20300304T090000", None, declined)
    directory = home.gateway.accounts.directory
    await directory.customise(directory.one("toy/sam"), of="Sam")
    assistant = await home.assistant("toy=title,create")
    day = {"from_": "2030-03-04", "to": "2030-03-04"}

    async def free_from(assistant, *people):
        free = {"minutes": 30, "hours": "09:00-12:00", "people": people}
        found = await assistant.get_availability(free=free, **day)
        return [slot["start"][11:16] for slot in found["free_slots"]]

    (choir,) = await week(assistant)
    assert (choir["of"], choir["blocks_time"]) == ("Sam", False)
    assert await free_from(assistant) == await free_from(assistant, OWNER) == ["09:00"]
    assert await free_from(assistant, "sam") == ["10:00"]
    assert await free_from(await home.assistant("toy/mine=busy"), "Sam") == []
    assert await free_from(await home.assistant("toy/sam=busy")) == []
    assert codes(await assistant.create_event(title="x", calendar_id="toy/mine", **HOUR)) == []
    for_sam = await assistant.create_event(title="y", calendar_id="toy/sam", **HOUR)
    assert {entry["title"] for entry in for_sam["warnings"][0]["entries"]} == {"Choir", "x"}

    toy["sam"]["broken.ics"] = b"nonsense"
    home.clock.advance(61)
    assert (await free_from(assistant), await free_from(assistant, "Sam")) == (["10:00"], [])


async def test_a_repeated_write_shows_nothing_outside_the_window(home):
    toy = await Toy("work", "home").join(home)
    toy["home"].add("Far secret", "20300415T090000")
    assistant, accesses = await home.assistant("toy=details,change"), home.gateway.accesses
    far = {"start": "2030-04-15T09:00+02:00", "end": "2030-04-15T10:00+02:00"}
    booking = {"calendar_id": "toy/work", "title": "Far", **far}
    plan = {"changes": [{"tool": "create_event", "arguments": booking}], "idempotency_key": "p"}
    await assistant.apply_changes(**plan)
    await accesses.configure(accesses.named(assistant.name), past_days=None, ahead_days=14, note="")
    assert "2030-04" not in str(await assistant.apply_changes(**plan))

    own = {"calendar_id": "toy/work", "title": "Own", "idempotency_key": "k", **HOUR}
    await assistant.create_event(**own)
    toy["work"].edit(b"SUMMARY:Own", b"SUMMARY:Own\r\nRRULE:FREQ=WEEKLY")
    assert (await assistant.create_event(**own))["warnings"] == []
    toy["work"].edit(b"20300304T", b"20300415T")
    moved = await assistant.refusal("create_event", **own)
    toy["work"].clear()
    assert (await assistant.refusal("create_event", **own)).text == moved.text
