import asyncio
import re
import shutil

import pytest
from sqlalchemy import select

from kalender.actions.owner.syncs import may_show_more
from kalender.store import KeyLost
from kalender.store.tables.core import tokens
from kalender.store.tables.web import form_results
from kalender.sync import manage
from kalender.web.console.templating import worded
from support.toy import Toy, event_file

WEEK = {"from_": "2030-03-04", "to": "2030-03-10"}
WORDS = ("Planning", "Room 1", "Ask about Rust", "Salary talk", "Swimming", "Pool", "Therapy")


async def titles(assistant):
    return [event.get("title") for event in (await assistant.get_availability(**WEEK))["events"]]


async def test_the_week_shows_what_the_access_sees_and_no_more(home, owner, calendars):
    assistant = await home.assistant("me/work=details", "me/family=title")
    access = home.gateway.accesses.named(assistant.name)
    mine, theirs = await owner.text("/"), await owner.text("/", access=access.id)
    answer = await assistant.get_availability(**WEEK)
    assert all(word in mine for word in WORDS)
    assert [w for w in WORDS if w in theirs] == [w for w in WORDS if w in str(answer)]
    assert "diary" not in theirs
    assert (theirs.count("hatched"), theirs.count('id="entry-')) == (1, len(answer["events"]))
    assert len(home.gateway.log.calls()) == 1, "looking is not a call by the access"
    await home.gateway.accesses.set_expiry(access, home.clock() - 1)
    expired = await owner.text("/", access=access.id)
    assert "has expired" in expired
    assert "Planning" not in expired


async def test_an_entry_shows_every_detail_in_words(home, owner, calendars, tmp_path):
    (tmp_path / "calendars/work/trip.ics").write_text(
        "BEGIN:VCALENDAR\nBEGIN:VEVENT\nUID:trip\nDTSTART;TZID=Asia/Tokyo:20300308T200000\n"
        "ATTENDEE;CN=<b>Bob;PARTSTAT=DECLINED:mailto:bob@example.org\n"
        "ATTACH;FILENAME=Ticket:https://example.org/t\n"
        "BEGIN:VALARM\nACTION:DISPLAY\nTRIGGER:-PT25M\nEND:VALARM\nEND:VEVENT\nEND:VCALENDAR\n"
    )
    home.clock.advance(61)
    page = (await owner.get("/")).text
    bob = "&lt;b&gt;Bob &lt;bob@example.org&gt; (declined)"
    for shown in ("Asia/Tokyo", bob, "Ticket https://example.org/t", "25 minutes before"):
        assert shown in page


async def test_odd_text_in_an_address_is_no_failure(two_processes):
    owner, _ = two_processes
    missing = await owner.get("/nothing")
    assert (missing.status_code, "Go to this week" in missing.text) == (404, True)
    for odd in ("%00", "nan", "-1"):
        for path in (f"/log?access={odd}&before={odd}", f"/changes?show={odd}"):
            assert (await owner.get(path)).status_code == 200, path
        assert (await owner.submit(f"/changes/undo?id={odd}")).status_code == 400
        assert (await owner.get(f"/syncs/{odd}")).status_code == 400


async def test_other_weeks_and_odd_days(owner, calendars):
    assert "Planning" in await owner.text("/", day="2030-03-10")
    assert "Planning" not in await owner.text("/", day="2030-03-11")
    assert "can be read" not in await owner.text("/", day="2020-01-01")
    assert "Nothing before 2010" in await owner.text("/", day="2000-01-01")
    for day in ("soon", "0001-01-01", "9999-12-31"):
        assert (await owner.get("/", params={"day": day})).status_code == 400


async def test_a_mistake_in_the_grid_loses_nothing(home, owner, calendars):
    work = calendars["me/work"].id
    fields = {"name": " ", "last_day": "", f"level:{work}": "details", f"may:{work}": "change"}
    refused = await owner.submit("/accesses/new", fields)
    assert all(
        kept in refused.text for kept in ("1 to 60", '"details" checked', '"change" checked')
    )
    fields["name"] = "Helper"
    for day, cause in (
        ("2030-03-03", "not in the future"),
        ("9999-12-31", "is no expiry"),
        ("x", "is no expiry"),
    ):
        assert cause in (await owner.submit("/accesses/new", fields | {"last_day": day})).text
    assert home.gateway.accesses.all() == []


async def test_a_save_keeps_an_untouched_expiry_and_grants_only_what_can_apply(home, owner):
    await Toy().join(home)
    (work,) = home.shares(["toy/work=details,change"])
    accesses, calendar = home.gateway.accesses, work.calendar.id
    access = await accesses.create("Helper", [work], home.clock() + 3600)
    fields = {"last_day": "2030-03-04", "was:last_day": "2030-03-04", f"level:{calendar}": "title"}
    await owner.submit(f"/accesses/{access.id}", fields)
    saved = accesses.named("Helper")
    assert [(s.level, s.permissions) for s in saved.shares.values()] == [("title", {"create"})]
    assert saved.expires == access.expires
    await owner.submit(f"/accesses/{access.id}", fields | {"last_day": ""})
    assert accesses.named("Helper").expires is None


async def test_the_past_and_the_note_change_only_where_edited(home, owner):
    accesses = home.gateway.accesses
    here = f"/accesses/{(await accesses.create('Helper', [])).id}"
    stale = {"past": "", "was:past": "", "note": "", "was:note": ""}
    await owner.submit(here, stale | {"past": "2 years"})
    await owner.submit(here, stale | {"note": "Be brief.\r\nThanks"})
    saved = accesses.named("Helper")
    assert (saved.past_days, saved.note) == (731, "Be brief.\nThanks")
    refused = await owner.submit(here, stale | {"past": "30y", "note": "Kept"})
    assert all(text in refused.text for text in ("20 years", 'value="30y"', ">Kept</textarea>"))
    assert accesses.named("Helper") == saved
    assert 'value="731d"' in (await owner.get(here, follow_redirects=True)).text


async def test_a_token_is_shown_once_and_rotating_ends_the_others(home, owner):
    access = await home.gateway.accesses.create("Helper", [])

    async def issue(**fields):
        page = await owner.submit(f"/accesses/{access.id}/token", fields)
        return re.search(r"kal_[\w-]+", page.text)[0]

    first, second = await issue(), await issue()
    assert home.gateway.accesses.authenticate(first) == access
    assert "kal_" not in await owner.text(f"/accesses/{access.id}")
    issued = (first, second, await issue(only="yes"))
    assert [home.gateway.accesses.authenticate(token) for token in issued] == [None, None, access]


async def test_search_pages_adds_up_and_keeps_a_mistake(home, owner, calendars, tmp_path):
    daily = event_file("Café", "20281001T090000", None, "RRULE:FREQ=DAILY;COUNT=60")
    (tmp_path / "calendars/work/cafe.ics").write_bytes(daily)
    home.clock.advance(61)
    first = await owner.text("/search", words="cafe")
    rest = await owner.text(re.search(r'href="([^"]+)">Earlier matches', first)[1])
    assert (first.count("<bdi>Café"), rest.count("<bdi>Café")) == (50, 10)
    assert first.index("29 Nov 2028") < first.index("28 Nov 2028")
    summed = await owner.text("/search", words="cafe", group_by="month")
    assert re.findall(r">(2028-..)</th><td>\d+</td><td>(.*?)<", summed) == [
        ("2028-10", "31 h"),
        ("2028-11", "29 h"),
    ]
    refused = await owner.get("/search", params={"words": "cafe", "to": "soon"})
    assert (refused.status_code, 'value="cafe"' in refused.text) == (400, True)


@pytest.mark.parametrize(
    ("asked", "told"),
    [
        ("/search?from=2030-03-04", "Say what to look for"),
        ("/search?words=a&from=2030-03-04&to=2030-03-01", "between “from” and “to”."),
        ("/free?start=2030-03-04T10:00", "“Busy until” is not"),
        ("/free?to=2031-03-04", "Ask for it in parts."),
    ],
)
async def test_a_refused_question_is_explained_in_its_form(owner, calendars, asked, told):
    assert told in (await owner.text(asked)).rpartition("<form")[2]


async def test_free_time_is_not_offered_where_it_is_unknown(home, owner, calendars, tmp_path):
    asked = {"to": "2030-03-04", "hours": "09:00-17:00", "other_zone": "America/New_York"}
    assert "Mon 4 Mar 2030, 15:00 to 17:00" in await owner.text("/free", **asked)
    for odd in ({"minutes": "0"}, {"minutes": "x"}, {"hours": "9-5"}, {"other_zone": "Mars"}):
        assert (await owner.get("/free", params=odd)).status_code == 400
    shutil.rmtree(tmp_path / "calendars")
    home.clock.advance(61)
    page = await owner.text("/free", **asked)
    assert page.index("No slot is known") < page.index("May be taken") < page.index("15:00 to")


async def test_looking_through_an_access_in_another_zone(home, owner, calendars):
    access = await home.gateway.accesses.create("Helper", home.shares(["me/work=title"]))
    eyes = {"access": access.id, "time_zone": "Asia/Tokyo"}
    assert re.search(r'Planning</b>\s*<span class="time">18:00', await owner.text("/", **eyes))
    assert "Mon 4 Mar 2030, 19:00 to 19:30" in await owner.text("/search", query="view", **eyes)
    for narrowed, found in (({}, True), (eyes, False), ({"calendar": ["me/diary"]}, False)):
        assert ("Interview" in await owner.text("/search", query="about rust", **narrowed)) == found
    busy = {"start": ["2030-03-06T01:00", "2030-03-06T05:00", ""]}
    busy["end"] = ["2030-03-06T02:00", "2030-03-06T06:00", ""]
    free = await owner.text("/free", **{"from": "2030-03-06", "to": "2030-03-07"}, **busy, **eyes)
    assert re.findall(r"2030, (\d\d:\d\d) to", free) == ["00:00", "02:00", "06:00"]
    for path in ("/", "/search", "/free"):
        page = await owner.text(path, time_zone="Mars")
        assert "IANA name" in page


async def test_a_sync_from_adding_to_removing(home, owner, calendars):
    assistant = await home.assistant("me=title")
    rules = {"level": "busy", "placeholder": "Away", "all_day": "free", "hours": "all day"}
    fields = {"source": "me/family", "target": "me/diary"} | rules
    refused = await owner.submit("/syncs", fields)
    assert "no span of hours" in refused.text
    assert 'value="Away"' in refused.text
    fields["hours"] = ""
    previewed = re.search(r'"previewed" value="(\w+)"', (await owner.submit("/syncs", fields)).text)
    other = await owner.submit("/syncs", fields | {"level": "title", "previewed": previewed[1]})
    assert "Swimming" in other.text, "what was not previewed is not added"
    await owner.submit("/syncs", fields | {"previewed": previewed[1]})
    (sync,) = manage.find(home.gateway.accounts)
    here = f"/syncs/{sync.id}"
    assert "Copies to create: 1" in (await owner.submit(f"{here}/run", {"how": "preview"})).text
    assert "Away" not in await titles(assistant)
    assert "done: 1" in (await owner.submit(f"{here}/run")).text
    assert "Away" in await titles(assistant)
    stale = {"level": "title", "placeholder": "Old", "was:placeholder": "Old"}
    previewed = re.search(r'"previewed" value="(\w+)"', (await owner.submit(here, stale)).text)
    await owner.submit(here, stale | {"previewed": previewed[1]})
    assert manage.get(home.gateway.accounts, sync.id).rules.placeholder == "Away"
    await owner.submit(f"{here}/pause")
    assert ">paused<" in await owner.text("/syncs")
    await owner.submit(f"{here}/resume")
    await owner.submit(f"{here}/run")
    assert (await titles(assistant)).count("Swimming") == 2
    await owner.submit(f"{here}/remove")
    assert (await titles(assistant)).count("Swimming") == 1
    assert manage.find(home.gateway.accounts) == []


@pytest.mark.parametrize("mistake", ["past", "slug"])
async def test_a_refused_save_stores_no_part_of_itself(home, owner, calendars, mistake):
    await home.assistant("me/work=busy")
    diary, work = calendars["me/diary"].id, calendars["me/work"].id
    sent = {f"title:{diary}": "Other", f"slug:{diary}": "other", "ahead": "7d", "name": "New"}
    sent |= {f"level:{diary}": "busy", f"level:{work}": "busy"}
    sent |= {"past": "99y"} if mistake == "past" else {f"slug:{work}": "family"}
    gateway = home.gateway
    before = gateway.accesses.all(), gateway.accounts.directory.calendars()
    for path in f"/accesses/{before[0][0].id}", "/accesses/new":
        assert (await owner.submit(path, sent)).status_code == 400
        assert (gateway.accesses.all(), gateway.accounts.directory.calendars()) == before


async def test_a_name_that_the_form_no_longer_shows_is_not_saved(home, owner, calendars):
    diary, before = calendars["me/diary"].id, home.gateway.accounts.directory.calendars()
    sent = {f"level:{diary}": "title", f"title:{diary}": "Other", f"slug:{diary}": "work"}
    await owner.submit("/accesses/new", sent | {"name": "New"})
    assert len(home.gateway.accesses.named("New").shares) == 1
    assert home.gateway.accounts.directory.calendars() == before


async def test_a_preset_keeps_what_was_typed_and_allows_nothing(home, owner, client, calendars):
    sealed = client.query(await client.authorize())["request"]
    typed = {"request": sealed, "name": "Typed", "words": "lawyer", "weekdays": "mon-wed"}
    earlier = {"filled": "Working hours", "hours": "09:00-17:00", "past": "30d"}
    page = (await owner.submit("/consent", typed | earlier | {"preset": "Find times"})).text
    for shown in ('value="Typed"', ">lawyer<", 'value="mon-wed"', 'value="7d"', '"busy" checked'):
        assert shown in page
    assert ('value="09:00-17:00"' in page, home.gateway.accesses.all()) == (False, [])


def test_advice_names_buttons_in_place_of_commands():
    for message, shown in {
        "stopped: the owner must run `kalender sync resume`": "Stopped: use “Resume”.",
        "remove it again later, or with --keep-copies": "or with “Keep the copies”.",
        "remove this sync, or use --force for the rest": "or use “Run it anyway” for the rest.",
        "Run `kalender account login me`": 'Use <a href="/accounts/me/login">Settings and login',
    }.items():
        assert shown in worded(message)


def test_what_may_show_more():
    narrow = manage.Rules(level="title").changed(weekdays="mon,tue", hours="9:00-17:00", skip=["a"])
    for wider in ({"level": "details"}, {"weekdays": "tue,wed"}, {"hours": ""}, {"skip": ["b"]}):
        assert may_show_more(narrow, narrow.changed(**wider)), wider
    assert not may_show_more(manage.Rules(level="details"), narrow.changed(placeholder="Away"))


async def test_a_form_sent_twice_at_once_acts_once_across_processes(two_processes):
    owner, other = two_processes
    other.cookies, other.root, other.csrf = owner.cookies, owner.root, owner.csrf
    store = owner.home.gateway.store
    access = await owner.home.gateway.accesses.create("Helper", [])
    sent = [v.submit(f"/accesses/{access.id}/token", {"once": "1"}) for v in two_processes * 2]
    (token,) = {re.search(r"kal_[\w-]+", page.text)[0] for page in await asyncio.gather(*sent)}
    assert len(store.read(select(tokens))) == 1
    ((stored,),) = store.read(select(form_results.c.response))
    assert token.encode() not in stored
    with pytest.raises(KeyLost):
        store.vault.unseal(stored)
