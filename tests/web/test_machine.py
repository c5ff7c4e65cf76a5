"""Clients and the start at login, from the console."""

import json
import re
import subprocess
from types import SimpleNamespace

from kalender.actions.owner.machine import managers
from support.login_services import Systemctl


async def test_a_client_is_connected_and_disconnected(home, owner, visitor, user):
    page = f"/accesses/{(await home.gateway.accesses.create('a', [])).id}"
    (file := user / ".cursor/mcp.json").parent.mkdir()
    file.write_text("{")
    assert "left alone" in (await owner.submit(f"{page}/client?client=cursor")).text
    file.write_text("{}")
    demo = visitor(home, demo=True)
    await demo.log_in()
    refused = await demo.submit(f"{page}/client?client=cursor")
    assert ("demo changes nothing" in refused.text, file.read_text()) == (True, "{}")
    assert "Connect Cursor" in await owner.text(page)
    await owner.submit(f"{page}/client?client=cursor")
    assert "Disconnect Cursor" in await owner.text(page)
    assert json.loads(file.read_text())["mcpServers"]["kalender"]["args"][-1] == "a"
    await owner.submit(f"{page}/client?client=cursor", {"remove": "yes", "was": "the access a"})
    assert json.loads(file.read_text()) == {"mcpServers": {}}


async def test_a_button_changes_only_the_entry_that_its_page_showed(home, owner, user):
    async def button(access):
        page = await owner.text(f"/accesses/{access.id}")
        return re.search(r'action="([^"]+client=cursor[^"]*)', page)[1]

    a, b = [await home.gateway.accesses.create(name, []) for name in "ab"]
    (file := user / ".cursor/mcp.json").parent.mkdir()
    connect_b = await button(b)
    await owner.submit(await button(a))
    disconnect_a = await button(a)
    assert "leads to the access a by now" in (await owner.submit(connect_b)).text
    file.write_text(foreign := '{"mcpServers": {"kalender": {"command": "other"}}}')
    for action, fields in (connect_b, {}), (disconnect_a, {"remove": "yes"}):
        page = (await owner.submit(action, fields)).text
        assert ("another server by now" in page, "--force" in page) == (True, False)
    assert file.read_text() == foreign
    await owner.submit(await button(b))
    assert json.loads(file.read_text())["mcpServers"]["kalender"]["args"][-1] == "b"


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
