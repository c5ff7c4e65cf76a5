"""Assistants' clients: where each keeps its servers, and in which form."""

import json
import os
import re
import shlex
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from kalender.actions.owner.machine.client_file import ClientFile, Entry
from kalender.errors import OwnerError

Server = Entry
"""`command`, `args` and `env` for stdio, or `url` and `headers` for HTTP."""

_BRACED = r"\$\{[^}]+\}"


@dataclass(frozen=True)
class Client:
    name: str
    title: str
    file: Callable[[], Path]
    """The user's own file, on this system and with these environment variables."""
    key: str = "mcpServers"
    entry: Callable[[Server], Entry] = dict
    expands: str | None = None
    """What it takes for a variable in an entry's text. None of them has an escape for that."""
    locks: bool = False

    @property
    def installed(self) -> bool:
        """Whether it has been run by this user, which leaves its file or its folder."""
        file = self.file()
        return os.path.lexists(file) or (file.parent != Path.home() and os.path.isdir(file.parent))  # noqa: PTH112

    def read(self, name: str) -> ClientFile:
        """Its file, for the entry of that name."""
        return ClientFile(self.file(), self.key, name, locks=self.locks)

    def by_hand(self, server: Server, name: str) -> tuple[str, str]:
        """An instruction, and the text that it is about."""
        entry = self.entry(server)
        if self.name == "claude-code":
            add = ["claude", "mcp", "add-json", "--scope", "user", name]
            return "Run this:", shlex.join([*add, json.dumps(entry)])
        if self.file().suffix == ".toml":
            from kalender.actions.owner.machine import toml_file

            text = toml_file.dumps([self.key, name], entry).rstrip()
        else:
            text = json.dumps({self.key: {name: entry}}, indent=2)
        return f"Add this to {self.file()} (--write does), and restart {self.title}:", text


def _folder(variable: str, default: Path) -> Path:
    given = os.environ.get(variable)
    return Path(given).expanduser().absolute() if given else default


def config_folder() -> Path:
    """Where desktop programs keep their settings."""
    if sys.platform == "win32":
        return _folder("APPDATA", Path.home() / "AppData/Roaming")
    if sys.platform == "darwin":
        return Path.home() / "Library/Application Support"
    return _folder("XDG_CONFIG_HOME", Path.home() / ".config")


def _claude_desktop_file() -> Path:
    folders = [config_folder() / "Claude"]
    if sys.platform == "win32":
        # The packaged app has a roaming folder of its own, whose files hide those in the usual one.
        packages = _folder("LOCALAPPDATA", Path.home() / "AppData/Local") / "Packages"
        folders[:0] = sorted(packages.glob("Claude_*/LocalCache/Roaming/Claude"))
    files = [folder / "claude_desktop_config.json" for folder in folders]
    return next(filter(os.path.exists, files), files[0])


def _vscode_file() -> Path:
    if os.environ.get("VSCODE_PORTABLE"):
        return _folder("VSCODE_PORTABLE", Path()) / "user-data/User/mcp.json"
    return _folder("VSCODE_APPDATA", config_folder()) / "Code/User/mcp.json"


def _typed(server: Server) -> Entry:
    return {"type": "http" if "url" in server else "stdio", **server}


def _renamed(**names: str) -> Callable[[Server], Entry]:
    return lambda server: {names.get(key, key): value for key, value in server.items()}


def _bridged(server: Server) -> Entry:
    """Claude Desktop's file takes only programs, so mcp-remote carries HTTP."""
    if "url" not in server:
        return server
    plain_http = ["--allow-http"] if server["url"].startswith("http:") else []
    # Some systems split an argument at a space, so the header's value goes by the environment.
    header = ["--header", "Authorization:${AUTHORIZATION}"]
    return {
        "command": "npx",
        "args": ["-y", "mcp-remote", server["url"], *plain_http, *header],
        "env": {"AUTHORIZATION": server["headers"]["Authorization"]},
    }


CLIENTS = (
    Client("claude-desktop", "Claude Desktop", _claude_desktop_file, entry=_bridged),
    Client(
        "claude-code",
        "Claude Code",
        lambda: _folder("CLAUDE_CONFIG_DIR", Path.home()) / ".claude.json",
        entry=_typed,
        expands=_BRACED,
        locks=True,
    ),
    Client("cursor", "Cursor", lambda: Path.home() / ".cursor/mcp.json", expands=_BRACED),
    Client("vscode", "VS Code", _vscode_file, "servers", _typed, _BRACED),
    Client(
        "codex",
        "Codex",
        lambda: _folder("CODEX_HOME", Path.home() / ".codex") / "config.toml",
        "mcp_servers",
        _renamed(headers="http_headers"),
    ),
    Client(
        "gemini",
        "Gemini CLI",
        lambda: _folder("GEMINI_CLI_HOME", Path.home()) / ".gemini/settings.json",
        entry=_renamed(url="httpUrl"),
        expands=rf"{_BRACED}|\$[A-Za-z_]\w*",
    ),
)


def named(typed: str) -> Client:
    def bare(name: str) -> str:
        return re.sub(r"[\W_]", "", name.lower())

    for client in CLIENTS:
        if bare(typed) in (bare(client.name), bare(client.title)):
            return client
    raise OwnerError(
        f"there is no client {typed}: there are {', '.join(client.name for client in CLIENTS)}. "
        "Most others take what `connect cursor` prints. A hosted one, such as claude.ai or "
        "ChatGPT, needs a public address instead: see docs/remote.md"
    )
