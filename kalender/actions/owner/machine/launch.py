"""How another program starts kalender, with none of this shell's environment."""

import hashlib
import os
import shutil
import sys
import sysconfig
import tomllib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import platformdirs

from kalender.actions.owner.machine.files import replace_file
from kalender.settings import FILE_NAME, SECRETS, Settings

ALWAYS_RENEWED = frozenset(
    f"KALENDER_{name}"
    for name in ("TIME_ZONE", "DATABASE_URL", "DATABASE_URL_FILE", "SECRET_KEY", "SECRET_KEY_FILE")
)
"""An earlier value of these is never kept: it would lead to other times or data than here."""

_SQLITE = "sqlite:///"
"""Such a URL is no secret, but its path may be relative."""
_ONLY_OVER_HTTP = ("host", "port", "metrics_token")
_CERTIFICATES = ("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE")
_PROXIES = ("HTTPS_PROXY", "HTTP_PROXY", "ALL_PROXY")


@dataclass
class Environment:
    """What a kalender that is started elsewhere needs, to have the settings of this one."""

    settings: Settings
    variables: dict[str, str] = field(default_factory=dict)
    secrets: dict[str, str] = field(default_factory=dict)
    """By setting: those that only this process's environment has."""
    left_out: list[str] = field(default_factory=list)
    """Variables that are not kalender's, but bear on it and may hold a password."""

    def with_secret_files(self) -> dict[str, str]:
        """The variables, and those that lead to what `saving_secrets` writes."""
        files = {variable(f"{name}_file"): str(self.secrets_folder / name) for name in self.secrets}
        return self.variables | files

    @contextmanager
    def saving_secrets(self) -> Iterator[list[str]]:
        """Put each secret into a private file, and take that back if the block fails.

        Yields sentences on these files, and on what is not passed on.
        """
        said = []
        with ExitStack() as undo:
            for name, secret in self.secrets.items():
                file = self.secrets_folder / name
                before = file.read_bytes() if file.exists() else None
                if before == secret.encode():
                    continue
                replace_file(file, secret.encode(), private=True)
                undo.callback(
                    file.unlink if before is None else partial(replace_file, file, before)
                )
                said.append(f"{variable(name)} is saved in {file}, which only you can read.")
            if self.left_out:
                said.append(f"Not passed on from this environment: {', '.join(self.left_out)}.")
            yield said
            undo.pop_all()

    def secrets_note(self) -> list[str]:
        """What to do about the secrets, where they are not saved."""
        if not self.secrets:
            return []
        return [
            f"The client also needs {', '.join(map(variable, self.secrets))}, left out here as "
            f"secret. Use --write, or set {', '.join(self.secrets)} in "
            f"{self.settings.home / FILE_NAME}."
        ]

    @property
    def secrets_folder(self) -> Path:
        # Not in the home: whoever keeps the key out of it wants it out of its copies too.
        folder = platformdirs.user_config_path("kalender-secrets", False)
        return folder / home_id(self.settings.home)


def environment(settings: Settings, *, http: bool) -> Environment:
    """For a server over HTTP or stdio. What `settings.toml` says is left to that file."""
    inherited = {name.upper(): value for name, value in os.environ.items() if value}
    found = Environment(settings)
    unused = ("backup_passphrase", *(() if http else _ONLY_OVER_HTTP))
    for name in Settings.model_fields:
        if variable(name) not in inherited or name.removesuffix("_file") in unused:
            continue
        given = inherited[variable(name)]
        if name == "database_url" and given.startswith(_SQLITE):
            found.variables[variable(name)] = (
                f"{_SQLITE}{Path(given.removeprefix(_SQLITE)).absolute()}"
            )
        elif name in SECRETS:
            found.secrets[name] = given
        else:
            found.variables[variable(name)] = str(getattr(settings, name))
    if "TZ" in inherited and "time_zone" not in saved_settings(settings.home):
        found.variables[variable("time_zone")] = settings.time_zone.key
    found.variables[variable("home")] = str(settings.home)
    for name in _CERTIFICATES:
        if name in inherited:
            found.variables[name] = str(Path(inherited[name]).absolute())
    found.left_out = [
        name
        for name in sorted(inherited)
        if name in _PROXIES or (settings.database_url and name.startswith("PG"))
    ]
    return found


def carried_over(earlier: dict[str, str], variables: dict[str, str], home: Path) -> dict[str, str]:
    """The earlier variables on which neither these nor the settings file say anything."""
    now = {
        name.removesuffix("_FILE") for name in (*variables, *map(variable, saved_settings(home)))
    }
    return {
        name: value
        for name, value in earlier.items()
        if name.removesuffix("_FILE") not in now and name not in ALWAYS_RENEWED
    }


def program() -> list[str]:
    """The command that starts kalender: absolute, since its starter has a PATH of its own."""
    script = shutil.which("kalender", path=sysconfig.get_path("scripts"))
    return [script] if script else [sys.executable, "-P", "-m", "kalender"]


def program_note() -> list[str]:
    """A warning if `program` is in a cache, as under `uvx` and `pipx run`."""
    if not any(os.path.exists(folder / "CACHEDIR.TAG") for folder in Path(sys.prefix).parents):  # noqa: PTH110
        return []
    return [
        "This kalender runs from a cache, and no longer starts once that is cleaned. Install it "
        "with `uv tool install` or `pipx install`, and do this again."
    ]


def home_id(home: Path) -> str:
    """A short name that tells one home from another."""
    return hashlib.sha256(os.fsencode(home.resolve())).hexdigest()[:8]


def variable(setting: str) -> str:
    return f"KALENDER_{setting.upper()}"


def saved_settings(home: Path) -> dict[str, Any]:
    """What a home's `settings.toml` says, whatever this environment does. Empty if unreadable."""
    try:
        values = tomllib.loads((home / FILE_NAME).read_text("utf-8-sig"))
    except (OSError, ValueError):
        return {}
    return {name.lower().removeprefix("kalender_"): value for name, value in values.items()}
