"""Keep a small home of this release, and its backup, for every later release to open.

.venv/bin/python tests/project/make_home.py NAME
"""

import asyncio
import json
import re
import shutil
import sys
import tempfile
from pathlib import Path

import httpx

sys.path.insert(0, str(Path(__file__).parents[1]))

from kalender.actions.owner.accesses import configure, create_link, parse_mask
from kalender.actions.owner.preferences import change_preferences
from kalender.gate.masks import EVERY
from kalender.store.rekey import rotate_key
from kalender.sync import manage
from kalender.web import sessions
from support.command import Command
from support.home import HOUR, MONDAY, open_home
from support.toy import Toy, month


async def fill(path):
    async with open_home(path, start=MONDAY) as home:
        accounts = home.gateway.accounts
        (life,), (work,) = [await home.add_account("local", name) for name in ("life", "work")]
        await Toy().join(home, password="stored password", credentials={"token": "stored token"})
        await accounts.directory.customise(work, name="Job", blocks="all-day-free")
        assistant = await home.assistant("life=title,create", "work=details", name="claude")
        booking = {"title": "Choir", "recurrence": ["FREQ=WEEKLY"], "idempotency_key": "k"} | HOUR
        await assistant.create_event(**booking)
        before = await month(assistant)
        moved = await assistant.update_event(
            event_id=before[2]["event_id"], scope="following", start="2030-03-19T18:00:00+01:00"
        )
        await assistant.send_feedback(message="Kept for later releases", category="other")
        (sync,) = await manage.add(accounts, life, work, manage.Rules().changed(level="title"))
        await manage.run(accounts, sync)
        await sessions.set_password(home.gateway, "stored console password")
        narrow = await fill_narrow(home)
        await rotate_key(home.gateway.store)
        return {
            "narrow": narrow,
            "token": await home.token(assistant),
            "entries": await month(assistant),
            "booking": booking,
            "change_id": moved["change_id"],
            "after_undo": before,
        }


async def fill_narrow(home):
    """An access with a window, a mask, a link, a plan that is made and a change that waits."""
    gateway, accesses = home.gateway, home.gateway.accesses
    await home.add_account("local", "club")
    other = await home.assistant("club=details,create", name="other")
    await other.create_event(
        title="Lawyer", start="2030-03-05T09:00:00+01:00", end="2030-03-05T10:00:00+01:00"
    )
    careful = await home.assistant("club=details,change", name="careful")
    await accesses.set_masks(accesses.named("careful"), {EVERY: parse_mask(words=["lawyer"])})
    parts = [{"tool": "create_event", "arguments": {"title": t} | HOUR} for t in ("One", "Two")]
    plan = await careful.apply_changes(changes=parts)
    await configure(accesses, accesses.named("careful"), ahead="20d", note="Be brief", ask="always")
    preferred = {"hours": "09:00-17:00", "weekdays": "mon-fri", "buffer": "10", "calendar": "club"}
    await change_preferences(gateway.store, gateway.accounts.directory, **preferred)
    await gateway.notices.add("json://127.0.0.1:9/stored", ["failure"], content=False)
    waiting = await careful.refusal("create_event", title="Waited", **HOUR)
    link = await create_link(accesses, accesses.named("careful"), "")
    async with home.served() as address, httpx.AsyncClient() as http:
        feed = (await http.get(address + link)).raise_for_status().text
    return {
        "preferences": (await careful.list_calendars())["preferences"],
        "entries": await month(careful),
        "link": link,
        "uids": re.findall(r"(?m)^UID:\S+", feed),
        "plan_id": plan["change_id"],
        "pending_id": json.loads(waiting.text)["change_id"],
    }


if __name__ == "__main__":
    kept = Path(__file__).with_name("homes") / sys.argv[1]
    kept.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as folder:
        (kept / "expected.json").write_text(json.dumps(asyncio.run(fill(folder)), indent=1) + "\n")
        Command(folder, backup_passphrase="stored passphrase")("backup", kept / "backup.encrypted")
        shutil.make_archive(str(kept / "home"), "zip", folder)
