import asyncio
import re
import shutil

import pytest
from sqlalchemy import select

from kalender.actions.owner.accesses import create_link
from kalender.store import KeyLost
from kalender.store.tables.core import tokens
from kalender.store.tables.web import form_results
from kalender.sync import manage
from support.toy import Toy, event_file

NOON = {"start": "2030-03-08T12:00:00+01:00", "end": "2030-03-08T13:00:00+01:00"}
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
    for odd in ("%00", "nan", "-1"):
        for path in (f"/log?access={odd}&before={odd}", f"/changes?show={odd}"):
            assert (await owner.get(path)).status_code == 200, path
        assert (await owner.submit(f"/changes/undo?id={odd}")).status_code == 400
        assert (await owner.get(f"/syncs/{odd}")).status_code == 400


async def test_a_failed_calendar_is_named(home, owner, calendars, tmp_path):
    shutil.rmtree(tmp_path / "calendars" / "family")
    home.clock.advance(61)
    assert re.search(
        r"me/family</a>:[^<]*.*Do not take its time to be free", await owner.text("/"), re.S
    )
    await home.assistant("me/work=busy")
    for path in ("/accounts", "/accesses", "/accesses/new", "/syncs", "/changes", "/preferences"):
        assert "me/family" not in await owner.text(path), "gone, and nobody misses it"
    await home.assistant("me/family=busy")
    assert "me/family (gone from its account)" in await owner.text("/accesses")
    assert (await owner.text("/accounts")).count(">unreadable<") == 1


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


async def test_a_feed_is_offered_no_writes(home, owner, calendars):
    async with home.served() as address:
        accesses = home.gateway.accesses
        url = await create_link(
            accesses, await accesses.create("People", home.shares(["me=busy"])), address
        )
        (feed,) = await home.add_account("feed", "holidays", url=url)
    assert re.findall(
        rf'name="may:{feed.id}" value="(\w+)"', await owner.text("/accesses/new")
    ) == ["private"]
    fields = {"name": "Helper", f"level:{feed.id}": "title", f"may:{feed.id}": "create"}
    await owner.submit("/accesses/new", fields)
    assert home.gateway.accesses.named("Helper").shares[feed.id].permissions == set()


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
    await home.gateway.accesses.set_expiry(access, home.clock() - 1)
    refused = (await owner.submit(f"/accesses/{access.id}/token")).text
    assert ("has expired" in refused, "kal_" in refused, "kalender access" in refused) == (
        True,
        False,
        False,
    )


async def test_undo_asks_before_it_overwrites_a_later_edit(home, owner, calendars):
    assistant = await home.assistant("me/diary=details,change")
    event_id = (await assistant.create_event(title="Lunch", **NOON))["event_id"]
    renamed = await assistant.update_event(event_id=event_id, title="Brunch")
    await assistant.update_event(event_id=event_id, title="Dinner")
    assert re.search(r"<del>Lunch</del>.*?<ins>Brunch</ins>", await owner.text("/changes"), re.S)
    undo = f"/changes/undo?id={renamed['change_id']}"
    refused = (await owner.submit(undo, {"place": f"change-{renamed['change_id']}"})).text
    assert re.search(r"(?s)Undo anyway.*loses these.*?<del>Brunch</del>.*?<ins>Dinner<", refused)
    assert await titles(assistant) == ["Therapy", "Dinner"]
    await owner.submit(undo, {"force": "yes"})
    assert await titles(assistant) == ["Therapy", "Lunch"]
    assert "undone already" in (await owner.submit(undo)).text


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


async def test_free_time_is_not_offered_where_it_is_unknown(home, owner, calendars, tmp_path):
    asked = {"to": "2030-03-04", "hours": "09:00-17:00", "other_zone": "America/New_York"}
    assert "Mon 4 Mar 2030, 15:00 to 17:00" in await owner.text("/free", **asked)
    for odd in ({"minutes": "0"}, {"minutes": "x"}, {"hours": "9-5"}, {"other_zone": "Mars"}):
        assert (await owner.get("/free", params=odd)).status_code == 400
    shutil.rmtree(tmp_path / "calendars")
    home.clock.advance(61)
    page = await owner.text("/free", **asked)
    assert page.index("No slot is known") < page.index("May be taken") < page.index("15:00 to")


async def test_the_log_filters_and_pages(home, owner):
    busy, quiet = [await home.gateway.accesses.create(name, []) for name in ("busy", "quiet")]
    await home.connected("quiet").refusal("search_events", query="x")
    for _ in range(102):
        await home.gateway.log.admit(busy, "list_calendars", writes=False)
    first = await owner.text("/log", access=busy.name)
    older = await owner.text(re.search(r'href="(/c/\w+/log\?[^"]+)">Older', first)[1])
    assert (first.count("<td><code>"), older.count("<td><code>")) == (100, 2)
    for chosen in (
        {"access": quiet.name},
        {"tool": "search_events"},
        {"outcome": "invalid_argument"},
        {"outcome": "refused"},
    ):
        assert (await owner.text("/log", **chosen)).count("<td><code>") == 1
    await home.gateway.accesses.revoke(quiet)
    offered = re.findall('<option value="([^"]+)"', await owner.text("/log"))
    assert {"quiet", "search_events", "invalid_argument", "refused"} <= set(offered)
    assert "There is no older call" in await owner.text("/log", before=1)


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
    await owner.submit(here, {"level": "title", "placeholder": "Old", "was:placeholder": "Old"})
    assert manage.get(home.gateway.accounts, sync.id).rules.placeholder == "Away"
    await owner.submit(f"{here}/pause")
    assert ">paused<" in await owner.text("/syncs")
    await owner.submit(f"{here}/resume")
    await owner.submit(f"{here}/run")
    assert (await titles(assistant)).count("Swimming") == 2
    await owner.submit(f"{here}/remove")
    assert (await titles(assistant)).count("Swimming") == 1
    assert manage.find(home.gateway.accounts) == []


async def test_a_preview_that_cannot_read_is_not_ok(home, owner, calendars, tmp_path):
    accounts = home.gateway.accounts
    (sync,) = await manage.add(
        accounts, calendars["me/family"], calendars["me/diary"], manage.Rules()
    )
    await manage.run(accounts, sync)
    shutil.rmtree(tmp_path / "calendars" / "family")
    home.clock.advance(61)
    page = (await owner.submit(f"/syncs/{sync.id}/run", {"how": "preview"})).text
    assert "cannot be read" in page
    assert "tag good" not in page


@pytest.mark.parametrize("keep", [True, False])
async def test_copies_go_with_their_account_or_later(home, owner, calendars, keep):
    accounts, assistant = home.gateway.accounts, await home.assistant("me/diary=title")
    (source,) = await home.add_account("local", "club")
    await (await home.assistant("club=details,create")).create_event(title="Chess", **NOON)
    (sync,) = await manage.add(accounts, source, calendars["me/diary"], manage.Rules())
    await manage.run(accounts, sync)
    assert "syncs wrote to me/diary are deleted" in await owner.text("/accounts/club")
    await owner.submit("/accounts/club/remove", {"keep_copies": "on"} if keep else {})
    if keep:
        counted = (await owner.submit("/syncs/clean", {"calendar": "me/diary"})).text
        assert len(await titles(assistant)) == 2
        chosen = re.search('"counted" value="([^"]+)"', counted)[1]
        await owner.submit("/syncs/clean", {"calendar": "me/diary", "counted": chosen})
    assert await titles(assistant) == ["Therapy"]


async def test_calendars_keep_their_colours(home, owner, calendars):
    async def hues():
        page = await owner.text("/accesses/new")
        return {name: hue for hue, name in re.findall(r"hue-(.).*?<small>(.*?)<", page)}

    before = await hues()
    await home.add_account("local", "aaa")
    after = await hues()
    assert before.items() < after.items()
    assert len(set(after.values())) == 4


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
