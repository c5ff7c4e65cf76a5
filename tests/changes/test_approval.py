"""Writes that wait for the owner."""

import asyncio
import json
from datetime import datetime

import pytest

from kalender.actions.owner import pending as owner
from kalender.changes import plan
from kalender.errors import OwnerError
from kalender.mcp.google import GOOGLE
from kalender.provider import Forbidden, Unavailable
from support.home import HOUR, MONDAY, open_home
from support.toy import INVITATION, MEETING, Toy, week


async def asking(home, assistant, ask="always"):
    accesses = home.gateway.accesses
    await accesses.set_ask(accesses.named(assistant.name), ask)


async def waits(assistant, tool, **arguments):
    error = json.loads((await assistant.refusal(tool, **arguments)).text)
    assert error["error"] == "approval_pending", error
    return error["change_id"]


def waiting(home):
    return owner.pending(home.gateway.plans, home.gateway.accounts.directory)


def find(home, change_id):
    return owner.find_pending(home.gateway.plans, home.gateway.accounts.directory, change_id)


async def approve(home, change_id):
    return await owner.approve(home.gateway.call_by_id, find(home, change_id))


async def states(assistant):
    return [(c["kind"], c["state"]) for c in (await assistant.list_changes())["changes"]]


async def test_a_waiting_create_holds_its_idempotency_key(home, assistant):
    await asking(home, assistant)
    booking = {"title": "A", "idempotency_key": "k", **HOUR}
    change_id = await waits(assistant, "create_event", **booking)
    assert await waits(assistant, "create_event", **booking) == change_id
    assert (await assistant.refusal("create_event", **booking | {"title": "B"})).code == "conflict"
    other = await home.assistant("toy=details,create")
    await asking(home, other)
    await waits(other, "create_event", **booking | {"title": "B"})
    await assistant.undo_change(change_id=change_id)
    await waits(assistant, "create_event", **booking | {"title": "B"})


async def test_a_plan_that_writes_nothing_new_is_not_announced(home, assistant):
    heard = []

    async def listen(plan):
        heard.append(plan.state)

    home.gateway.plans.listeners.append(listen)
    booking = {"tool": "create_event", "arguments": {"title": "A", **HOUR}}
    for _ in range(2):
        await assistant.apply_changes(changes=[booking])
    assert heard == ["applied"]


async def test_a_write_waits_and_is_made_once_approved(home, toy, assistant, single):
    await asking(home, assistant)
    heard, before = [], dict(toy["work"])

    async def listen(plan):
        heard.append(plan.state)

    home.gateway.plans.listeners.append(listen)
    edit = {"title": "New", "start": "2030-03-05T11:00:00+01:00", **single}
    error = json.loads((await assistant.refusal("update_event", **edit)).text)
    change_id = error["change_id"]
    assert error["approval_url"] == f"http://127.0.0.1:8765/pending/{change_id}"
    hours = (datetime.fromisoformat(error["expires_at"]) - MONDAY).total_seconds() / 3600
    assert (round(hours), toy["work"]) == (72, before)
    assert await waits(assistant, "update_event", **edit) == change_id

    (record,) = waiting(home)
    (part,) = record.parts
    assert (record.mails, part.before.title, part.after.title) == (
        ["bob@example.test"],
        "Single",
        "New",
    )
    assert (await approve(home, change_id)).mailed == ["bob@example.test"]
    (entry,) = await week(assistant)
    assert (entry["title"], entry["end"]) == ("New", "2030-03-05T11:45:00+01:00")
    assert (heard, await states(assistant)) == (["pending", "applied"], [("update", "applied")])
    with pytest.raises(OwnerError, match="it is approved"):
        await approve(home, change_id)

    undo_id = await waits(assistant, "undo_change", change_id=change_id)
    assert find(home, undo_id).parts[0].after.title == "Single"
    await approve(home, undo_id)
    assert [entry["title"] for entry in await week(assistant)] == ["Single"]
    assert await states(assistant) == [("undo", "applied"), ("update", "undone")]


async def test_googles_tools_wait_too(home, toy):
    assistant = await home.assistant("toy=details,create", surface=GOOGLE)
    await asking(home, assistant)
    event = {"summary": "x", "startTime": HOUR["start"], "endTime": HOUR["end"]}
    await approve(home, await waits(assistant, "create_event", **event))
    assert (await assistant.create_event(**event))["summary"] == "x"  # A retry is that event.
    assert (len(toy["work"]), waiting(home)) == (1, [])


async def test_risky_is_what_mails_or_touches_anothers_event(home, toy, assistant):
    toy["work"].add("Theirs")
    toy["work"].add("Invited", "20300305T090000", None, *INVITATION)
    theirs, invited = ({"event_id": e["event_id"]} for e in await week(assistant))
    await asking(home, assistant, "risky")
    made = await assistant.create_event(title="Mine", **HOUR)
    mine, guests = {"event_id": made["event_id"]}, {"attendees": ["bob@example.test"]}
    edited = await assistant.update_event(title="Still mine", **mine)
    await assistant.undo_change(change_id=edited["change_id"])
    await assistant.create_event(title="Silent", notify=False, **guests, **HOUR)
    await waits(assistant, "create_event", title="Meeting", **guests, **HOUR)
    await waits(assistant, "update_event", title="x", **theirs)
    await waits(assistant, "respond_to_event", response="accept", **invited)
    parts = [{"tool": "delete_event", "arguments": each} for each in (mine, theirs)]
    assert "change_id" not in await assistant.apply_changes(changes=parts, dry_run=True)
    plan_id = await waits(assistant, "apply_changes", changes=parts)
    assert [record.mails for record in waiting(home)] == [
        ["bob@example.test"], [], ["boss@example.test"], []
    ]  # fmt: skip
    await approve(home, plan_id)
    assert sorted(entry["title"] for entry in await week(assistant)) == ["Invited", "Silent"]


async def test_what_would_be_refused_does_not_wait(home, toy, assistant):
    await asking(home, assistant)
    refused = await assistant.refusal(
        "create_event", title="x", start=HOUR["end"], end=HOUR["start"]
    )
    assert (refused.code, waiting(home)) == ("invalid_argument", [])


async def test_rejected_withdrawn_and_expired_requests_write_nothing(home, toy, assistant):
    await asking(home, assistant)
    ids = [await waits(assistant, "create_event", title=title, **HOUR) for title in "abc"]
    records = waiting(home)
    await owner.reject(home.gateway.plans, records[0], "Not on Mondays")
    other = await home.assistant("toy=details,change")
    assert (await other.refusal("undo_change", change_id=ids[1])).code == "not_found"
    assert (await assistant.undo_change(change_id=ids[1]))["state"] == "withdrawn"
    home.clock.advance(72 * 3600)
    for record, state in zip(records, ("rejected", "withdrawn", "expired"), strict=True):
        with pytest.raises(OwnerError, match=state):
            await owner.approve(home.gateway.call_by_id, record)
    listed = (await assistant.list_changes())["changes"]
    assert [(c["state"], c.get("reason"), c["after"]["title"]) for c in listed] == [
        ("expired", None, "c"), ("withdrawn", None, "b"), ("rejected", "Not on Mondays", "a")
    ]  # fmt: skip
    assert "event_id" not in listed[0]["after"]
    assert (toy["work"], waiting(home), await states(other)) == ({}, [], [])
    assert await waits(assistant, "create_event", title="a", **HOUR) != ids[0]


async def test_a_stale_request_says_what_changed(home, toy, assistant, single):
    await asking(home, assistant)
    change_id = await waits(assistant, "delete_event", **single)
    toy["work"].edit(b"LOCATION:Room", b"LOCATION:Garden")
    told = r"“Single” has changed .*location: “Room” → “Garden”.*closed"
    with pytest.raises(OwnerError, match=told):
        await approve(home, change_id)
    assert (len(toy["work"]), await states(assistant)) == (1, [("delete", "stale")])


async def test_a_guests_answer_makes_no_request_stale(home, toy, assistant, single):
    await asking(home, assistant)
    change_id = await waits(assistant, "update_event", title="New", **single)
    toy["work"].edit(b"ACCEPTED", b"DECLINED")
    await approve(home, change_id)
    assert "SUMMARY:New" in toy["work"].only() and "DECLINED" in toy["work"].only()


@pytest.mark.parametrize("revoked", [False, True])
async def test_an_approval_is_checked_against_the_present_share(
    home, toy, assistant, single, revoked
):
    await asking(home, assistant)
    record = find(home, await waits(assistant, "delete_event", **single))
    if revoked:
        await home.gateway.accesses.revoke(home.gateway.accesses.named(assistant.name))
        assert waiting(home) == []
    else:
        await home.reshare(assistant, "toy=details,create")
    with pytest.raises(OwnerError, match="Nothing was written"):
        await owner.approve(home.gateway.call_by_id, record)
    assert len(toy["work"]) == 1


async def test_a_request_goes_on_waiting_while_its_service_is_down(home, toy, assistant):
    await asking(home, assistant)
    change_id = await waits(assistant, "create_event", title="x", **HOUR)
    toy.fail("create_event", Unavailable("down", no_effect=True), times=99)
    with pytest.raises(OwnerError, match="goes on waiting"):
        await approve(home, change_id)
    toy.heal()
    await approve(home, change_id)
    assert len(toy["work"]) == 1


async def test_a_request_that_its_service_refuses_is_closed(home, toy, assistant):
    await asking(home, assistant)
    change_id = await waits(assistant, "create_event", title="x", **HOUR)
    toy.fail("create_event", Forbidden("no"))
    with pytest.raises(OwnerError, match=r"could not be made.*It is closed"):
        await approve(home, change_id)
    assert waiting(home) == []


async def test_only_so_many_wait(home, toy, assistant, monkeypatch):
    monkeypatch.setattr(plan, "MOST_PENDING", 3)
    await asking(home, assistant)
    calls = (assistant.refusal("create_event", title=str(n), **HOUR) for n in range(5))
    codes = sorted(refused.code for refused in await asyncio.gather(*calls))
    assert codes == ["approval_pending"] * 3 + ["rate_limited"] * 2
    await assistant.undo_change(change_id=waiting(home)[0].id)
    await waits(assistant, "create_event", title="another", **HOUR)


async def test_two_approvals_at_once_write_once(tmp_path, database_url):
    toy = Toy()
    options = {"start": MONDAY, "extra_plugins": {"toy": toy}, "database_url": database_url}
    async with open_home(tmp_path, **options) as one, open_home(tmp_path, **options) as two:
        await toy.join(one)
        toy["work"].add("Single", "20300304T090000", None, *MEETING)
        assistant = await one.assistant("toy=details,change")
        (entry,) = await week(assistant)
        await asking(one, assistant)
        edit = {"event_id": entry["event_id"], "append_description": "Once"}
        record = find(one, await waits(assistant, "update_event", **edit))
        approvals = (owner.approve(home.gateway.call_by_id, record) for home in (one, two))
        ends = await asyncio.gather(*approvals, return_exceptions=True)
        assert [str(end) for end in ends if isinstance(end, Exception)] == [
            "this request no longer waits: it is approved"
        ]
        assert (toy.calls["update_event"], await states(assistant)) == (1, [("update", "applied")])
