"""apply_changes and list_changes."""

import asyncio
import json

import pytest

from kalender.provider import Forbidden, Unavailable
from support.home import HOUR, MONDAY, open_home
from support.toy import INVITATION, MEETING, Toy, codes, month, week


@pytest.fixture
async def ids(toy, assistant):
    """A at 9, B at 11, a meeting at 13 and an invitation at 15."""
    for title, hour, lines in (
        ("A", 9, ()),
        ("B", 11, ()),
        ("M", 13, MEETING),
        ("I", 15, INVITATION),
    ):
        toy["work"].add(title, f"20300304T{hour:02}0000", None, *lines)
    return {entry["title"]: entry["event_id"] for entry in await week(assistant)}


def at(hour, day=4):
    return f"2030-03-{day:02}T{hour:02}:00:00+01:00"


def part(tool, **arguments):
    return {"tool": f"{tool}_event", "arguments": arguments}


def moving(event_id, hour, day=4, **more):
    return part("update", event_id=event_id, start=at(hour, day), **more)


async def agenda(assistant):
    return [(entry["title"], entry["start"][8:13]) for entry in await month(assistant)]


async def error_of(assistant, *changes, **more):
    return json.loads((await assistant.refusal("apply_changes", changes=changes, **more)).text)


async def test_a_dry_run_goes_as_far_back_as_a_write(assistant):
    old = part("create", title="Old", start="2028-03-04T09:00Z", end="2028-03-04T10:00Z")
    (result,) = (await assistant.apply_changes(changes=[old], dry_run=True))["results"]
    assert result["event"]["title"] == "Old"


async def test_an_edit_that_would_close_an_event_halfway_through_its_move_is_refused(home):
    toy = await Toy("work", "home").join(home)
    toy["work"].add("A")
    assistant = await home.assistant("toy=details,change")
    (entry,) = await week(assistant)
    move = part("update", event_id=entry["event_id"], move_to="toy/home", private=True)
    for dry_run in (True, False):
        assert "Move it first" in (await error_of(assistant, move, dry_run=dry_run))["message"]
    assert not toy.calls["update_event"]


@pytest.mark.parametrize("dry_run", [True, False])
async def test_a_swap_overlaps_nothing_and_is_read_once(toy, assistant, ids, dry_run):
    before = dict(toy["work"])
    toy.calls.clear()
    swap = [moving(ids["A"], 11), moving(ids["B"], 9)]
    answer = await assistant.apply_changes(changes=swap, dry_run=dry_run)
    assert [(r["event"]["start"], r["warnings"]) for r in answer["results"]] == [
        (at(11), []),
        (at(9), []),
    ]
    assert (answer["warnings"], toy.calls["list_events"]) == ([], 1)
    assert ("change_id" in answer, toy["work"] != before) == (not dry_run, not dry_run)
    if not dry_run:
        await assistant.undo_change(change_id=answer["change_id"])
        assert toy["work"] == before
        assert (
            await assistant.refusal("undo_change", change_id=answer["change_id"])
        ).code == "conflict"


async def test_a_dry_run_foresees_what_the_plan_answers(toy, assistant, ids):
    series = {"title": "Daily", "start": at(11, 5), "end": at(12, 5)}
    changes = [
        moving(ids["M"], 11, 6),
        part("create", **series, recurrence=["RRULE:FREQ=DAILY;COUNT=3"]),
        part("delete", event_id=ids["A"]),
        part("create", title="New", attendees=["eve@example.test"], **HOUR),
        part("respond_to", event_id=ids["I"], response="decline"),
        moving(ids["B"], 15),
    ]

    def gist(answer):
        return [
            (
                r["event"]["title"],
                r["event"]["start"],
                r["mailed"],
                [e["title"] for w in r["warnings"] for e in w["entries"]],
            )
            for r in answer["results"]
            if "delivery" not in r
        ]

    foreseen = await assistant.apply_changes(changes=changes, dry_run=True)
    assert gist(foreseen) == [
        ("M", at(11, 6), ["bob@example.test"], ["Daily"]),
        ("Daily", at(11, 5), [], ["M"]),
        ("A", at(9), [], []),
        ("New", at(9), ["eve@example.test"], []),
        ("B", at(15), [], []),
    ]
    assert foreseen["results"][4]["mailed"] == ["boss@example.test"]
    assert "event_id" not in foreseen["results"][1] and "change_id" not in foreseen["results"][0]
    assert (await assistant.list_changes())["changes"] == []
    made = await assistant.apply_changes(changes=changes)
    assert (gist(made), codes(made)[0]) == (gist(foreseen), "overlap")
    assert "no_undo" in codes(await assistant.undo_change(change_id=made["change_id"]))
    assert [title for title, _ in await agenda(assistant)] == ["A", "B", "M", "I"]


@pytest.mark.parametrize(
    ("bad", "code"),
    [
        ("text", "invalid_argument"),
        ({"tool": "undo_change", "arguments": {}}, "invalid_argument"),
        (part("create", title="x"), "invalid_argument"),
        (part("create", title="x", start=at(9), end=at(8)), "invalid_argument"),
        (part("delete", event_id="0" * 20), "not_found"),
        (lambda ids: moving(ids["I"], 8), "not_organizer"),
        (lambda ids: part("delete", event_id=ids["A"]), "invalid_argument"),
    ],
)
async def test_one_refusal_writes_nothing_and_names_its_part(toy, assistant, ids, bad, code):
    before = dict(toy["work"])
    error = await error_of(assistant, moving(ids["A"], 7), bad(ids) if callable(bad) else bad)
    assert (error["error"], error["index"], toy["work"]) == (code, 1, before)
    assert "`changes[1]`" in error["message"]


@pytest.mark.parametrize("count", [0, 101])
async def test_a_plan_has_1_to_100_parts(assistant, count):
    error = await error_of(assistant, *[part("create", title="x", **HOUR)] * count)
    assert error["error"] == "invalid_argument"


async def test_arguments_may_come_as_json_text(toy, assistant):
    text = json.dumps({"title": "x", "location": None, **HOUR})
    await assistant.apply_changes(changes=[{"tool": "create_event", "arguments": text}])
    assert len(toy["work"]) == 1


async def test_several_occurrences_of_one_series(toy, assistant, third):
    before, dates = dict(toy["work"]), [entry["event_id"] for entry in await month(assistant)]
    changes = [
        moving(dates[0], 14, scope="occurrence"),
        part("delete", event_id=dates[1], scope="occurrence"),
        part("update", event_id=dates[2], scope="occurrence", title="Third"),
    ]
    made = await assistant.apply_changes(changes=changes)
    assert (await agenda(assistant))[:2] == [("Weekly", "04T14"), ("Third", "18T09")]
    await assistant.undo_change(change_id=made["change_id"])
    assert toy["work"] == before
    whole = part("update", event_id=dates[3], scope="series", title="x")
    assert (await error_of(assistant, changes[0], whole))["index"] == 1


async def test_a_failure_takes_back_the_earlier_parts_and_mail_goes_last(toy, assistant, ids):
    before = dict(toy["work"])
    toy.fail("delete_event", Forbidden("no"))
    new = part("create", title="New", **HOUR)
    error = await error_of(
        assistant, moving(ids["M"], 18), moving(ids["A"], 7), new, part("delete", event_id=ids["B"])
    )
    assert (error["index"], error["states"]) == (3, ["not_tried", "undone", "undone", "not_tried"])
    assert (toy["work"], toy.calls["update_event"]) == (before, 1)
    assert [change["state"] for change in (await assistant.list_changes())["changes"]] == ["failed"]


async def test_a_plan_that_an_outage_stops_is_taken_back_later(home, toy, assistant, ids):
    before = dict(toy["work"])
    toy.fail("delete_event", Unavailable("down"), after=True)
    toy.fail("delete_event", Unavailable("down"), times=99)
    error = await error_of(
        assistant, moving(ids["A"], 7), part("delete", event_id=ids["B"]), moving(ids["M"], 18)
    )
    assert error["states"][1:] == ["unconfirmed", "not_tried"] and "by itself" in error["message"]
    assert (await assistant.refusal("delete_event", event_id=ids["M"])).code == "unavailable"
    toy.heal()
    await home.gateway.plans.recover()
    assert (toy["work"], home.gateway.plans.store.unfinished()) == (before, [])


async def test_a_plan_that_has_mailed_is_finished_instead(home, toy, assistant, ids):
    toy.fail("respond_to_event", Unavailable("down", no_effect=True), times=99)
    answer = part("respond_to", event_id=ids["I"], response="accept")
    error = await error_of(assistant, answer, moving(ids["M"], 18))
    assert error["states"] == ["not_tried", "applied"] and "Do not repeat" in error["message"]
    toy.heal()
    await home.gateway.plans.recover()
    assert "ACCEPTED:mailto:me" in toy["work"]["I.ics"].decode().replace("\r\n ", "")
    assert (toy.calls["update_event"], home.gateway.plans.store.unfinished()) == (1, [])


async def test_a_share_that_ends_midway_takes_the_plan_back(home, toy, assistant, ids):
    before = dict(toy["work"])

    async def unshare(call):
        await home.reshare(assistant, "toy=details")
        return await call()

    toy.on("update_event", unshare)
    error = await error_of(assistant, moving(ids["A"], 7), moving(ids["B"], 8))
    assert (error["states"], toy["work"]) == (["undone", "not_tried"], before)


async def test_an_undo_checks_every_part_first(toy, assistant, ids):
    made = await assistant.apply_changes(changes=[moving(ids["A"], 7), moving(ids["B"], 8)])
    toy["work"].edit(b"SUMMARY:A", b"SUMMARY:Edited")
    edited = dict(toy["work"])
    assert (await assistant.refusal("undo_change", change_id=made["change_id"])).code == "conflict"
    assert toy["work"] == edited
    await assistant.undo_change(change_id=made["results"][1]["change_id"])
    assert (await agenda(assistant))[:2] == [("Edited", "04T07"), ("B", "04T11")]


async def test_an_undo_of_one_series_goes_on_after_a_failed_read(home, toy, assistant, third):
    before, dates = dict(toy["work"]), [entry["event_id"] for entry in await month(assistant)]
    changes = [moving(each, 14, scope="occurrence") for each in dates[:2]]
    made = await assistant.apply_changes(changes=changes)

    async def then_down(call):
        toy.fail("snapshot_event", Unavailable("down"), times=99)
        return await call()

    toy.on("restore_event", then_down)
    assert (
        "by itself" in (await assistant.refusal("undo_change", change_id=made["change_id"])).message
    )
    toy.heal()
    await home.gateway.plans.recover()
    assert toy["work"] == before


async def test_a_key_makes_a_retry_safe(home, toy, assistant, ids):
    changes = [part("delete", event_id=ids["A"]), part("create", title="New", **HOUR)]
    first = await assistant.apply_changes(changes=changes, idempotency_key="k")
    home.clock.advance(3600)
    assert await assistant.apply_changes(changes=changes, idempotency_key="k") == first
    assert (await error_of(assistant, changes[1], idempotency_key="k"))["error"] == "conflict"
    assert toy.calls["create_event"] == 1


async def test_a_create_is_no_repeat_of_what_the_plan_deletes(toy, assistant):
    new = part("create", title="New", **HOUR)
    made = await assistant.create_event(**new["arguments"])
    assert codes(await assistant.apply_changes(changes=[new])) == ["duplicate"]
    await assistant.apply_changes(changes=[new, part("delete", event_id=made["event_id"])])
    assert (len(toy["work"]), toy.calls["create_event"]) == (1, 2)


async def test_each_part_counts_against_the_limit(tmp_path):
    async with open_home(tmp_path, start=MONDAY, writes_per_hour=3) as home:
        await Toy().join(home)
        assistant = await home.assistant("toy=details,create")
        changes = [part("create", title=title, **HOUR) for title in "abcd"]
        assert (await error_of(assistant, *changes))["error"] == "rate_limited"
        await assistant.apply_changes(changes=changes, dry_run=True)
        await assistant.apply_changes(changes=changes[:3])
        assert len((await assistant.list_changes())["changes"][0]["parts"]) == 3
        assert (await assistant.refusal("create_event", title="x", **HOUR)).code == "rate_limited"


async def test_plans_over_the_same_calendars_do_not_wait_for_each_other(home):
    toy = await Toy("a", "b").join(home)
    assistant = await home.assistant("toy=details,create")
    plans = [
        [part("create", title=str(n), calendar_id=f"toy/{name}", **HOUR) for name in order]
        for n, order in enumerate(["ab", "ba"] * 2)
    ]
    await asyncio.wait_for(asyncio.gather(*(assistant.apply_changes(changes=p) for p in plans)), 20)
    assert (len(toy["a"]), len(toy["b"])) == (4, 4)


async def test_changes_are_listed_in_pages_at_the_present_share(home, toy, assistant, ids):
    edited = await assistant.update_event(event_id=ids["A"], title="Edited")
    await assistant.delete_event(event_id=ids["B"])
    await assistant.create_event(title="New", **HOUR)
    first = await assistant.list_changes(limit=2)
    assert [(c["kind"], bool(c["before"]), bool(c["after"])) for c in first["changes"]] == [
        ("create", False, True), ("delete", True, False)
    ]  # fmt: skip
    last = await assistant.list_changes(cursor=first["next_cursor"])
    (change,) = last["changes"]
    assert (change["change_id"], change["calendar_id"]) == (edited["change_id"], "toy/work")
    assert (change["before"]["title"], change["after"]["title"]) == ("A", "Edited")
    assert "next_cursor" not in last
    assert (await assistant.refusal("list_changes", cursor="x")).code == "invalid_argument"
    await home.reshare(assistant, "toy=busy,create")
    assert "title" not in json.dumps(await assistant.list_changes())
    await home.reshare(assistant)
    assert await assistant.list_changes() == {"changes": []}


async def test_a_plan_that_is_sent_again_is_undone_by_its_second_id(toy, assistant):
    plan = [part("create", title=title, **HOUR) for title in "AB"]
    await assistant.apply_changes(changes=plan)
    again = await assistant.apply_changes(changes=plan)
    assert len(toy["work"]) == 2
    await assistant.undo_change(change_id=again["change_id"])
    listed = (await assistant.list_changes())["changes"]
    assert (toy["work"], {c["state"] for c in listed if c["kind"] == "plan"}) == ({}, {"undone"})
