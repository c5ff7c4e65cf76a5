"""Connecting the assistants on this machine, by an entry in each client's own file."""

import json
import os
import re
import shlex
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path, PureWindowsPath
from typing import Any, Protocol

import platformdirs

from kalender.accounts.directory import tidied
from kalender.actions.owner.machine import launch
from kalender.actions.owner.machine.client_file import Entry
from kalender.actions.owner.machine.known_clients import CLIENTS, Client, Server, named
from kalender.actions.owner.machine.leftovers import delete_unused_secrets
from kalender.errors import OwnerError
from kalender.gate.access import Access
from kalender.gate.accesses import Accesses, token_hash
from kalender.settings import Settings

__all__ = ["CLIENTS", "Client", "named"]

ENTRY_NAME = "kalender"

_BEARER = re.compile(r"Bearer (kal_[\w-]+)")
_LOCAL = re.compile(r"kalender(-mcp)?|py(thon.*)?|uvx?|pipx", re.IGNORECASE)
"""What starts kalender as this user on this machine, unlike ssh, docker, sudo or wsl."""
_TABLES = ("env", "headers", "http_headers")
_TRANSPORT = ("type", "command", "args", "url", "httpUrl")
_ONLY_STDIO = ("env", "env_vars", "envFile", "cwd")
_ONLY_HTTP = ("headers", "http_headers", "env_http_headers", "bearer_token_env_var")


class Gateway(Protocol):
    """What is used here of the open home."""

    @property
    def settings(self) -> Settings: ...

    @property
    def accesses(self) -> Accesses: ...


@dataclass(frozen=True)
class Outcome:
    file: Path
    changed: bool
    said: list[str] = field(default_factory=list)
    """Sentences for the owner."""
    backup: Path | None = None


@dataclass(frozen=True)
class Connection:
    """Where a client's entry leads."""

    access: str | None = None
    """An access of this home, which may be gone."""
    token: str | None = None
    """Its working token, if the entry uses HTTP."""
    foreign: str | None = None
    """What else it leads to, if kalender may not replace it unasked."""
    digest: str = ""
    """Of the entry, to tell later whether it is still the same."""

    @property
    def target(self) -> str:
        if self.access:
            return f"the access {self.access}"
        return self.foreign or "a home or token that is gone"

    def token_note(self) -> list[str]:
        """For an entry that gives up its token, which other clients may share."""
        if not self.token:
            return []
        return [
            f"Its earlier token is in the backup, and works until you rotate or revoke the access "
            f"{self.access}."
        ]


def installed() -> list[Client]:
    return [client for client in CLIENTS if client.installed]


def connection(gateway: Gateway, client: Client) -> Connection:
    """Where the client's entry leads. An unreadable one, or a revoked access's, leads nowhere."""
    try:
        entry = client.read(ENTRY_NAME).entry
    except OwnerError:
        return Connection()
    found = _connection(gateway, entry)
    if found.access and found.access not in (access.name for access in gateway.accesses.all()):
        return Connection()
    return replace(found, digest=token_hash(json.dumps(entry, default=str)))


def stdio_server(client: Client, access: Access, variables: dict[str, str]) -> Server:
    words = [*launch.program(), "serve", "--stdio", "--access", access.name]
    for text in [*words, *variables.values()]:
        if client.expands and (found := re.search(client.expands, text)):
            raise OwnerError(
                f"{client.title} would take {found[0]} in {text} for a variable: use a name "
                "without that, or --http"
            )
    return {"command": words[0], "args": words[1:], "env": variables}


def http_server(address: str, token: str) -> Server:
    return {"url": f"{address}/mcp", "headers": {"Authorization": f"Bearer {token}"}}


async def write(
    gateway: Gateway,
    client: Client,
    access: Access,
    *,
    address: str | None = None,
    name: str = ENTRY_NAME,
    force: bool = False,
) -> Outcome:
    """Make the client's entry lead to the access: over stdio, or over HTTP to `address`."""
    file = client.read(name)
    was = _connection(gateway, file.entry, address)
    if was.foreign and not force:
        command = f"kalender connect {client.name} --access {shlex.quote(access.name)} --write"
        command += " --http" if address else ""
        raise OwnerError(
            f"{file.path} is left alone: its entry {name} leads to {was.foreign}. "
            f"`{command} --name NAME` adds a second one, and `{command} --force` replaces it"
        )
    kept = {} if was.foreign else file.entry or {}

    def entry_for(server: Server) -> Entry:
        entry = _merged(kept, client.entry(server))
        if entry != file.entry:
            file.content_with(entry)  # It fails before a token is issued or a secret saved.
        return entry

    with ExitStack() as stack:
        if address:
            token = was.token if was.access == access.name else None
            if token is None:
                entry_for(http_server(address, "none"))
                token = await gateway.accesses.issue_token(access)
            entry = entry_for(http_server(address, token))
            said = ["It has a token of its own, and needs `kalender serve` running."]
        else:
            environment = launch.environment(gateway.settings, http=False)
            entry = entry_for(stdio_server(client, access, environment.with_secret_files()))
            said = stack.enter_context(environment.saving_secrets()) + launch.program_note()
        if entry.get("disabled") is True or entry.get("enabled") is False:
            said.append(
                f"The entry is switched off, and stays so until you change that in {client.title}."
            )
        exposed = bool(address) and file.others_may_read
        if entry == file.entry and not exposed:
            done = f"{client.title} is already connected as {access.name}, in {file.path}."
            return Outcome(file.path, False, [done, *said])
        if exposed:
            said.append("Because of the token, only you can read the file from now on.")
        if file.entry and was.access != access.name:
            said.append(f"The entry led to {was.target} before.")
        if not address or was.access != access.name:
            said += was.token_note()
        if not client.installed:
            said.append(f"{client.title} was not found on this machine, so its file is new.")
        backup = file.save(entry, private=bool(address))
    done = f"{client.title} is connected as {access.name}, in {file.path}."
    return Outcome(file.path, True, [done, *said, *_afterwards(client, backup)], backup)


def remove(
    gateway: Gateway,
    client: Client,
    access: str | None = None,
    *,
    name: str = ENTRY_NAME,
    force: bool = False,
) -> Outcome:
    """Take the entry out, if it leads to this home and, where one is named, to that access."""
    file = client.read(name)
    if file.entry is None:
        return Outcome(file.path, False, [f"{file.path} has no entry {name}."])
    was = _connection(gateway, file.entry)
    other = access and was.access and was.access != tidied(access)
    if (was.foreign or other) and not force:
        raise OwnerError(
            f"{file.path} is left alone: its entry {name} leads to {was.target}. "
            "`--force` removes it all the same"
        )
    backup = file.save(None, private=False)
    said = [f"The entry {name} is removed from {file.path}.", *was.token_note()]
    said += delete_unused_secrets(gateway.settings)
    return Outcome(file.path, True, [*said, *_afterwards(client, backup)], backup)


def _afterwards(client: Client, backup: Path | None) -> list[str]:
    return [
        *([f"The file as it was is in {backup}."] if backup else []),
        f"Restart {client.title}.",
    ]


def _connection(gateway: Gateway, entry: Entry | None, address: str | None = None) -> Connection:
    if not entry:
        return Connection()
    text, arguments = json.dumps(entry, default=str), entry.get("args")
    if bearer := _BEARER.search(text):
        if access := gateway.accesses.authenticate(bearer[1]):
            return Connection(access.name, bearer[1])
        # A token that was rotated away says nothing of whose it was, but the address does.
        if any(f'"{own}/mcp"' in text for own in (address, gateway.settings.address()) if own):
            return Connection()
        return Connection(foreign="another kalender server")
    words = [str(word) for word in arguments] if isinstance(arguments, list) else []
    started = re.search(r"(?:^|\0)serve\0(?=.*--stdio).*--access[\0=]([^\0]+)", "\0".join(words))
    if not started:
        return Connection(foreign="another server")
    if not _LOCAL.fullmatch(starter := PureWindowsPath(str(entry.get("command"))).stem):
        return Connection(foreign=f"a kalender that {starter} starts")
    given = _table(entry, "env").get("KALENDER_HOME") or platformdirs.user_data_dir(
        "kalender", False
    )
    home = Path(str(given)).expanduser()
    if not os.path.exists(home):  # noqa: PTH110
        return Connection()  # The home has moved.
    if home.samefile(gateway.settings.home):
        return Connection(started[1])
    return Connection(foreign=f"the home {home}")


def _merged(old: Entry, new: Entry) -> Entry:
    """The new entry, with the owner's own keys of the old one, where its transport has them."""
    dropped = (*_TRANSPORT, *(_ONLY_HTTP if "command" in new else _ONLY_STDIO))
    merged = {key: value for key, value in old.items() if key not in dropped} | new
    if "type" in old and ("command" in old) == ("command" in new):
        merged.setdefault("type", old["type"])
    for key in _TABLES:
        if key in new:
            stale = {"AUTHORIZATION", *launch.ALWAYS_RENEWED}
            stale |= {name.removesuffix("_FILE") for name in new[key]}  # Both forms are refused.
            own = {name: value for name, value in _table(old, key).items() if name not in stale}
            merged[key] = own | new[key]
    return merged


def _table(entry: Entry, key: str) -> dict[str, Any]:
    table = entry.get(key)
    return table if isinstance(table, dict) else {}
