"""What waits for the owner, and the notices that lead there."""

import json
import re

import pytest
from notices.receiver import Receiver, deliver
from playwright.async_api import expect

from kalender.actions.owner import notices
from kalender.sync import manage
from kalender.web.sessions import set_password
from support.home import HOUR
from support.toy import MEETING, Toy, week

LATER = {"start": "2030-03-05T14:00:00+01:00", "end": "2030-03-05T15:00:00+01:00"}


@pytest.fixture
async def assistant(home):
    toy = await Toy().join(home)
    toy["work"].add("Review", "20300304T090000", None, *MEETING)
    made = await home.assistant("toy=details,change,invite")
    await home.gateway.accesses.set_ask(home.gateway.accesses.named(made.name), "always")
    return made


async def ask_to_move(assistant):
    (event,) = await week(assistant)
    refused = await assistant.refusal("update_event", event_id=event["event_id"], **LATER)
    return json.loads(refused.text)


async def starts(assistant):
    return [event["start"] for event in await week(assistant)]


async def test_from_a_notice_on_a_phone_to_approving(home, site, tab, assistant, quick_hashing):
    await set_password(home.gateway, "a long enough password")
    await tab.set_viewport_size({"width": 360, "height": 700})
    with Receiver() as receiver:
        await notices.add(home.gateway.notices, receiver.url)
        await ask_to_move(assistant)
        await deliver(home.gateway.notices)
    link = re.search(r"http://\S+", receiver.notices[0]["message"])[0]
    await tab.goto(link)
    await tab.get_by_label("Password").fill("a long enough password")
    await tab.get_by_role("button", name="Log in").click()
    await expect(tab.get_by_text("This mails bob@example.test")).to_be_visible()
    days = tab.locator(".day")
    await expect(days.nth(0)).to_contain_text("Before: Review 09:00")
    await expect(days.nth(1)).to_contain_text("After: Review 14:00")
    assert await tab.evaluate("document.documentElement.scrollWidth") <= 360
    assert await starts(assistant) == [HOUR["start"]], "looking approves nothing"
    await tab.get_by_role("button", name="Approve").dblclick()
    await expect(tab.get_by_text("Nothing waits")).to_be_visible()
    assert await starts(assistant) == [LATER["start"]]
    assert len(home.gateway.journal.recent()) == 1
    await tab.goto(link)
    await expect(tab.get_by_role("alert")).to_contain_text("approved")


async def test_only_the_owners_form_decides(home, owner, stranger, assistant):
    change_id = (await ask_to_move(assistant))["change_id"]
    approve = f"/pending/{change_id}/approve"
    stranger.root, token = owner.root, await home.token(assistant)
    await stranger.post(
        approve, data={"csrf": owner.csrf}, headers={"authorization": f"Bearer {token}"}
    )
    await owner.get(f"{approve}?csrf={owner.csrf}", follow_redirects=True)
    assert "mails 1 guest" in await owner.text("/pending")
    await owner.submit(f"/pending/{change_id}/reject", {"reason": "Not on Tuesday"})
    assert "rejected" in (await owner.submit(approve)).text
    (listed,) = (await assistant.list_changes())["changes"]
    assert (listed["state"], listed["reason"]) == ("rejected", "Not on Tuesday")
    assert await starts(assistant) == [HOUR["start"]]


async def test_a_stale_request_says_what_changed(home, owner, assistant):
    change_id = (await ask_to_move(assistant))["change_id"]
    other = await home.assistant("toy=details,change")
    await other.update_event(
        event_id=(await week(other))[0]["event_id"], location="`kalender undo`"
    )
    page = (await owner.submit(f"/pending/{change_id}/approve")).text
    assert re.search("(?s)“Review” has changed.*“`kalender undo`”.*Nothing waits", page)


async def test_a_plan_shows_its_series_in_the_week_and_is_undone_whole(home, owner, assistant):
    daily = {"title": "Run", "recurrence": ["RRULE:FREQ=DAILY;COUNT=3"], **LATER}
    rename = {"event_id": (await week(assistant))[0]["event_id"], "title": "Retro"}
    parts = [
        {"tool": "create_event", "arguments": daily},
        {"tool": "update_event", "arguments": rename},
    ]
    change_id = json.loads((await assistant.refusal("apply_changes", changes=parts)).text)[
        "change_id"
    ]
    page = await owner.text(f"/pending/{change_id}")
    assert re.findall(r'<b dir="auto">(.*?)<', page) == ["Changed: Review", *["After: Run"] * 3]
    assert re.search(r"change\s+<bdi>Review<", page), "by the title that the owner knows"
    await owner.submit(f"/pending/{change_id}/approve")
    assert len(await week(assistant)) == 4
    undo = re.search(
        r'action="([^"]+)"[^>]*>\s*<button>Undo the whole', await owner.text("/changes")
    )
    await owner.submit(undo[1])
    assert [event["title"] for event in await week(assistant)] == ["Review"]


async def test_an_undo_of_a_plan_waits_and_outlasts_its_account(home, owner, assistant):
    accesses = home.gateway.accesses
    await accesses.set_ask(accesses.named(assistant.name), "never")
    parts = [{"tool": "create_event", "arguments": {"title": title, **LATER}} for title in "AB"]
    plan = await assistant.apply_changes(changes=parts)
    await accesses.set_ask(accesses.named(assistant.name), "always")
    await assistant.refusal("undo_change", change_id=plan["change_id"])
    assert "undo what it did to <bdi>B, A<" in await owner.text("/pending")
    await owner.submit("/accounts/toy/remove")
    assert "in an account that you have removed" in await owner.text("/pending")


async def test_a_move_counts_as_one_change(home, owner, assistant):
    (club,) = await home.add_account("local", "club")
    mover = await home.assistant("toy=details,change", "club=details,change")
    accesses = home.gateway.accesses
    create = {"title": "Chess", "calendar_id": "toy/work", **LATER}
    event_id = (await mover.create_event(**create))["event_id"]
    move = {"event_id": event_id, "move_to": club.calendar_id, "location": "Hall"}
    await accesses.set_ask(accesses.named(mover.name), "always")
    asked = {"update_event": move, "create_event": create | {"title": "Run"}}
    parts = [{"tool": tool, "arguments": arguments} for tool, arguments in asked.items()]
    change_id = json.loads((await mover.refusal("update_event", **move)).text)["change_id"]
    drawn = re.findall(r'<b dir="auto">(.*?Chess)<', await owner.text(f"/pending/{change_id}"))
    assert sorted(drawn) == ["After: Chess", "Before: Chess"]
    await mover.refusal("apply_changes", changes=parts)
    listed = " ".join(re.sub("<.*?>", "", await owner.text("/pending")).split())
    assert re.search(f"asks to move Chess to {club.calendar_id} .* asks for 2 changes", listed)


async def test_a_receiver_is_added_tested_and_removed_and_its_url_never_shown(home, owner):
    with Receiver() as receiver:
        refused = await owner.submit("/notices", {"url": receiver.url})
        await owner.submit("/notices", {"url": receiver.url, "on": ["pending", "write"]})
        (added,) = home.gateway.notices.receivers()
        await owner.submit(f"/notices/test?id={added.id}")
    assert (refused.status_code, added.on, added.content) == (400, ("pending", "write"), False)
    assert receiver.titles == ["A test from kalender"]
    assert receiver.url not in refused.text + await owner.text("/notices")
    await owner.submit(f"/notices/remove?id={added.id}")
    assert home.gateway.notices.receivers() == []


@pytest.mark.parametrize(
    ("fate", "left"), [("remove", []), ("keep", [""]), ("stop", ["a revoked access"])]
)
async def test_revoking_asks_what_becomes_of_its_syncs(home, owner, calendars, fate, left):
    helper = await home.assistant("me/family=busy", "me/work=busy,sync", name="Helper")
    way = {"source": "me/family", "target": "me/work", "level": "busy"}
    asked = json.loads((await helper.refusal("manage_sync", action="create", **way)).text)
    assert "me/family" in await owner.text(f"/pending/{asked['change_id']}")
    await owner.submit(f"/pending/{asked['change_id']}/approve")
    here = f"/accesses/{home.gateway.accesses.named('Helper').id}"
    assert "What becomes of its 1 sync?" in await owner.text(here)
    page = await owner.submit(f"{here}/revoke", {"syncs": fate}, follow_redirects=True)
    assert "kalender sync" not in page.text
    assert [sync.access_name for sync in manage.find(home.gateway.accounts)] == left
    if fate == "stop":
        (sync,) = manage.find(home.gateway.accounts)
        preview = (await owner.submit(f"/syncs/{sync.id}/keep")).text
        assert "Swimming, shown as Busy" in preview
        assert manage.get(home.gateway.accounts, sync.id).cap
        previewed = re.search(r'"previewed" value="(\w+)"', preview)[1]
        await owner.submit(f"/syncs/{sync.id}/keep", {"previewed": previewed})
        assert manage.get(home.gateway.accounts, sync.id).cap is None
