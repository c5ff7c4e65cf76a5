"""Clients and the start at login, from the console."""

import json
import re
import subprocess
from types import SimpleNamespace

from kalender.actions.owner.machine import managers
from support.login_services import Systemctl


async def button(owner, access, client="cursor"):
    page = await owner.text(f"/accesses/{access.id}")
    return re.search(f'action="([^"]+client={client}[^"]*)', page)[1]


async def test_a_client_is_connected_and_disconnected(home, owner, visitor, user):
    access = await home.gateway.accesses.create("a", [])
    page = f"/accesses/{access.id}"
    (file := user / ".cursor/mcp.json").parent.mkdir()
    file.write_text("{")
    refused = await owner.submit(f"{page}/client?client=cursor")
    assert re.search("left alone.*The command under “By hand”", refused.text)
    file.write_text("{}")
    demo = visitor(home, demo=True)
    await demo.log_in()
    refused = await demo.submit(f"{page}/client?client=cursor")
    assert ("demo changes nothing" in refused.text, file.read_text()) == (True, "{}")
    assert "Connect Cursor" in await owner.text(page)
    await owner.submit(f"{page}/client?client=cursor")
    assert "Disconnect Cursor" in await owner.text(page)
    assert json.loads(file.read_text())["mcpServers"]["kalender"]["args"][-1] == "a"
    await owner.submit(await button(owner, access), {"remove": "yes"})
    assert json.loads(file.read_text()) == {"mcpServers": {}}


async def test_a_button_changes_only_the_entry_that_its_page_showed(home, owner, user):
    a, b = [await home.gateway.accesses.create(name, []) for name in "ab"]
    (file := user / ".cursor/mcp.json").parent.mkdir()
    connect_b = await button(owner, b)
    await owner.submit(await button(owner, a))
    disconnect_a = await button(owner, a)
    assert "by now, for the access a" in (await owner.submit(connect_b)).text
    file.write_text(foreign := '{"mcpServers": {"kalender": {"command": "other"}}}')
    for action, fields in (connect_b, {}), (disconnect_a, {"remove": "yes"}):
        page = (await owner.submit(action, fields)).text
        assert ("for another server" in page, "--force" in page) == (True, False)
    replace = await button(owner, b)
    file.write_text(foreign := foreign.replace("other", "third"))
    assert "Nothing was done" in (await owner.submit(replace)).text
    assert file.read_text() == foreign
    await owner.submit(await button(owner, b))
    assert json.loads(file.read_text())["mcpServers"]["kalender"]["args"][-1] == "b"
    assert "connected as" in await owner.text(f"/accesses/{a.id}")
    await home.gateway.accesses.revoke(b)
    assert "connected as" not in await owner.text(f"/accesses/{a.id}")


async def test_each_clients_button_on_one_page_acts(home, owner, user):
    access = await home.gateway.accesses.create("a", [])
    for client in "cursor", "gemini":
        (user / f".{client}").mkdir()
        await owner.submit(await button(owner, access, client), {"once": "one page"})
    assert (await owner.text(f"/accesses/{access.id}")).count("Disconnect ") == 2


async def test_the_service_is_installed_without_touching_the_running_server(owner, monkeypatch):
    tool = Systemctl()
    monkeypatch.setattr(managers, "of_this_system", lambda: managers.Systemd)
    stand_in = SimpleNamespace(**vars(subprocess) | {"run": tool.run})
    monkeypatch.setattr(managers, "subprocess", stand_in)
    assert "does not start at login" in await owner.text("/service")
    await owner.submit("/service")
    assert "kalender starts at login" in await owner.text("/service")
    await owner.submit("/service/remove")
    assert (tool.loaded, {"start", "stop"} & {call[2] for call in tool.calls}) == ({}, set())
    tool.session = False
    assert "no systemd user session" in await owner.text("/service")
