"""Every page, form and command, in a home that has something in each state and then a mishap.

One mishap runs by default, and all with KALENDER_TEST_EXHAUSTIVE=1.
"""

import asyncio
import json
import os
import random
import re
from html import unescape
from urllib.parse import parse_qsl, urlsplit

import pytest
from notices.receiver import Receiver, deliver

from kalender import app
from kalender.accounts import plugins
from kalender.actions.owner import notices
from kalender.actions.owner.accesses import create_link, parse_mask
from kalender.gate.masks import EVERY
from kalender.provider import Diverged, Forbidden, LoginRequired, Unavailable
from kalender.sync import manage
from support.command import Command
from support.home import HOUR, Refused, open_home
from support.toy import INVITATION, MEETING, Toy, week

MISHAPS = [
    *("calendars deleted", "none", "access revoked", "access expired", "source removed"),
    *("target removed", "logged out", "plugin crashes", "plugin missing", "a week on", "key reset"),
]
LISTINGS = (
    *("changes", "changes --unfinished", "pending", "log", "feedback", "prefs", "calendars"),
    *("account list", "access list", "access show a", "link list", "sync list", "notify list"),
    *("agenda", "agenda --access a", "search --group-by title", "free", "sync run --dry-run"),
)
NOT_PRESSED = re.compile("/(logout|service|maintenance|setup|providers|notices/test)")


def fill(files):
    files.add("", "20300304T120000")
    files.add("Trip", "20300305", "20300308")
    files.add("Night", "20300307T180000", "20300309T100000")
    files.add("Series", "20300204T090000", None, "RRULE:FREQ=WEEKLY", *MEETING)
    files.add("Invited", "20300306T090000", None, *INVITATION)


async def write_each_kind(assistant, here, there):
    """Gives the id of each change, or of the request that waits in its place."""
    listed = [e for e in await week(assistant) if e["calendar_id"] == here]
    event = {e.get("title", ""): {"event_id": e["event_id"]} for e in listed}
    new = {"calendar_id": here, "title": "New"}
    day = {"start": "2030-03-09", "end": "2030-03-10", "all_day": True}
    parts = [
        {"tool": "create_event", "arguments": new | day},
        {"tool": "update_event", "arguments": event["Trip"] | {"location": "Rome"}},
    ]
    ids = []
    for tool, arguments in (
        ("create_event", new | HOUR),
        ("update_event", event["Series"] | {"scope": "following", "location": "Roof"}),
        ("delete_event", event[""]),
        ("respond_to_event", event["Invited"] | {"response": "accept"}),
        ("update_event", event["Night"] | {"move_to": there, "title": "Moved"}),
        ("apply_changes", {"changes": parts}),
    ):
        ids.append(await change_id(getattr(assistant, tool)(**arguments)))
    return list(filter(None, ids))


async def change_id(writing):
    try:
        return (await writing).get("change_id")
    except Refused as refused:
        return json.loads(refused.text).get("change_id")


@pytest.fixture
async def toy(home):
    """Changes and requests of each kind by the access `a`, and syncs in each state."""
    gateway, accesses = home.gateway, home.gateway.accesses
    toy = await Toy("done", "undone", "asked", "stuck").join(home)
    far = await Toy("moved", "copies").join(home, "far")
    for files in toy.calendars.values():
        fill(files)
    a = await home.assistant(*(f"{n}=details,change,invite,sync" for n in ("toy", "far")), name="a")
    access = accesses.named("a")
    await create_link(accesses, access, "http://127.0.0.1")
    await accesses.set_masks(access, {EVERY: parse_mask(words=["lawyer"])})
    await a.send_feedback(category="bug", message="It took too long.")
    done = await write_each_kind(a, "toy/done", "far/moved")
    for made in await write_each_kind(a, "toy/undone", "far/moved"):
        await change_id(a.undo_change(change_id=made))
    toy.fail("create_event", Unavailable("no answer"), times=99)
    toy.fail("update_event", Diverged("it was edited"), after=True)
    toy.fail("update_event", Forbidden("no"), times=99)
    toy.fail("delete_event", Unavailable("no answer"), times=99)
    toy.fail("respond_to_event", Unavailable("no answer"), times=99)
    await write_each_kind(a, "toy/stuck", "far/moved")
    toy.fail("restore_event", Diverged("it was edited"))
    await change_id(a.undo_change(change_id=done[1]))
    toy.heal()
    await gateway.journal.dismiss(gateway.journal.unfinished()[-1])

    await accesses.set_ask(access, "always")
    await write_each_kind(a, "toy/asked", "far/moved")
    for made in done:
        await change_id(a.undo_change(change_id=made))
    await a.refusal("manage_sync", action="create", source="toy/asked", target="far/moved")
    one, rules = gateway.accounts.directory.one, manage.Rules()
    target = one("far/copies")
    syncs = [
        await manage.add(gateway.accounts, one(f"toy/{name}"), target, rules, access_id=by)
        for name, by in {"done": access.id, "undone": None, "asked": None, "stuck": None}.items()
    ]
    (working,), (paused,), (failing,), _ = syncs
    await manage.run(gateway.accounts, working)
    await manage.pause(gateway.accounts, paused)
    far.fail("create_event", Forbidden("no"))
    await manage.run(gateway.accounts, failing)
    with Receiver() as receiver:
        receiver.status = 500
        await notices.add(gateway.notices, receiver.url)
        await a.refusal("manage_sync", action="remove", source="toy/done", target="far/copies")
        await deliver(gateway.notices)
    return toy


async def crawl(owner):
    """Follows each link, with one of each shape of query, and gives the pages' forms."""
    seen, waiting, forms = set(), [f"{owner.root}/", f"{owner.root}/setup"], set()
    while waiting:
        url = urlsplit(waiting.pop())
        shape = (url.path, *sorted(dict(parse_qsl(url.query))))
        if shape in seen:
            continue
        seen.add(shape)
        page = await owner.get(url.geturl())
        assert page.status_code < 500, url
        waiting += map(unescape, re.findall(f'href="({owner.root}[^"#]*)', page.text))
        forms.update(map(unescape, re.findall('method="post" action="([^"]+)', page.text)))
    assert len(seen) > 15
    return sorted(forms)


async def befall(mishap, home, toy, owner):
    accesses = home.gateway.accesses
    match mishap:
        case "calendars deleted":
            toy.calendars.clear()
        case "access revoked":
            await accesses.revoke(accesses.named("a"))
        case "access expired":
            await accesses.set_expiry(accesses.named("a"), home.clock())
        case "source removed":
            await owner.submit("/accounts/toy/remove", {"keep_copies": "on"})
        case "target removed":
            await owner.submit("/accounts/far/remove", {"keep_copies": "on"})
        case "logged out":
            toy.fail("list_calendars", LoginRequired("no"), times=9999)
        case "plugin crashes":
            toy.fail("list_events", RuntimeError("no"), times=9999)
            toy.fail("get_event", RuntimeError("no"), times=9999)
        case "plugin missing":
            home.plugins.clear()
        case "a week on":
            home.clock.advance(8 * 86400)
        case "key reset":
            (home.path / "secret.key").unlink()
            await asyncio.to_thread(Command(home.path), "reset-key", "--yes")
    home.clock.advance(61)


def run_each(kalender, commands):
    """A command may refuse, but neither crash nor print anything but JSON where that is asked."""
    for command in commands:
        assert kalender.invoke(*command.split()).exit_code in (0, 1), command
        if printed := kalender.invoke(*command.split(), "--json").stdout:
            json.loads(printed)


@pytest.mark.parametrize("mishap", MISHAPS[: None if os.getenv("KALENDER_TEST_EXHAUSTIVE") else 1])
async def test_nothing_crashes(mishap, home, toy, owner, visitor, monkeypatch):
    def gateway(settings):
        def find(name):
            return home.plugins.get(name) or plugins.import_plugin(name)

        return app.Gateway(settings, clock=home.clock, find_plugin=find)

    monkeypatch.setattr("kalender.cli.running.Gateway", gateway)
    chance, kalender = random.Random(mishap), Command(home.path)
    changes = [change.id for change in home.gateway.journal.recent(500)]
    waiting = [plan.id for plan in home.gateway.plans.store.pending()]
    await befall(mishap, home, toy, owner)
    await asyncio.to_thread(run_each, kalender, LISTINGS)
    async with open_home(home.path, clock=home.clock, extra_plugins=home.plugins) as restarted:
        owner = visitor(restarted)
        await owner.log_in()
        forms = [form for form in await crawl(owner) if not NOT_PRESSED.search(form)]
        verbs = {"undo": changes, "undo --force": changes, "retry": changes}
        verbs |= {"approve": waiting, "reject": waiting}
        decisions = [f"{verb} {id}" for verb, ids in verbs.items() for id in chance.sample(ids, 2)]
        await asyncio.to_thread(run_each, kalender, [*decisions, "sync run", "doctor"])
        pressed = chance.sample(forms, len(forms) // 2)
        for form in sorted(pressed, key=lambda form: bool(re.search("remove|revoke", form))):
            assert (await owner.submit(form)).status_code < 500, form
