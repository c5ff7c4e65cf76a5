"""Changes in the console, and in the commands that share its use cases."""

import asyncio
import re
from datetime import datetime, timedelta

import pytest
from playwright.async_api import expect

from kalender.actions.owner.health import examine
from kalender.actions.owner.wording import format_recurrence, format_reminder, format_span
from kalender.provider import Diverged
from kalender.web.sessions import login_link
from support.command import Command
from support.home import BERLIN, HOUR, open_home
from support.toy import Toy, month, vevent, week


@pytest.fixture
async def toy(home):
    made = await Toy().join(home)
    made["work"].add("Review", "20300204T090000", None, "RRULE:FREQ=WEEKLY", "LOCATION:Room 1")
    return made


@pytest.fixture
async def assistant(home, toy):
    return await home.assistant("toy=details,change")


@pytest.fixture
async def stuck(home, toy, assistant):
    """The id of a rename that was written, but that its provider gave up on."""
    (event,) = await week(assistant)
    toy.fail("update_event", Diverged("someone edited the series meanwhile"), after=True)
    await assistant.refusal("update_event", event_id=event["event_id"], scope="series", title="New")
    (change,) = home.gateway.journal.unfinished()
    return change.id


def differences(page):
    """Of the newest change."""
    card = page.partition("</article>")[0]
    rows = re.findall(r'(?s)"row">([^<]+)</th>\s*<td dir="auto">(.*?)</tr>', card)
    return {name: re.findall("<(?:del|ins)>(.*?)<", cells) for name, cells in rows}


async def failures(home):
    gateway = home.gateway
    found = await examine(gateway.store, gateway.accounts, gateway.accesses, gateway.changes)
    return [finding.message for finding in found if finding.status == "failed"]


@pytest.mark.parametrize("scope", ["series", "following"])
async def test_a_series_is_compared_with_a_series(owner, assistant, scope):
    async def edit(**fields):
        event_id = (await week(assistant))[0]["event_id"]
        await assistant.update_event(event_id=event_id, scope=scope, **fields)
        return differences(await owner.text("/changes"))

    assert await edit(location="Room 2") == {"Location": ["Room 1", "Room 2"]}
    assert await edit(recurrence=["RRULE:FREQ=WEEKLY;INTERVAL=2"]) == {
        "Repeats": ["every week", "every 2 weeks"]
    }
    zone = await edit(time_zone="Europe/Paris", **HOUR)
    assert zone == {"Time zone": ["Europe/Berlin", "Europe/Paris"]}


async def test_a_conflict_tells_of_a_series_that_another_app_edited(owner, toy, assistant):
    (event,) = await week(assistant)
    made = await assistant.update_event(event_id=event["event_id"], scope="occurrence", title="A")
    series = toy["work"]["Review.ics"].replace(b"Room 1", b"Roof", 1)
    stamp = b"LAST-MODIFIED:20400101T000000Z\r\nSUMMARY:Review"
    toy["work"]["Review.ics"] = series.replace(b"SUMMARY:Review", stamp)
    place = {"place": f"change-{made['change_id']}"}
    page = (await owner.submit(f"/changes/undo?id={made['change_id']}", place)).text
    assert re.search(r"(?s)may have been edited.*?<del>Room 1</del>.*?<ins>Roof<", page)


async def test_a_move_is_one_change_with_only_what_differs(home, owner, toy):
    (club,) = await home.add_account("local", "club")
    mover = await home.assistant("toy=details,change", "club=details,change")
    made = await mover.create_event(title="Go", description="Rules", calendar_id="toy/work", **HOUR)
    await mover.update_event(event_id=made["event_id"], move_to=club.calendar_id, title="Chess")
    for calendar in ("", club.id, home.gateway.accounts.directory.one("toy/work").id):
        page = await owner.text("/changes", calendar=calendar)
        assert differences(page) == {
            "Title": ["Go", "Chess"],
            "Calendar": ["toy/work", club.calendar_id],
        }
        assert (page.count(">moved<"), page.count(">deleted<"), "whole plan" in page) == (
            1,
            0,
            False,
        )
    await owner.submit(re.search(r'action="([^"]+)"[^>]*>\s*<button>Undo', page)[1])
    assert [(e["calendar_id"], e["title"]) for e in await week(mover)].count(
        ("toy/work", "Go")
    ) == 1
    assert "Chess" not in str(await week(mover))


async def test_a_later_move_has_to_be_undone_first(home, owner, toy):
    (club,) = await home.add_account("local", "club")
    mover = await home.assistant("toy=details,change", "club=details,change")
    made = await mover.create_event(title="Go", calendar_id="toy/work", **HOUR)
    edit = await mover.update_event(event_id=made["event_id"], title="Chess")
    move = await mover.update_event(event_id=made["event_id"], move_to=club.calendar_id)
    before = await week(mover)
    for change in made, edit:
        page = await owner.submit(f"/changes/undo?id={change['change_id']}", {"force": "yes"})
        assert "moved to club/calendar: undo that move first" in page.text
    assert await week(mover) == before
    for change in move, edit:
        await owner.submit(f"/changes/undo?id={change['change_id']}")
    assert [e["calendar_id"] for e in await week(mover) if e["title"] == "Go"] == ["toy/work"]


async def test_a_move_of_a_split_off_series_has_to_be_undone_first(home, owner):
    (own,), (club,) = [await home.add_account("local", name) for name in ("own", "club")]
    mover = await home.assistant("own=details,change", "club=details,change")
    series = {"title": "Go", "calendar_id": own.calendar_id, "recurrence": ["FREQ=DAILY;COUNT=4"]}
    made = await mover.create_event(**series, **HOUR)
    third = [each for each in await week(mover) if each["title"] == "Go"][2]
    tail = await mover.update_event(event_id=third["event_id"], scope="following", title="Chess")
    await mover.update_event(event_id=tail["event_id"], scope="series", move_to=club.calendar_id)
    page = await owner.submit(f"/changes/undo?id={made['change_id']}", {"force": "yes"})
    assert "undo that move first" in page.text


async def test_a_plan_is_undone_without_an_account_that_was_removed(home, owner, toy):
    await home.add_account("local", "club")
    both = await home.assistant("toy=details,change", "club=details,change")
    parts = [
        {"tool": "create_event", "arguments": {"title": "Go", "calendar_id": each, **HOUR}}
        for each in ("toy/work", "club/calendar")
    ]
    plan = await both.apply_changes(changes=parts)
    made = await both.create_event(title="Chess", calendar_id="club/calendar", **HOUR)
    move = await both.update_event(event_id=made["event_id"], move_to="toy/work")
    await owner.submit("/accounts/club/remove")
    await home.gateway.tidy()
    await owner.submit(f"/changes/undo?id={plan['change_id']}")
    page = await owner.submit(f"/changes/undo?id={move['change_id']}")
    assert "A move cannot be undone" in page.text
    assert {"Go", "Chess"} & {each["title"] for each in await week(both)} == {"Chess"}


async def test_an_undo_names_what_the_event_now_overlaps(owner, assistant):
    (event,) = await week(assistant)
    deleted = await assistant.delete_event(event_id=event["event_id"], scope="occurrence")
    await assistant.create_event(title="Don”t run `kalender sync list` --force in `main`", **HOUR)
    page = await owner.submit(f"/changes/undo?id={deleted['change_id']}", follow_redirects=True)
    title = "“Don&#34;t run `kalender sync list` --force in `main`”"
    assert f"It now overlaps {title} (Mon 4 Mar 2030, 09:00 to 10:00)" in page.text
    assert "undone already" in (await owner.submit(f"/changes/undo?id={deleted['change_id']}")).text


async def test_an_unfinished_change_is_undone_by_force(home, assistant, stuck, page):
    (failure,) = await failures(home)
    for told in ("New", "edited the series", f"retry {stuck}", f"{stuck} --force", "dismiss"):
        assert told in failure
    await page.reload()
    await page.get_by_role("link", name="1 change").click()
    await expect(page.get_by_text("someone edited the series meanwhile")).to_be_visible()
    await page.get_by_role("button", name="Undo anyway…").click()
    await page.get_by_role("button", name="Undo anyway", exact=True).click()
    await expect(page.get_by_role("status")).to_contain_text("The change is undone")
    assert {event["title"] for event in await month(assistant)} == {"Review"}
    assert await failures(home) == []


async def test_a_long_list_is_filtered_and_keeps_its_place(home, assistant, page):
    filler = "Agenda. " * 300
    made = await assistant.create_event(title="Oldest", description=f"{filler}old{filler}", **HOUR)
    await assistant.update_event(event_id=made["event_id"], description=f"{filler}new{filler}")
    other = await home.assistant("toy=details,create")
    for number in range(6):
        await other.create_event(title=f"Newer {number}", **HOUR)
    await page.goto(f"{page.url}changes?show=6")
    await page.get_by_role("link", name="Show more").click()
    card = page.get_by_role("article").filter(has_text="changed Oldest")
    await expect(card).to_be_in_viewport()
    assert len(await card.inner_text()) < 400
    await card.get_by_role("button", name="Undo").click()
    await expect(card.get_by_role("status")).to_be_in_viewport()
    (club,) = await home.add_account("local", "club")
    await (await home.assistant("club=details,create")).create_event(title="Chess", **HOUR)
    await page.reload()
    await page.get_by_label("Calendar").select_option(label=club.calendar_id)
    await page.get_by_role("button", name="Filter").click()
    await expect(page.locator("article h2")).to_have_text([re.compile("Chess")])
    await page.get_by_label("Calendar").select_option(label="toy/work")
    await page.get_by_label("Access").select_option(assistant.name)
    await page.get_by_role("button", name="Filter").click()
    await expect(page.get_by_role("article")).to_have_count(2)
    await page.get_by_label("Made until").fill("2030-03-03")
    await page.get_by_role("button", name="Filter").click()
    await expect(page.get_by_text("No change matches")).to_be_visible()


async def test_a_conflict_names_all_that_undoing_a_plan_would_lose(home, toy, assistant, page):
    lunch = {"title": "Lunch", "start": "2030-03-08T12:00:00Z", "end": "2030-03-08T13:00:00Z"}
    first, second, *_ = [{"event_id": each["event_id"]} for each in await month(assistant)]
    rename = first | {"title": "Retro", "scope": "occurrence"}
    parts = [("create_event", lunch), ("update_event", rename)]
    plan = await assistant.apply_changes(changes=[{"tool": t, "arguments": a} for t, a in parts])
    await assistant.update_event(event_id=plan["results"][0]["event_id"], title="Brunch")
    await assistant.delete_event(**second, scope="occurrence")
    uid = re.search(rb"UID:(\S+)", toy["work"]["Review.ics"])[1].decode()
    own_date = ("RECURRENCE-ID;TZID=Europe/Berlin:20300325T090000", "LOCATION:Roof")
    edited = vevent("Review", "20300325T090000", None, *own_date, uid=uid)
    stamped = edited.replace("END:VEVENT", "LAST-MODIFIED:20400101T000000Z\r\nEND:VEVENT").encode()
    toy["work"]["Review.ics"] = toy["work"]["Review.ics"].replace(
        b"END:VCALENDAR", stamped + b"END:VCALENDAR"
    )

    await page.get_by_role("link", name="Changes").click()
    await page.get_by_role("button", name="Undo the whole plan").first.click()
    lost = page.locator(".note.warn")
    await expect(lost.locator("h3")).to_have_text(
        ["Lunch was edited", "Review was deleted", "Review was edited"]
    )
    await expect(lost.locator("table")).to_contain_text(["Brunch", "11 Mar", "25 Mar"])
    await expect(lost.locator("ins")).to_have_text(["Brunch", "Roof"])
    assert "Brunch" in str(await week(assistant))
    await page.get_by_role("button", name="Undo anyway…").click()
    await page.get_by_role("button", name="Undo anyway", exact=True).click()
    await expect(page.get_by_role("status")).to_contain_text("The change is undone")
    assert {(e["title"], e["location"]) for e in await month(assistant)} == {("Review", "Room 1")}


async def test_guests_and_an_answer_on_a_scheduling_server(tmp_path, scheduling, tab):
    alice, bob = scheduling.user("alice"), scheduling.user("bob")
    day = datetime.now(BERLIN).date() + timedelta(7)
    async with open_home(tmp_path / "today") as home, home.served() as site:
        for name, user in ("alice", alice), ("bob", bob):
            await home.add_account("caldav", name, **user.settings)
        hers = await home.assistant("alice=details,change,invite")
        his = await home.assistant("bob=details,change")
        times = {"start": f"{day}T09:00:00Z", "end": f"{day}T10:00:00Z"}
        await hers.create_event(title="Review", attendees=[bob.address], **times)
        (invitation,) = (await his.get_availability(from_=str(day), to=str(day)))["events"]
        await his.respond_to_event(event_id=invitation["event_id"], response="accept")
        await tab.goto(await login_link(home.gateway, site) + "&next=/changes")
        await tab.get_by_role("button", name="Open the console").click()
        answer, made = (tab.get_by_role("article").nth(number) for number in (0, 1))
        await expect(answer.locator("del")).to_contain_text("(needs action)")
        await expect(answer.locator("ins")).to_contain_text(f"{bob.address}")
        await expect(answer.get_by_role("button")).to_have_count(0)
        await made.get_by_role("button", name="Undo").click()
        await expect(made.locator(".note ins")).to_contain_text("(accepted)")
        await made.get_by_role("button", name="Undo anyway…").click()
        await made.get_by_role("button", name="Undo anyway", exact=True).click()
        await expect(made.get_by_role("status")).to_contain_text(f"Mailed: {bob.address}")


async def test_a_retry_says_how_it_ended(home, owner, toy, assistant, stuck):
    toy.fail("update_event", Diverged("it is still in the way"))
    failed = await owner.submit(f"/changes/retry?id={stuck}")
    assert (failed.status_code, failed.text.count("still in the way")) == (400, 1)
    finished = await owner.submit(f"/changes/retry?id={stuck}", follow_redirects=True)
    assert "The change is finished" in finished.text
    assert "not unfinished, but done" in (await owner.submit(f"/changes/dismiss?id={stuck}")).text
    assert {event["title"] for event in await month(assistant)} == {"New"}


async def test_the_commands_list_and_dismiss_an_unfinished_change(home, stuck):
    def use(kalender):
        (listed,) = kalender.json("changes", "--unfinished")
        assert (listed["before"]["title"], listed["after"]["title"]) == ("Review", "New")
        assert listed["after"]["recurrence"] == ["RRULE:FREQ=WEEKLY"]
        assert "series; title: Review → New" in kalender("changes")
        assert f"kalender retry {stuck}" in kalender("changes")
        assert "no provider toy" in kalender.fails("retry", stuck)
        assert "--yes" in kalender.fails("dismiss", stuck)
        kalender("dismiss", stuck, "--yes")
        assert [change["state"] for change in kalender.json("changes")] == ["dismissed"]

    await asyncio.to_thread(use, Command(home.path))
    assert await failures(home) == []


def test_rules_and_reminders_are_put_in_words():
    worded = {
        "RRULE:FREQ=MONTHLY;BYDAY=-1FR;COUNT=3": "every month on the last Fri, 3 times",
        "RRULE:FREQ=DAILY;UNTIL=20300304T230000Z": "every day, until Tue 5 Mar 2030",
        "RRULE:FREQ=WEEKLY;BYDAY=WE,MO;INTERVAL=2": "every 2 weeks on Mon, Wed",
    }
    kept = ("RRULE:FREQ=MONTHLY;BYMONTHDAY=3", "EXDATE:20300304T090000Z", "RRULE:FREQ=NEVER")
    for line, words in (worded | dict(zip(kept, kept, strict=True))).items():
        assert format_recurrence(line, BERLIN) == words
    reminders = ["at the start", "90 minutes before", "1 day before", "9 hours after"]
    assert list(map(format_reminder, (0, 90, 1440, -540))) == reminders


def test_a_time_that_a_clock_change_repeats_names_its_zone():
    start = datetime.fromisoformat("2030-10-27T00:45Z")
    spans = [format_span(start, start + timedelta(minutes=n), BERLIN) for n in (30, 90)]
    assert [span.partition(", ")[2] for span in spans] == [
        "02:45 CEST to 02:15 CET",
        "02:45 CEST to 03:15",
    ]
