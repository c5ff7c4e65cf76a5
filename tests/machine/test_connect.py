import asyncio
import json
import re
import stat
import sys
import tomllib
from types import SimpleNamespace

import pytest
from mcp import Client, StdioServerParameters

from kalender.actions.owner import clients
from kalender.actions.owner.machine import known_clients
from support.command import Command
from support.home import Assistant

KEY = "sixteen characters or more"


@pytest.fixture
def cursor(kalender, user):
    """Its file, which is not there yet. The home has the accesses a and b."""
    kalender("access", "create", "a")
    kalender("access", "create", "b")
    (user / ".cursor").mkdir()
    return user / ".cursor/mcp.json"


def entry_in(file, name="kalender"):
    document = (tomllib if file.suffix == ".toml" else json).loads(file.read_text())
    (servers,) = (value for key, value in document.items() if key.lower().endswith("servers"))
    return servers.get(name)


def mode(file):
    return stat.S_IMODE(file.stat().st_mode)


@pytest.mark.parametrize(
    ("platform", "variables", "name", "place"),
    [
        ("linux", {}, "claude-desktop", ".config/Claude/claude_desktop_config.json"),
        ("linux", {"XDG_CONFIG_HOME": "~/x"}, "vscode", "x/Code/User/mcp.json"),
        ("linux", {"VSCODE_PORTABLE": "~/x"}, "vscode", "x/user-data/User/mcp.json"),
        ("linux", {"CLAUDE_CONFIG_DIR": ""}, "claude-code", ".claude.json"),
        ("linux", {"CLAUDE_CONFIG_DIR": "~/x"}, "claude-code", "x/.claude.json"),
        ("linux", {"CODEX_HOME": "~/x"}, "codex", "x/config.toml"),
        ("linux", {"GEMINI_CLI_HOME": "~/x"}, "Gemini CLI", "x/.gemini/settings.json"),
        ("darwin", {}, "vscode", "Library/Application Support/Code/User/mcp.json"),
        ("darwin", {"XDG_CONFIG_HOME": "~/x"}, "cursor", ".cursor/mcp.json"),
        ("win32", {"APPDATA": "~/x"}, "claude-desktop", "x/Claude/claude_desktop_config.json"),
        ("win32", {}, "codex", ".codex/config.toml"),
    ],
)
def test_each_client_is_found_by_its_file(user, monkeypatch, platform, variables, name, place):
    monkeypatch.setattr(known_clients, "sys", SimpleNamespace(platform=platform))
    for variable, value in variables.items():
        monkeypatch.setenv(variable, value)
    assert (clients.named(name).file(), clients.installed()) == (user / place, [])
    (user / place).parent.mkdir(parents=True, exist_ok=True)
    (user / place).touch()
    assert clients.installed() == [clients.named(name)]


def test_the_packaged_claude_desktop_has_a_folder_of_its_own(user, monkeypatch):
    monkeypatch.setattr(known_clients, "sys", SimpleNamespace(platform="win32"))
    packaged = user / "AppData/Local/Packages/Claude_abc/LocalCache/Roaming/Claude"
    for folder in (user / "AppData/Roaming/Claude", packaged):
        folder.mkdir(parents=True)
        (folder / "claude_desktop_config.json").touch()
        assert clients.named("claude-desktop").file().parent == folder


def test_a_written_entry_starts_a_server_from_a_bare_environment(tmp_path, user, monkeypatch):
    monkeypatch.chdir(tmp_path)
    odd = 'Bob\'s "100%" \\ 🗓'
    kalender = Command(
        tmp_path / odd,
        time_zone="Asia/Tokyo",
        secret_key=KEY,
        database_url="sqlite:///relative.db",
        metrics_token="not needed by a client",
    )
    kalender("account", "add", "local", "own")
    kalender("access", "create", odd, "--share", "own=busy")
    entries = []
    for client in clients.CLIENTS:
        done = kalender.json("connect", client.name, "--access", odd, "--write")
        assert (done["file"], done["changed"], done["backup"]) == (str(client.file()), True, None)
        assert not kalender.json("connect", client.name, "--access", odd, "--write")["changed"]
        entries.append({k: v for k, v in entry_in(client.file()).items() if k != "type"})
    assert all(entry == entries[0] for entry in entries)
    written = {file: file.read_text() for file in user.rglob("*") if file.is_file()}
    (key_file,) = (file for file, text in written.items() if KEY in text)
    assert (key_file.name, mode(key_file)) == ("secret_key", 0o600)
    assert not any("not needed" in text for text in written.values())
    assistant = Assistant(odd, lambda: Client(StdioServerParameters(**entries[0], cwd="/")))
    listed = asyncio.run(assistant.list_calendars())
    assert (listed["time_zone"], listed["calendars"][0]["name"]) == ("Asia/Tokyo", "own")


def test_a_key_in_a_file_is_not_copied(tmp_path, user, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "key").write_text(KEY)
    kalender = Command(tmp_path / "home", secret_key_file="key")
    kalender("access", "create", "a")
    kalender("connect", "codex", "--access", "a", "--write")
    (file,) = (file for file in user.rglob("*") if file.is_file())
    assert entry_in(file)["env"]["KALENDER_SECRET_KEY_FILE"] == str(tmp_path / "key")
    assert KEY not in file.read_text()


def test_link_mode_own_keys_and_the_first_backup_survive(kalender, cursor, tmp_path):
    original = '{"mcpServers": {"other": {"command": "x"}}}'
    (real := tmp_path / "dotfile").write_text(original)
    real.chmod(0o640)
    cursor.symlink_to(real)
    kalender("connect", "cursor", "--access", "a", "--write")
    own = cursor.read_text().replace('"env": {', '"timeout": 9, "env": {"MINE": "1", ')
    cursor.write_text(own)
    (kalender.home / "settings.toml").write_text('time_zone = "Asia/Tokyo"')
    told = kalender("connect", "cursor", "--access", "b", "--write", env={"KALENDER_TIME_ZONE": ""})
    assert "led to the access a before" in told
    entry = entry_in(cursor)
    assert (entry["args"][-1], entry["timeout"], entry["env"]["MINE"]) == ("b", 9, "1")
    assert "KALENDER_TIME_ZONE" not in entry["env"]
    assert "leads to the access b" in kalender.fails(
        "connect", "cursor", "--access", "a", "--remove"
    )
    kalender("access", "revoke", "b")
    kalender("connect", "cursor", "--access", "b", "--remove")
    assert not kalender.json("connect", "cursor", "--remove")["changed"]
    assert (cursor.is_symlink(), real.read_text(), mode(real)) == (True, original, 0o640)
    assert cursor.with_name("mcp.json.kalender.bak").read_text() == original
    assert cursor.with_name("mcp.json.kalender-2.bak").read_text() == own


def test_an_entry_that_leads_elsewhere_is_replaced_only_by_force(kalender, cursor, tmp_path):
    cursor.write_text(
        theirs := '{"mcpServers": {"kalender": {"url": "https://x.example", "a": 1}}}'
    )
    write = ("connect", "cursor", "--access", "a", "--write")
    assert "another server" in kalender.fails(*write)
    assert "another server" in kalender.fails("connect", "cursor", "--remove")
    assert [file.read_text() for file in cursor.parent.iterdir()] == [theirs]
    kalender(*write, "--force")
    assert set(entry_in(cursor)) == {"command", "args", "env"}
    second = Command(tmp_path / "second")
    second("access", "create", "a")
    assert f"the home {kalender.home}" in second.fails(*write)
    second(*write, "--name", "work")
    assert entry_in(cursor, "work")["env"]["KALENDER_HOME"] == str(second.home)
    moved = Command(kalender.home.rename(tmp_path / "moved"))
    assert "is gone" in moved(*write)
    assert entry_in(cursor)["env"]["KALENDER_HOME"] == str(moved.home)


@pytest.mark.parametrize("name", ["claude-desktop", "vscode", "codex", "gemini"])
def test_a_token_is_issued_once_and_only_the_owner_can_read_it(kalender, name):
    kalender("access", "create", "a")
    file, write = clients.named(name).file(), ("connect", name, "--access", "a", "--write")
    kalender(*write)
    over_stdio = entry_in(file)
    file.chmod(0o644)
    told = kalender(*write, "--http")
    (token,) = re.findall(r"kal_[\w-]{43}", file.read_text())
    assert ("only you can read" in told, token in told, mode(file)) == (True, False, 0o600)
    assert "--stdio" not in file.read_text()
    assert not kalender.json(*write, "--http")["changed"]
    kalender("access", "rotate", "a")
    kalender(*write, "--http")
    assert token not in file.read_text()
    assert "earlier token is in the backup" in kalender(*write)
    assert entry_in(file) == over_stdio
    assert {mode(backup) for backup in file.parent.glob("*.bak")} == {0o600}


def test_an_entry_by_hand_is_this_homes_only_if_it_starts_kalender_here(kalender, cursor):
    def write_over(command, *before, **more):
        arguments = [*before, "serve", "--stdio", "--access", "a"]
        entry = {"command": command, "args": arguments, **more}
        cursor.write_text(json.dumps({"mcpServers": {"kalender": entry}}))
        return "connect", "cursor", "--access", "a", "--write"

    assert "that ssh starts" in kalender.fails(*write_over("ssh", "nas", "kalender"))
    assert "that wsl starts" in kalender.fails(*write_over("C:\\Windows\\wsl.exe", "kalender"))
    kalender(*write_over("kalender-mcp"))
    told = kalender(*write_over("/usr/bin/python3.11", "-m", "kalender", disabled=True))
    assert ("switched off" in told, entry_in(cursor)["disabled"]) == (True, True)


def test_a_program_in_a_cache_is_warned_of(kalender, cursor, tmp_path, monkeypatch):
    (prefix := tmp_path / "uv/archive-v0/abc").mkdir(parents=True)
    monkeypatch.setattr(sys, "prefix", str(prefix))
    for folder, warned in ((prefix, False), (tmp_path / "uv", True)):  # uv tags every venv too.
        (folder / "CACHEDIR.TAG").touch()
        told = kalender("connect", "cursor", "--access", "a", "--write")
        assert ("from a cache" in told) == warned


def test_a_name_that_the_client_would_expand_is_refused(kalender, user):
    kalender("access", "create", "a$USER")
    assert "take $USER" in kalender.fails("connect", "gemini", "--access", "a$USER", "--write")
    assert "--access" in kalender.fails("connect", "gemini", "--write")
    assert not list(user.iterdir())
