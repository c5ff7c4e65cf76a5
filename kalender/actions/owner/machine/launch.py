"""How another program starts kalender, with none of this shell's environment."""

import hashlib
import os
import shutil
import sys
import sysconfig
import tomllib
from dataclasses import dataclass, field
from pathlib import Path

import platformdirs

from kalender.actions.owner.machine.files import replace_file
from kalender.settings import FILE_NAME, SECRETS, Settings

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
        """The variables, and those that lead to what `save_secrets` writes."""
        files = {variable(f"{name}_file"): str(self._file(name)) for name in self.secrets}
        return self.variables | files

    def save_secrets(self) -> list[str]:
        """Put each secret into a private file. Returns sentences on all that is not passed on."""
        said = []
        for name, secret in self.secrets.items():
            file = self._file(name)
            if not file.exists() or file.read_bytes() != secret.encode():
                replace_file(file, secret.encode(), private=True)
                said.append(f"{variable(name)} is saved in {file}, which only you can read.")
        if self.left_out:
            said.append(f"Not passed on from this environment: {', '.join(self.left_out)}.")
        return said

    def secrets_note(self) -> list[str]:
        """What to do about the secrets, where they are not saved."""
        if not self.secrets:
            return []
        return [
            f"The client also needs {', '.join(map(variable, self.secrets))}, left out here as "
            f"secret. Use --write, or set {', '.join(self.secrets)} in "
            f"{self.settings.home / FILE_NAME}."
        ]

    def _file(self, name: str) -> Path:
        # Not in the home: whoever keeps the key out of it wants it out of its copies too.
        folder = platformdirs.user_config_path("kalender-secrets", False)
        return folder / home_id(self.settings.home) / name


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
    if "TZ" in inherited and "time_zone" not in _in_file(settings):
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


def program() -> list[str]:
    """The command that starts kalender: absolute, since its starter has a PATH of its own."""
    script = shutil.which("kalender", path=sysconfig.get_path("scripts"))
    return [script] if script else [sys.executable, "-m", "kalender"]


def home_id(home: Path) -> str:
    """A short name that tells one home from another."""
    return hashlib.sha256(os.fsencode(home.resolve())).hexdigest()[:8]


def variable(setting: str) -> str:
    return f"KALENDER_{setting.upper()}"


def _in_file(settings: Settings) -> set[str]:
    file = settings.home / FILE_NAME
    names = tomllib.loads(file.read_text("utf-8-sig")) if file.exists() else {}
    return {name.lower().removeprefix("kalender_") for name in names}
