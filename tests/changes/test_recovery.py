"""What becomes of writes that are queued, cut off, overtaken or left to the owner."""

import asyncio

import pytest

from kalender.actions.write import undo
from kalender.provider import Diverged, Throttled, Unavailable
from support.home import HOUR, MONDAY, open_home
from support.toy import INVITATION, MEETING, Toy, codes, month, week


async def titles(assistant):
    return [entry["title"] for entry in await month(assistant)]


async def cut_off(toy, assistant, tool, *, after, **arguments):
    toy.fail(tool, Unavailable("down"), after=after)
    toy.fail(tool, Unavailable("down"), times=99)
    assert "finish it by itself" in (await assistant.refusal(tool, **arguments)).message


@pytest.mark.parametrize(
    "error", [Unavailable("refused", no_effect=True), Throttled("429", 0.001, no_effect=True)]
)
async def test_a_request_without_effect_is_said_to_have_written_nothing(
    home, toy, assistant, error
):
    toy.fail("create_event", error, times=99)
    refused = await assistant.refusal("create_event", title="x", **HOUR)
    assert refused.message.startswith("Nothing was written.")
    assert home.gateway.journal.recent() == []


async def test_queued_writes_stop_when_the_share_ends(home, toy, assistant):
    for hour in range(10, 15):
        toy["work"].add(f"At {hour}", f"20300304T{hour}0000")
    ids = [entry["event_id"] for entry in await week(assistant)]

    async def unshare(call):
        await asyncio.sleep(0.1)
        await home.reshare(assistant, "toy=details")
        return await call()

    toy.on("delete_event", unshare)
    results = await asyncio.gather(*(assistant.result("delete_event", event_id=i) for i in ids))
    assert (sum(not result.is_error for result in results), len(toy["work"])) == (1, 4)


async def test_a_write_that_waits_out_a_throttle_stops_when_the_access_is_revoked(
    home, toy, assistant, single
):
    async def revoke(call):
        await home.gateway.accesses.revoke(home.gateway.accesses.named(assistant.name))
        raise Throttled("429", 0.001, no_effect=True)

    toy.on("delete_event", revoke)
    assert (await assistant.refusal("delete_event", **single)).code == "not_permitted"
    assert (len(toy["work"]), home.gateway.journal.recent()) == (1, [])


async def test_the_answer_to_a_write_follows_the_share_as_it_is_then(home, toy, assistant, single):
    async def lower(call):
        await home.reshare(assistant, "toy=busy")
        return await call()

    toy.on("update_event", lower)
    result = await assistant.result("update_event", **single, location="Garden")
    assert not result.is_error
    assert not any(word in result.content[0].text for word in ("Single", "bob@"))


async def test_an_unconfirmed_write_is_finished_before_the_next_one(home, toy, assistant, third):
    await cut_off(
        toy, assistant, "update_event", after=False, **third, scope="following", title="x"
    )
    refused = await assistant.refusal("delete_event", **third, scope="occurrence")
    assert "not confirmed yet" in refused.message
    toy.heal()
    await assistant.create_event(title="Other", start="2030-04-05", end="2030-04-06", all_day=True)
    assert await titles(assistant) == ["Weekly"] * 2 + ["x"] * 3 + ["Other"]
    assert home.gateway.journal.unfinished() == []


async def test_a_server_finishes_writes_by_itself_and_credits_their_access(home, toy):
    blind = await home.assistant("toy=busy,create")
    await cut_off(toy, blind, "create_event", after=True, title="x", **HOUR)
    toy.heal()
    async with home.gateway.tidying(), asyncio.timeout(10):
        while home.gateway.journal.unfinished():
            await asyncio.sleep(0.01)
    (entry,) = await week(blind)
    await blind.delete_event(event_id=entry["event_id"])
    assert toy["work"] == {}


async def test_a_write_that_never_began_is_dropped_once_its_share_has_ended(
    home, toy, assistant, single
):
    await cut_off(toy, assistant, "delete_event", after=False, **single)
    toy.heal()
    await home.reshare(assistant, "toy=details,create")
    await home.gateway.changes.replay()
    assert (len(toy["work"]), home.gateway.journal.recent()) == (1, [])


@pytest.mark.parametrize("begun", [False, True])
@pytest.mark.parametrize("tool", ["create_event", "update_event", "respond_to_event"])
async def test_after_a_revocation_only_what_has_begun_is_finished(
    home, toy, assistant, third, tool, begun
):
    toy["work"].add("Theirs", "20300305T090000", None, *INVITATION)
    home.clock.advance(120)
    arguments = {
        "create_event": {"title": "New", "attendees": ["eve@example.test"], **HOUR},
        "update_event": {**third, "scope": "following", "title": "New"},
        "respond_to_event": {
            "event_id": (await week(assistant))[1]["event_id"],
            "response": "accept",
        },
    }[tool]
    before = dict(toy["work"])
    await cut_off(toy, assistant, tool, after=begun, **arguments)
    toy.heal()
    if begun and tool == "update_event":  # Only the new half is there.
        toy["work"]["Weekly.ics"] = before["Weekly.ics"]
    await home.gateway.accesses.revoke(home.gateway.accesses.named(assistant.name))
    await home.gateway.changes.replay()
    assert [change.state for change in home.gateway.journal.recent()] == ["done"] * begun
    assert (toy["work"] != before) == begun


async def test_the_delete_of_its_own_event_is_finished_for_an_access_that_only_creates(home, toy):
    assistant = await home.assistant("toy=details,create")
    made = await assistant.create_event(title="Mine", **HOUR)
    await cut_off(toy, assistant, "delete_event", after=False, event_id=made["event_id"])
    toy.heal()
    await home.gateway.changes.replay()
    assert toy["work"] == {}


async def test_a_replay_overwrites_no_edit_and_leaves_the_change_to_the_owner(
    home, toy, assistant, single
):
    await cut_off(toy, assistant, "update_event", after=False, **single, title="New")
    toy.heal()
    toy["work"].edit(b"SUMMARY:Single", b"SUMMARY:Mine")
    await home.gateway.changes.replay()
    (change,) = home.gateway.journal.unfinished()
    assert "neither as it was" in change.stopped
    assert await titles(assistant) == ["Mine"]
    await home.gateway.journal.dismiss(change)
    assert [each.state for each in home.gateway.journal.recent()] == ["dismissed"]


async def test_a_write_that_fails_for_a_day_is_left_to_the_owner_who_can_retry(
    home, toy, assistant, single
):
    await cut_off(toy, assistant, "delete_event", after=False, **single)
    home.clock.advance(86_401)
    await home.gateway.changes.replay()
    toy.heal()
    await home.gateway.changes.replay()
    (change,) = home.gateway.journal.unfinished()
    assert (change.stopped, len(toy["work"])) == ("down", 1)
    assert await home.gateway.changes.retry(change, home.shares(["toy=busy"])[0].calendar) is None
    assert toy["work"] == {}


async def test_a_forced_undo_of_a_stopped_split_removes_its_second_half(
    home, toy, assistant, third
):
    before = dict(toy["work"])
    toy.fail("update_event", Diverged("edited meanwhile"), after=True)
    refused = await assistant.refusal("update_event", **third, scope="following", title="x")
    assert "shows it to the owner" in refused.message
    await undo(home.gateway.call_as(None), home.gateway.journal.unfinished()[0].id, force=True)
    assert (toy["work"], home.gateway.journal.unfinished()) == (before, [])


async def test_a_forced_undo_takes_back_later_splits_too(home, toy, assistant, third):
    before = dict(toy["work"])
    first = await assistant.update_event(**third, scope="series", location="Garden")
    await assistant.update_event(**third, scope="following", title="x")
    last = (await month(assistant))[-1]["event_id"]
    home.clock.advance(-3600)
    await assistant.update_event(event_id=last, scope="following", title="y")
    await undo(home.gateway.call_as(None), first["change_id"], force=True)
    assert toy["work"] == before
    assert [change.state for change in home.gateway.journal.recent()] == ["undone"] * 3


@pytest.mark.parametrize(
    "edit",
    [
        (b"SUMMARY:Weekly", b"SUMMARY:Weekly\r\nLOCATION:Theirs"),
        (b"\r\nRRULE:", b"\r\nEXDATE;TZID=Europe/Berlin:20300311T090000\r\nRRULE:"),
    ],
)
@pytest.mark.parametrize("scope", ["occurrence", "following"])
@pytest.mark.parametrize(("tool", "more"), [("update_event", {"title": "x"}), ("delete_event", {})])
async def test_an_undo_never_erases_an_edit_made_just_after_the_write(
    toy, assistant, third, tool, more, scope, edit
):
    async def then_interfere(call):
        written = await call()
        old, new = edit
        toy["work"]["Weekly.ics"] = new.join(toy["work"]["Weekly.ics"].rsplit(old, 1))
        return written

    toy.on(tool, then_interfere)
    done = await getattr(assistant, tool)(**third, scope=scope, **more)
    assert "no_undo" in codes(done)
    assert (await assistant.refusal("undo_change", change_id=done["change_id"])).code == "conflict"


@pytest.mark.parametrize(("scope", "day", "count"), [("series", 4, 5), ("following", 18, 3)])
async def test_a_series_edit_is_recorded_against_the_series(
    home, assistant, third, scope, day, count
):
    await assistant.update_event(**third, scope=scope, location="Garden")
    summary = home.gateway.journal.recent()[0].summary
    was, now = summary.was, summary.after
    assert (was.start.day, was.start, was.end) == (day, now.start, now.end)
    assert was.recurrence == now.recurrence
    assert f"COUNT={count}" in was.recurrence[0]


async def test_a_clock_that_ran_ahead_costs_no_undo_and_blocks_no_write(tmp_path):
    async with open_home(tmp_path, start=MONDAY, writes_per_hour=2) as home:
        toy = await Toy().join(home)
        assistant = await home.assistant("toy=busy,create")
        made = await assistant.create_event(title="x", **HOUR)
        home.clock.advance(500 * 86_400)
        await home.gateway.tidy()
        await assistant.create_event(title="y", **HOUR)
        await assistant.create_event(title="z", **HOUR)
        await home.gateway.tidy()
        home.clock.advance(-500 * 86_400)
        await assistant.undo_change(change_id=made["change_id"])
        assert len(toy["work"]) == 2


async def test_guests_who_were_not_told_are_named(home):
    toy = await Toy(invite=False, respond=False).join(home)
    toy["work"].add("Mine", "20300304T090000", None, *MEETING)
    toy["work"].add("Theirs", "20300304T110000", None, *INVITATION)
    assistant = await home.assistant("toy=details,change")
    mine, theirs = (entry["event_id"] for entry in await week(assistant))
    for tool, more in (("update_event", {"start": "2030-03-05T09:00Z"}), ("delete_event", {})):
        done = await getattr(assistant, tool)(event_id=mine, **more)
        assert (done["mailed"], codes(done)) == ([], ["mail"])
        assert "not told: bob@example.test" in done["warnings"][0]["message"]
    refused = await assistant.refusal("delete_event", event_id=theirs)
    assert (refused.code, "respond_to_event" in refused.message) == ("not_organizer", False)
