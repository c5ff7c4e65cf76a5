"""Pausing and removing a sync, and the ways on after the database or the key is lost."""

import asyncio
import shutil

import pytest
from sync.scene import open_scene, until
from sync.service import Service, at, failing

from kalender.accounts import setup
from kalender.errors import OwnerError
from kalender.provider import Attendee, EventRef, Forbidden
from kalender.store.rekey import reset_key
from kalender.sync import manage


@pytest.fixture
async def mine(scene, life, work):
    """The owner's own event in the target, which holds three copies."""
    for day in (-90, 1, 2):
        life.add("Event", at(day, 9))
    await scene.add("life", "work")
    await scene.run()
    return work.add("Busy", at(1, 9))


@pytest.fixture
def anew(scene, tmp_path):
    """A home with an empty database, and the same services."""

    def opened(keep_key):
        (home := tmp_path / "anew").mkdir()
        if keep_key:
            shutil.copy(scene.home.path / "secret.key", home)
        return open_scene(home)

    return opened


async def test_pausing_keeps_the_copies_and_stops_the_runs(scene, life, work, mine):
    await manage.pause(scene.accounts, scene.sync())
    life.add("New", at(3, 9))
    assert (await scene.run(), len(work.copies), scene.sync().state) == ({}, 3, "paused")
    await manage.resume(scene.accounts, scene.sync())
    assert await scene.run() == {"create": 1}


async def test_removing_takes_its_own_copies_only_however_old(scene, work, mine):
    (await scene.service("club")).add("Match", at(2, 9))
    await scene.add("club", "work", placeholder="Club")
    scene.home.clock.advance(10 * 86_400)
    await scene.run()
    work.put(work.copies[1], start=at(4000, 9), end=at(4000, 10))
    removal = await manage.remove(scene.accounts, scene.sync("life"))
    assert (removal.copies, [copy.title for copy in work.copies]) == (3, ["Club"])
    assert work.events[mine.ref] == mine
    assert scene.sync().name == "club/main -> work/main"


async def test_removing_during_a_first_run_leaves_nothing(scene, life, work):
    for day in range(40):
        life.add("Event", at(day, 9))
    [sync] = await scene.add("life", "work")

    async def under_way_until_the_removal(carry_out):
        await until(lambda: scene.sync().state == "paused")
        return carry_out()

    work.write_faults = [under_way_until_the_removal] * 40
    run = asyncio.create_task(scene.attempt())
    await until(lambda: work.writes)
    await manage.remove(scene.accounts, sync)
    assert 0 < (await run).done["create"] < 40
    assert work.events == {}


async def test_removing_mails_no_guests(scene, work, mine):
    meeting = work.put(work.copies[0], attendees=(Attendee(email="bob@example.org"),))
    removal = await manage.remove(scene.accounts, scene.sync())
    assert (work.copies, work.mails, len(removal.notes)) == ([meeting], [], 1)


async def test_a_sync_whose_copies_cannot_be_removed_stays(scene, work, mine):
    work.write_faults = [None, failing(Forbidden("locked"))]
    with pytest.raises(OwnerError, match=r"still in work/main: locked.*--keep-copies"):
        await manage.remove(scene.accounts, scene.sync())
    assert scene.sync().state == "paused"
    await manage.remove(scene.accounts, scene.sync())
    assert work.copies == []


async def test_copies_of_a_removed_account_are_cleaned_and_live_ones_stay(scene, work, mine):
    (await scene.service("club")).add("Match", at(5, 9))
    await scene.add("club", "work")
    await setup.remove(scene.accounts, scene.calendar("life").account)
    assert "`kalender sync clean work/main`" in (await scene.attempt()).notes[0]
    calendar = scene.calendar("work")
    assert (await manage.clean(scene.accounts, calendar, dry_run=True)).copies == 3
    assert len(work.copies) == 4
    await manage.clean(scene.accounts, calendar, any_key=True)
    assert [copy.start for copy in work.copies] == [at(5, 9)]


async def test_without_the_database_the_key_finds_the_copies(anew, work, mine):
    async with anew(keep_key=True) as scene:
        scene.home.clock.advance(3 * 365 * 86_400)
        await scene.service("work", work)
        assert (await manage.clean(scene.accounts, scene.calendar("work"))).copies == 3
    assert list(work.events.values()) == [mine]


@pytest.mark.parametrize(("name", "writes"), [("life", {}), ("renamed", {"update": 3})])
async def test_a_sync_that_is_added_again_adopts_its_copies(anew, life, work, mine, name, writes):
    before = [copy.ref for copy in work.copies]
    async with anew(keep_key=True) as scene:
        await scene.service(name, life)
        await scene.service("work", work)
        await scene.add(name, "work")
        work.read_fault = lambda event: True
        assert not (await scene.attempt()).done
        work.read_fault = None
        assert [await scene.run(), await scene.run()] == [writes, {}]
        assert [copy.ref for copy in work.copies] == before
        assert (await manage.remove(scene.accounts, scene.sync())).copies == 3


async def test_without_database_and_key_the_first_run_stops_and_names_the_way(
    anew, life, work, mine
):
    async with anew(keep_key=False) as scene:
        await scene.service("life", life)
        await scene.service("work", work)
        await scene.add("life", "work")
        assert "`kalender sync clean work/main --any-key`" in (await scene.attempt()).error
        calendar = scene.calendar("work")
        assert (await manage.clean(scene.accounts, calendar)).copies == 0
        assert (await manage.clean(scene.accounts, calendar, any_key=True)).copies == 3
        assert await scene.run() == {"create": 3}
    assert len(work.events) == 4


async def test_after_a_new_key_the_stored_ids_find_the_copies(scene, work, mine):
    (scene.home.path / "secret.key").unlink()
    async with open_scene(scene.home.path) as lost:
        await reset_key(lost.accounts.store)
    async with open_scene(scene.home.path, scene.services) as later:
        provider = await later.accounts.provider("memory")
        for account in later.accounts.directory.accounts():
            settings = setup.parse_settings(provider, {"service": account.name})
            await setup.renew(later.accounts, account, settings, {}, frozenset())
        assert [await later.run(), await later.run()] == [{"update": 3}, {}]


async def test_copies_without_markers_are_removed_by_their_ids(scene, life):
    work = await scene.service("work", Service(drops_markers=True, opaque_ids=True))
    life.add("Event", at(1, 9))
    await scene.add("life", "work", both=True)
    assert [await scene.run(), await scene.run()] == [{"create": 1}, {}]
    await manage.remove(scene.accounts, scene.sync("life"))
    assert work.events == {}


@pytest.mark.parametrize("way", ["remove", "clean"])
async def test_the_owners_duplicate_of_a_copy_stays_theirs(scene, work, mine, way):
    lunch = work.put(work.copies[1], ref=EventRef("0"), title="Lunch")
    removal = await manage.remove(scene.accounts, scene.sync(), keep_copies=way == "clean")
    if way == "clean":
        removal = await manage.clean(scene.accounts, scene.calendar("work"))
    assert (removal.copies, work.events.keys()) == (3, {mine.ref, lunch.ref})
    assert work.events[lunch.ref].marker == ""


async def test_writes_during_a_pause_do_not_excuse_an_empty_source(scene, life, work, mine):
    await manage.pause(scene.accounts, scene.sync())
    assistant = await scene.home.assistant("life=busy,create")
    for day in (5, 6, 7):
        hour = {"start": at(day, 9).isoformat(), "end": at(day, 10).isoformat()}
        await assistant.create_event(title="Call", **hour)
    life.events.clear()
    await manage.resume(scene.accounts, scene.sync())
    assert ((await scene.attempt()).needs_force, len(work.copies)) == (True, 3)
