"""Change what an access may not see, and no byte of any answer to it changes.

Each example plays one script of calls twice, in one home and at one instant, in two worlds that
differ in all that is hidden: texts, people, private marks at `busy`, file names and their order,
a whole calendar that is not shared, what a mask covers, the masked word itself, and all that lies
outside the window.
"""

import asyncio
import itertools
import json
import os
import re
from functools import partial
from tempfile import TemporaryDirectory
from unittest.mock import patch

from hypothesis import given, settings
from hypothesis import strategies as st
from sqlalchemy import delete

from kalender.actions.link import link_feed
from kalender.actions.owner.accesses import parse_mask
from kalender.actions.preferences import set_preferences
from kalender.gate.masks import EVERY, MASKABLE
from kalender.mcp.google import GOOGLE
from kalender.provider import ProviderError
from kalender.store.tables import core
from support.home import HOUR, MONDAY, open_home
from support.toy import OWNER, Toy, vcalendar, vevent

WORDS = st.sampled_from(
    ["alpha", "beta", "alpha beta", "", "x" * 400, "z\ufffdta", "<b>alpha</b> https://zoom.us/j/1"]
)
PEOPLE = st.sampled_from(
    [
        (),
        (f"ORGANIZER:mailto:{OWNER}", "ATTENDEE:mailto:alpha@example.test"),
        ("ORGANIZER:mailto:beta@example.test", f"ATTENDEE;PARTSTAT=ACCEPTED:mailto:{OWNER}"),
    ]
)
ALARM = "BEGIN:VALARM\r\nACTION:DISPLAY\r\nTRIGGER:-PT5M\r\nEND:VALARM"
RARE = "RRULE:FREQ=YEARLY;INTERVAL=2"
"""Its next date, which would show at every level, is beyond all that is read here."""
CONTENT = st.fixed_dictionaries(
    {
        "title": WORDS,
        "description": WORDS,
        "location": WORDS,
        "people": PEOPLE,
        "private": st.booleans(),
        "name": st.integers(0, 99),
        "extra": st.sampled_from(
            ["X-A:1", ALARM, RARE, "COLOR:tomato", "LAST-MODIFIED:20290101T000000Z"]
        ),
    }
)
SECRETS = ("gamma", "delta")
"""Each world's masked word."""
PLACES = st.sampled_from(["CATEGORIES:{}", "ATTENDEE:mailto:{}@example.test", "ATTACH:http://a/{}"])
NARROWING = st.fixed_dictionaries(
    {
        "word": st.booleans(),
        "hours": st.sampled_from(["", "", "09:00-10:15"]),
        "fields": st.just([]) | st.lists(st.sampled_from(MASKABLE)),
        "window": st.booleans(),
    }
)
OUTSIDE = ("20300303T063000", "20300306T083000", "20300320")
"""Of a window of one day back and two ahead, the first two by less than a buffer's length."""
EVENTS = st.lists(
    st.fixed_dictionaries(
        {
            "start": st.sampled_from(["20300304T090000", "20300304T093000", "20300305"]),
            "mark": st.sampled_from(["X-B:1", "TRANSP:TRANSPARENT", "STATUS:TENTATIVE"]),
            "worlds": st.tuples(CONTENT, CONTENT),
            "word_in": st.none() | st.tuples(PLACES, PLACES),
        }
    ),
    max_size=5,
)
SHARES = st.sampled_from(
    [
        "busy",
        "busy,create,invite,private,sync",
        "title,create,sync",
        "title,create,private,sync",
        "details",
        "details,create,sync",
        "details,change",
        "details,change,invite,sync",
    ]
)
WRITTEN_NOW = re.compile(r'"(?:created|updated)":"(?!2029-01-01)[^"]*"')
"""A provider stamps its writes by the real clock, which runs on between the two worlds."""
DAY = {"from_": "2030-03-04", "to": "2030-03-05"}
WEEKS = {"from_": "2030-03-01", "to": "2030-03-31"}
FREE = {
    "minutes": 30,
    "buffer_minutes": 45,
    "also": [{"time_zone": "UTC", "hours": "07:00-20:00"}],
    "people": [OWNER, "alpha@example.test", "toy/hidden"],
    "busy": [{"start": "2030-03-04T20:00", "end": "2030-03-04T21:00"}],
}
SEARCHES = [
    {"words": "beta alpha", "time_zone": "Asia/Tokyo"},
    {"words": "zoom", "calendar_ids": ["toy/hidden"]},
    {"people": ["alpha"]},
    {"my_response": "accepted"},
    {"changed_since": "2028-01-01", "limit": 0},
    {"group_by": "month", "when": "all", "from_": "2029-12-01", "to": "2030-07-01", "limit": 1},
    *({"group_by": key, "limit": 0} for key in ("day", "week", "calendar", "person", "title")),
]
GOOGLE_DAY = {"startTime": "2030-03-04T00:00:00", "endTime": "2030-03-06T00:00:00"}


def content_in(world, event, share, narrowing):
    """The first world's content, with all that the share hides taken from this world's."""
    seen, own = event["worlds"][0], event["worlds"][world]
    if share is None or share.startswith("busy"):
        return own
    if narrowing["hours"] and event["start"] != "20300304T090000":
        return own
    if narrowing["word"] and event["word_in"]:
        return own | {"word": event["word_in"][world].format(SECRETS[world])}
    if seen["private"] and "private" not in share:
        return own | {"private": True}
    if share.startswith("title"):
        private = own["private"] and "private" in share
        return own | {"title": seen["title"], "private": private}
    fields = narrowing["fields"]
    content = seen | {name: own[name] for name in ("description", "location") if name in fields}
    if world and "people" in fields:
        content["people"] = [re.sub("alpha|beta", "omega", line) for line in seen["people"]]
    if world and "conference_url" in fields:
        texts = ("title", "description", "location")
        content |= {name: content[name].replace("j/1", "j/2") for name in texts}
        content["word"] = "CONFERENCE:https://call.test/2"
    return content


def fill(files, world, events, share, narrowing=None):
    files.clear()
    for start in OUTSIDE if world and narrowing["window"] else ():
        files.add(f"alpha {start}", start, None, "DESCRIPTION:z\ufffdta")
    for index, event in enumerate(events):
        content = content_in(world, event, share, narrowing)
        lines = [f"DESCRIPTION:{content['description']}", f"LOCATION:{content['location']}"]
        lines += [event["mark"], content["extra"], *content["people"]]
        lines += [content.get("word", "X-C:1")]
        lines += ["CLASS:PRIVATE"] * content["private"]
        name = f"{content['name']}-{index}"
        files[f"{name}.ics"] = vcalendar(
            vevent(content["title"], event["start"], None, *lines, uid=name)
        )
    for name in sorted(files):
        files[name] = files.pop(name)


async def transcript(native, google, set_ask, known_ids):
    lines = []

    async def ask(client, tool, **arguments):
        result = await client.call_tool(tool, {k.rstrip("_"): v for k, v in arguments.items()})
        lines.append((tool, [WRITTEN_NOW.sub("", block.text) for block in result.content]))
        return json.loads(result.content[0].text)

    for client in (native, google):
        lines.append((await client.list_tools()).model_dump_json())
        await ask(client, "list_calendars")
    await ask(native, "get_availability", free={"minutes": 30}, **DAY)
    await ask(native, "get_availability", free=FREE, time_zone="Asia/Tokyo", **DAY)
    for search in SEARCHES:
        found = await ask(native, "search_events", **search)
        if cursor := found.get("next_cursor"):
            await ask(native, "search_events", cursor=cursor, **search)
    await ask(native, "get_availability", calendar_ids=["toy/hidden"], **DAY)
    page = {}
    while cursor := (await ask(native, "get_availability", limit=2, **DAY | page)).get(
        "next_cursor"
    ):
        page = {"cursor": cursor}
    for query in ("alpha", "beta"):
        await ask(native, "search_events", query=query)
        await ask(google, "list_events", calendarId="toy/a", fullText=query, **GOOGLE_DAY)
    await ask(google, "search_events", query="alpha")
    await ask(
        google, "list_events", calendarId="toy/b", orderBy="lastModified", pageSize=2, **GOOGLE_DAY
    )
    await ask(google, "suggest_time", attendeeEmails=[OWNER, "toy/hidden"], **GOOGLE_DAY)
    await ask(native, "manage_sync", action="list")
    for action, source, level in (
        ("preview", "toy/a", "busy"),
        ("preview", "toy/a", "title"),
        ("create", "toy/a", "details"),
        ("create", "toy/hidden", "busy"),
    ):
        await ask(native, "manage_sync", action=action, source=source, target="toy/b", level=level)
    await ask(native, "create_event", title="new", calendar_id="toy/hidden", **HOUR)
    await ask(native, "create_event", title="new", **HOUR)
    made = await ask(native, "create_event", title="new", calendar_id="toy/a", **HOUR)
    await ask(native, "update_event", event_id=made.get("event_id", ""), start="2030-03-04T09:15Z")
    for word in SECRETS:
        await ask(native, "search_events", words=word)
        own = await ask(native, "create_event", title=word, calendar_id="toy/b", **HOUR)
        await ask(native, "update_event", event_id=own.get("event_id", ""), location=f"A {word}")
        await ask(native, "search_events", words=word)
    await ask(native, "get_availability", free=FREE | {"people": []}, **WEEKS)
    if set_ask:
        await plans_and_approval(ask, native, google, set_ask, made.get("event_id", ""), known_ids)
    for event_id in known_ids:
        await ask(google, "get_event", eventId=event_id)
        await ask(native, "respond_to_event", event_id=event_id, response="tentative")
        await ask(native, "update_event", event_id=event_id, start="2030-03-04T08:15Z")
        gone = await ask(native, "delete_event", event_id=event_id, scope="series")
        await ask(native, "undo_change", change_id=gone.get("change_id", ""))
    return lines


async def plans_and_approval(ask, native, google, set_ask, own_id, known_ids):
    own = {"event_id": own_id}
    new = {"title": "alpha", "calendar_id": "toy/b", "private": True, **HOUR}
    changes = [
        {"tool": "create_event", "arguments": new},
        {"tool": "update_event", "arguments": {"move_to": "toy/b", **own}},
    ]
    others = [
        {"tool": "update_event", "arguments": {"event_id": each, "scope": "series", "title": "x"}}
        for each in known_ids[:2]
    ]
    await ask(native, "update_event", move_to="toy/hidden", **own)
    await ask(native, "update_event", location="x", notify=False, **own)
    for plan in (changes[:1], changes, others):
        await ask(native, "apply_changes", changes=plan, dry_run=True)
        applied = await ask(native, "apply_changes", changes=plan)
        await ask(native, "undo_change", change_id=applied.get("change_id", ""))
    await set_ask("risky")
    for event_id in known_ids[:2]:
        await ask(native, "update_event", event_id=event_id, scope="series", move_to="toy/b")
        await ask(google, "delete_event", eventId=event_id)
    await ask(native, "apply_changes", changes=others)
    await ask(native, "update_event", title="own", **own)
    await set_ask("never")
    await ask(native, "list_changes")


async def both_transcripts(folder, shares, narrowing, events, hidden_fails, with_plans):
    async with open_home(folder, clock=MONDAY.timestamp) as home:
        toy = await Toy("a", "b", "hidden").join(home)
        assistant = await home.assistant("toy=details,private")
        # Ids from when it saw everything, as an assistant may keep them.
        for name in toy.calendars:
            fill(toy[name], 0, events[name], None)
        known = [e["event_id"] for e in (await assistant.get_availability(**DAY))["events"]]
        await home.reshare(assistant, *(f"toy/{name}={share}" for name, share in shares.items()))
        accesses, transcripts = home.gateway.accesses, []
        set_ask = with_plans and partial(accesses.set_ask, accesses.named(assistant.name))
        access = accesses.named(assistant.name)
        if narrowing["window"]:
            await accesses.configure(access, past_days=1, ahead_days=2, note="")
        for world in (0, 1):
            words = [SECRETS[world]] * narrowing["word"]
            mask = parse_mask(words=words, hours=narrowing["hours"], fields=narrowing["fields"])
            await accesses.set_masks(access, {EVERY: mask})
            for name in toy.calendars:
                fill(toy[name], world, events[name], shares.get(name), narrowing)
            if world and hidden_fails:
                toy.fail("list_events", ProviderError("x"), calendar="hidden", times=99)
            # In one world, new events go to a calendar that the access does not know of.
            (hidden,) = home.gateway.accounts.directory.resolve("toy/hidden")
            await set_preferences(home.gateway.store, calendar=hidden if world else "")
            await home.gateway.accounts.close()
            written = (core.changes, core.plans, core.created_events, core.written_texts)
            await home.gateway.store.write(*map(delete, written))
            feed = await home.gateway.run(
                accesses.named(access.name), "link", partial(link_feed, secret="s")
            )
            ids = (f"{number:020x}" for number in itertools.count())
            with (
                patch("kalender.changes.prepare.new_id", ids.__next__),
                patch("kalender.changes.plans.new_id", ids.__next__),
            ):
                async with (
                    assistant.connect() as native,
                    home.connected(assistant.name, GOOGLE).connect() as google,
                ):
                    transcripts.append(
                        [feed, *await transcript(native, google, set_ask, known[:5])]
                    )
        return transcripts


@settings(max_examples=200 if os.environ.get("KALENDER_TEST_EXHAUSTIVE") else 16)
@given(
    shares=st.fixed_dictionaries({"a": SHARES, "b": SHARES}),
    narrowing=NARROWING,
    events=st.fixed_dictionaries({"a": EVENTS, "b": EVENTS, "hidden": EVENTS}),
    hidden_fails=st.booleans(),
    with_plans=st.sampled_from([False, True, False]),  # They take longest.
)
def test_no_answer_depends_on_what_is_hidden(shares, narrowing, events, hidden_fails, with_plans):
    with TemporaryDirectory() as folder:
        first, second = asyncio.run(
            both_transcripts(folder, shares, narrowing, events, hidden_fails, with_plans)
        )
    for one, other in zip(first, second, strict=True):
        assert one == other
