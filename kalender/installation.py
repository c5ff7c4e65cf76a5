"""How this kalender was installed, and so the command that adds to it.

No command names one of kalender's distributions without its source: a package index has none of
them, and anyone may publish there under their names.
"""

import json
import os
import shlex
import subprocess
import sys
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib.metadata import PackageNotFoundError, distribution
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

HOST = "kalender-mcp"
_DRIVER = "psycopg[binary]"


@dataclass(frozen=True)
class Source:
    """Where a distribution came from, as its installer recorded it (PEP 610)."""

    place: str
    """A folder, or a URL with the branch or tag that was asked for."""
    is_folder: bool = False
    editable: bool = False
    subdirectory: str = ""
    pinned: str = ""
    """A git URL with the very commit."""

    @classmethod
    def of(cls, name: str) -> "Source | None":
        try:
            recorded = json.loads(distribution(name).read_text("direct_url.json") or "{}")
        except PackageNotFoundError:
            return None
        url, subdirectory = recorded.get("url"), recorded.get("subdirectory", "")
        if vcs := recorded.get("vcs_info"):
            url = f"{vcs['vcs']}+{url}"
            asked = f"{url}@{vcs['requested_revision']}" if "requested_revision" in vcs else url
            return cls(asked, subdirectory=subdirectory, pinned=f"{url}@{vcs['commit_id']}")
        if "dir_info" in recorded:
            folder = Path(url2pathname(urlsplit(url).path), subdirectory)
            return cls(str(folder), True, recorded["dir_info"].get("editable", False))
        return cls(url, subdirectory=subdirectory) if url else None

    @property
    def has_plugins(self) -> bool:
        if self.is_folder:
            return Path(self.place, "plugins").is_dir()
        # uv takes no folder from within an archive on the disk.
        return not (self.place.endswith(".whl") or self.place.startswith("file:"))

    def plugin(self, name: str) -> "Source":
        return replace(self, subdirectory=f"plugins/{name}")

    def __str__(self) -> str:
        if self.is_folder:
            return str(Path(self.place, self.subdirectory))
        return f"{self.place}#subdirectory={self.subdirectory}" if self.subdirectory else self.place

    def argument(self, plain: str = "", editable: str = "--editable=") -> str:
        return f"{editable if self.editable else plain}{self}"


def plugin_hint(names: Sequence[str]) -> str:
    """How to get these plugins' distributions in the host's version, keeping all that is there."""
    host = Source.of(HOST)
    if not (host and host.has_plugins):
        return f"install {' and '.join(names)} from the same source and commit as kalender"
    if _uv_receipt().exists():
        return _run(_uv_tool_install(host, {name: host.plugin(name) for name in names}))
    if _by_pipx():
        inject = ["pipx", "inject", *["--editable"] * host.editable, _pipx_name()]
        return _run(
            ["pipx", "upgrade", "--include-injected", _pipx_name()],
            # It takes only one URL at a time.
            *([*inject, str(host.plugin(name))] for name in names if not Source.of(name)),
        )
    if host.pinned:
        return _run(_pip_install(*(str(Source(host.pinned).plugin(name)) for name in names)))
    # A folder or an archive may have changed since, so the host comes along.
    return _run(_pip_install(host.argument(), *(host.plugin(name).argument() for name in names)))


def driver_hint() -> str:
    """How to get the PostgreSQL driver."""
    if _uv_receipt().exists() and (host := Source.of(HOST)):
        return _run([*_uv_tool_install(host, {}), f"--with={_DRIVER}"])
    return _run(["pipx", "inject", _pipx_name(), _DRIVER] if _by_pipx() else _pip_install(_DRIVER))


def _uv_receipt() -> Path:
    return Path(sys.prefix, "uv-receipt.toml")


def _uv_tool_install(host: Source, added: dict[str, Source]) -> list[str]:
    """uv removes whatever the command does not name again."""
    command = ["uv", "tool", "install", "--upgrade", host.argument()]
    for wanted in tomllib.loads(_uv_receipt().read_text("utf-8"))["tool"]["requirements"]:
        name, extras = wanted["name"], ",".join(wanted.get("extras", ()))
        if name == HOST:
            command += [f"--with={_DRIVER}"] * ("postgresql" in extras)
        elif source := Source.of(name):
            added = {name: source} | added
        elif name not in added:
            command.append(f"--with={name}{extras and f'[{extras}]'}{wanted.get('specifier', '')}")
    return [*command, *(each.argument("--with=", "--with-editable=") for each in added.values())]


def _by_pipx() -> bool:
    return Path(sys.prefix, "pipx_metadata.json").exists()


def _pipx_name() -> str:
    return Path(sys.prefix).name


def _pip_install(*arguments: str) -> list[str]:
    if find_spec("pip"):
        return [sys.executable, "-m", "pip", "install", *arguments]
    return ["uv", "pip", "install", "--python", sys.executable, *arguments]


def _run(*commands: list[str]) -> str:
    join = subprocess.list2cmdline if os.name == "nt" else shlex.join
    return f"run `{' && '.join(map(join, commands))}`"
