"""What each release stored opens, whole, in this one."""

import asyncio
import json
import shutil
from pathlib import Path

import httpx
import pytest

from kalender.actions.feedback import all_feedback
from kalender.actions.owner import pending
from kalender.sync import manage
from kalender.web import sessions
from support.command import Command
from support.home import MONDAY, open_home
from support.toy import Toy, month

RELEASES = sorted(Path(__file__).with_name("homes").iterdir())


async def check(path, release, **settings):
    expected, toy = json.loads((release / "expected.json").read_text()), Toy()
    later = MONDAY.replace(hour=12)
    async with open_home(path, start=later, extra_plugins={"toy": toy}, **settings) as home:
        gateway, accounts = home.gateway, home.gateway.accounts
        assert gateway.log.calls()[-1].tool == "create_event"
        assert all_feedback(gateway.store)[0].message == "Kept for later releases"
        await sessions.check_password(gateway, "stored console password")
        await accounts.refresh(accounts.directory.account("toy"))
        assert toy.settings.password.get_secret_value() == "stored password"
        assert toy.context.credentials == {"token": "stored token"}

        assistant = home.connected(gateway.accesses.authenticate(expected["token"]).name)
        # First, while the ids are known only from the store.
        old_id = expected["entries"][0]["event_id"]
        refused = await assistant.refusal("delete_event", event_id=old_id)
        assert refused.code == "scope_required"
        assert (await assistant.list_calendars())["calendars"][1]["name"] == "Job"
        await manage.run(accounts, *manage.find(accounts))
        await assistant.create_event(**expected["booking"])
        assert await month(assistant) == expected["entries"]
        await assistant.undo_change(change_id=expected["change_id"])
        life = [
            entry for entry in await month(assistant) if entry["calendar_id"] == "life/calendar"
        ]
        assert life == expected["after_undo"]
        if "narrow" in expected:
            await check_narrow(home, expected["narrow"])


async def check_narrow(home, expected):
    gateway, careful = home.gateway, home.connected("careful")
    assert gateway.notices.with_url("json://127.0.0.1:9/stored").on == ("failure",)
    calendars = await careful.list_calendars()
    assert calendars["preferences"] == expected["preferences"]
    assert calendars["window"]["to"].startswith("2030-03-24")
    assert await month(careful) == expected["entries"]
    async with home.served() as address, httpx.AsyncClient() as http:
        feed = (await http.get(address + expected["link"])).text
    assert [line for line in feed.splitlines() if line.startswith("UID:")] == expected["uids"]

    undo = await careful.refusal("undo_change", change_id=expected["plan_id"])
    for change_id in (json.loads(undo.text)["change_id"], expected["pending_id"]):
        request = pending.find_pending(gateway.plans, gateway.accounts.directory, change_id)
        await pending.approve(gateway.call_by_id, request)
    assert [entry.get("title") for entry in await month(careful)] == ["Waited", None]


@pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.name)
async def test_its_home_opens(tmp_path, release):
    shutil.unpack_archive(release / "home.zip", tmp_path)
    await check(tmp_path, release)


@pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.name)
async def test_its_backup_restores(tmp_path, release, database_url):
    database = {"database_url": database_url} if database_url else {}
    kalender = Command(tmp_path, backup_passphrase="stored passphrase", **database)
    await asyncio.to_thread(kalender, "restore", *release.glob("backup.*"))
    await check(tmp_path, release, **database)
