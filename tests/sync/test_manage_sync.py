"""Syncs that an assistant asks for are no way round its shares."""

import asyncio
import json
from dataclasses import replace

import pytest
from sync.scene import until
from sync.service import WRITABLE, Service, at

from kalender.actions.owner import pending
from kalender.actions.owner.accesses import configure, parse_mask
from kalender.errors import OwnerError
from kalender.gate.masks import EVERY
from kalender.provider import Forbidden
from kalender.sync import manage, scheduler
from support.command import Command

WAY = {"source": "life/main", "target": "work/main"}


@pytest.fixture
async def assistant(scene, life, work):
    life.add("Dentist", at(1, 9), description="X-rays")
    return await scene.home.assistant("life=details", "work=details,sync", name="claude")


@pytest.fixture
async def synced(scene, assistant):
    """The access, once its sync at `details` has run."""
    await approve(scene, await ask(assistant, "create", level="details"))
    await scene.run()
    return scene.home.gateway.accesses.named("claude")


async def ask(assistant, action, **more):
    refusal = await assistant.refusal("manage_sync", action=action, **WAY | more)
    assert refusal.code == "approval_pending", refusal.message
    return json.loads(refusal.text)["change_id"]


async def approve(scene, change_id):
    gateway = scene.home.gateway
    record = pending.find_pending(gateway.plans, scene.accounts.directory, change_id)
    await pending.approve(gateway.call_by_id, record)


def texts(service):
    return [(copy.title, copy.description) for copy in service.copies]


async def test_it_is_offered_with_the_permission_and_is_small(scene, assistant):
    other = await scene.home.assistant("life=details", "work=details,change,invite")
    assert "manage_sync" not in await other.tools()
    tool = (await assistant.tools())["manage_sync"]
    assert len(json.dumps([tool.name, tool.description, tool.input_schema])) < 750


async def test_an_approval_that_is_cut_off_goes_on_waiting(scene, assistant, monkeypatch):
    change_id, begun = await ask(assistant, "create"), asyncio.Event()
    plans, add = scene.home.gateway.plans, manage.add
    record = pending.find_pending(plans, scene.accounts.directory, change_id)

    async def slowly(*arguments, **options):
        begun.set()
        await asyncio.sleep(0.1)
        return await add(*arguments, **options)

    monkeypatch.setattr(manage, "add", slowly)
    approving = asyncio.create_task(approve(scene, change_id))
    await begun.wait()
    approving.cancel()
    await asyncio.wait([approving])
    assert (plans.store.get(change_id).state, manage.find(scene.accounts)) == ("pending", [])

    begun.clear()
    approving = asyncio.create_task(approve(scene, change_id))
    await begun.wait()
    with pytest.raises(OwnerError, match="it is approved"):
        await pending.reject(plans, record)
    await approving
    assert len(manage.find(scene.accounts)) == 1


async def test_each_change_waits_for_the_owner(scene, assistant, work):
    async def states():
        listed = await assistant.manage_sync(action="list", source="", level=None)
        return [(sync["level"], sync["state"]) for sync in listed["syncs"]]

    for action, after in [
        ("create", [("title", "ok")]),
        ("pause", [("title", "paused")]),
        ("resume", [("title", "ok")]),
        ("remove", []),
    ]:
        before, waiting = await states(), await ask(assistant, action, level="title")
        assert (await ask(assistant, action, level="title"), await states()) == (waiting, before)
        await approve(scene, waiting)
        await scene.run()
        assert (await states(), texts(work)) == (after, [("Dentist", "")] * len(after))


async def test_a_preview_shows_only_what_the_access_sees(scene, assistant, life, work):
    life.add("Lawyer", at(2, 9), visibility="private")
    life.add("Holiday", at(30, 9))
    accesses = scene.home.gateway.accesses
    await configure(accesses, accesses.named("claude"), ahead="14d")
    preview = await assistant.manage_sync(action="preview", level="details", **WAY)
    assert [copy["title"] for copy in preview["copies"]] == ["Dentist", "Busy"]
    assert (preview["total"], manage.find(scene.accounts), work.writes) == (2, [], [])
    life.read_fault = Forbidden("a secret reason")
    scene.home.clock.advance(61)
    failed = await assistant.manage_sync(action="preview", **WAY)
    assert (failed["warnings"][0]["code"], "secret" in str(failed)) == ("source_failed", False)


async def test_what_a_share_rules_out_is_refused(scene, assistant):
    await scene.service("hidden")
    await scene.service("feed", Service(replace(WRITABLE, write=False)))
    await scene.add("hidden", "work")
    await scene.add("life", "work", level="details", skip=["therapy"])
    await manage.pause(scene.accounts, scene.sync("life"))
    await scene.home.reshare(assistant, "life=title", "work=busy,sync", "feed=busy,sync")
    listed = await assistant.manage_sync(action="list")
    assert [sync["source"] for sync in listed["syncs"]] == ["life/main"]
    assert "therapy" not in str(listed)
    for action, more, code in [
        ("create", {"target": None}, "invalid_argument"),
        ("create", {"source": "work/main"}, "invalid_argument"),
        ("create", {}, "conflict"),
        ("create", {"target": "feed/main"}, "unsupported"),
        ("create", {"source": "feed/main", "level": "title"}, "not_permitted"),
        ("create", {"source": "work/main", "target": "life/main"}, "not_permitted"),
        ("preview", {"level": "details"}, "not_permitted"),
        ("resume", {}, "not_permitted"),
        ("pause", {}, "conflict"),
        ("remove", {"source": "hidden/main"}, "not_found"),
        ("remove", {"source": "feed/main"}, "not_found"),
    ]:
        refusal = await assistant.refusal("manage_sync", action=action, **WAY | more)
        assert refusal.code == code, (action, more)


@pytest.mark.parametrize(
    "shares", [("life=title", "work=busy,sync"), ("life=details", "work=busy")]
)
async def test_an_approval_checks_the_present_share(scene, assistant, shares):
    waiting = await ask(assistant, "create", level="details")
    await scene.home.reshare(assistant, *shares)
    with pytest.raises(OwnerError):
        await approve(scene, waiting)
    assert manage.find(scene.accounts) == []


async def test_a_server_follows_the_share(scene, assistant, synced, work):
    async with scheduler.running(scene.accounts, look_seconds=0.01):
        for share, copy in [
            ("life=title", ("Dentist", "")),
            ("life=details", ("Dentist", "X-rays")),
        ]:
            await scene.home.reshare(assistant, share, "work=details,sync")
            await until(lambda copy=copy: texts(work) == [copy])
        await scene.home.gateway.accesses.set_masks(synced, {EVERY: parse_mask(words=["other"])})
        await until(lambda: texts(work) == [("Busy", "")])
    with pytest.raises(OwnerError, match="sync keep"):
        await scene.change(level="title")


async def test_a_lower_share_reaches_copies_before_the_window(scene, assistant, synced, life, work):
    life.add("Later", at(120, 9))
    scene.home.clock.advance(100 * 86_400)
    await scene.run()
    await scene.home.reshare(assistant, "life=busy", "work=details,sync")
    await scene.run()
    assert texts(work) == [("Busy", "")] * 2


async def test_a_share_that_is_lowered_stops_a_run(scene, assistant, synced, life, work):
    async def lower(carry_out):
        await scene.home.reshare(assistant, "life=busy", "work=details,sync")
        return carry_out()

    for day in range(2, 42):
        life.add("Physio", at(day, 9))
    work.write_faults = [lower]
    await scene.run()
    assert len(work.copies) < 41
    await scene.run()
    assert texts(work) == [("Busy", "")] * 41


async def test_outside_the_window_copies_have_no_text(scene, synced, life, work):
    life.add("Holiday", at(30, 9))
    await configure(scene.home.gateway.accesses, synced, past="7d", ahead="14d")
    await scene.run()
    assert texts(work) == [("Dentist", "X-rays"), ("Busy", "")]
    scene.home.clock.advance(20 * 86_400)
    await scene.run()
    assert texts(work) == [("Busy", ""), ("Holiday", "")]


@pytest.mark.parametrize("loss", ["source", "permission", "expiry", "revocation"])
async def test_it_stops_with_the_right_to_ask_for_it(scene, assistant, synced, life, work, loss):
    home, accesses = scene.home, scene.home.gateway.accesses
    await {
        "source": lambda: home.reshare(assistant, "work=details,sync"),
        "permission": lambda: home.reshare(assistant, "life=details", "work=details"),
        "expiry": lambda: accesses.set_expiry(synced, home.clock()),
        "revocation": lambda: accesses.revoke(synced),
    }[loss]()
    life.add("New", at(2, 9))
    assert "sync keep life/main work/main" in (await scene.attempt(force=True)).error
    assert (texts(work), scene.sync().is_due(home.clock())) == ([("Busy", "")], False)
    await manage.keep(scene.accounts, scene.sync())
    await scene.run()
    assert texts(work) == [("Busy", "")] * 2


@pytest.mark.parametrize(
    ("options", "left"),
    [
        ([], [("busy", "a revoked access")]),
        (["--syncs", "keep"], [("title", None)]),
        (["--syncs", "remove"], []),
    ],
)
async def test_revoking_settles_its_syncs(scene, tmp_path, options, left):
    kalender = Command(scene.home.path)
    for name in ("life", "work"):
        (tmp_path / name).mkdir()
        await scene.home.add_account("local", name, path=str(tmp_path / name))
    assistant = await scene.home.assistant("life=details", "work=busy,sync", name="claude")
    way = {
        "source": scene.calendar("life").calendar_id,
        "target": scene.calendar("work").calendar_id,
    }
    await approve(scene, await ask(assistant, "create", level="details", **way))
    await scene.home.reshare(assistant, "life=title", "work=busy,sync")
    assert "The sync life/" in await asyncio.to_thread(
        kalender, "access", "revoke", "claude", *options
    )
    listed = await asyncio.to_thread(kalender.json, "sync", "list")
    assert [(sync["level"], sync["access"]) for sync in listed] == left
