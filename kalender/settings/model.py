"""Settings, from the environment or else from `settings.toml` in the home."""

import os
import re
import tomllib
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import Annotated, Any
from zoneinfo import ZoneInfo

import platformdirs
from pydantic import (
    Field,
    HttpUrl,
    IPvAnyNetwork,
    SecretStr,
    ValidationError,
    field_validator,
    model_validator,
)
from pydantic_settings import (
    BaseSettings,
    EnvSettingsSource,
    InitSettingsSource,
    NoDecode,
    PydanticBaseSettingsSource,
    SettingsConfigDict,
    TomlConfigSettingsSource,
)

from kalender import logs
from kalender.errors import OwnerError
from kalender.settings.address import announced_address, local_address
from kalender.settings.files import FILE_NAME, read_secret
from kalender.settings.time_zone import system_zone

SHORTEST_KEY = 16
SECRETS = ("database_url", "secret_key", "metrics_token", "backup_passphrase", "feedback_url")
"""The settings that `NAME_file` reads from a file."""
_LOOPBACK = "127.0.0.1"
_RETIRED = {"refresh_grace"}
"""Settings of earlier releases, which a file may still have."""


class NoTimeZone(OwnerError):
    """Neither the settings nor the system say where the owner is."""


class _SettingsFile(TomlConfigSettingsSource):
    """Also takes a byte-order mark, keys written like their variables, and paths from the home."""

    def _read_file(self, file_path: Path | Traversable) -> dict[str, Any]:
        values = tomllib.loads(file_path.read_text("utf-8-sig"))
        named = {name.lower().removeprefix("kalender_"): value for name, value in values.items()}
        for name in SECRETS:
            if path := named.pop(f"{name}_file", None):
                named[f"{name}_file"] = Path(str(file_path)).parent / _expanded(str(path))
        return {name: value for name, value in named.items() if name not in _RETIRED}


class Settings(BaseSettings):
    """Arguments beat the environment, which beats the file."""

    model_config = SettingsConfigDict(env_prefix="KALENDER_", env_ignore_empty=True)

    home: Path
    time_zone: ZoneInfo = ZoneInfo("UTC")
    """The default is only for work that places no event: see `with_system_zone`."""
    database_url: SecretStr | None = None
    database_url_file: Path | None = None
    secret_key: SecretStr | None = Field(default=None, min_length=SHORTEST_KEY)
    secret_key_file: Path | None = None
    """Where `secret_key` was read from, if from a file. The other `_file` settings are alike."""
    backup_passphrase: SecretStr | None = None
    backup_passphrase_file: Path | None = None
    metrics_token: SecretStr | None = None
    metrics_token_file: Path | None = None
    host: str = _LOOPBACK
    port: int = Field(default=8765, ge=0, le=65535)
    public_url: HttpUrl | None = None
    trusted_proxies: Annotated[list[IPvAnyNetwork] | None, NoDecode] = None
    """Who may name the client in X-Forwarded-For. For None, see `web.address.Address.client`."""
    log_level: logs.Level = "warning"
    log_format: logs.Format = "text"
    read_deadline: float = Field(default=10, gt=0, le=600)
    calls_per_minute: int = Field(default=600, gt=0)
    writes_per_hour: int = Field(default=200, ge=0)
    feedback_url: HttpUrl | None = None
    feedback_url_file: Path | None = None

    @field_validator("home")
    @classmethod
    def _absolute(cls, home: Path) -> Path:
        return home.expanduser().absolute()

    @field_validator("host")
    @classmethod
    def _bare(cls, host: str) -> str:
        if "/" in host or host.count(":") == 1 or "]:" in host:
            raise ValueError("give only a name or address, such as 127.0.0.1, and the port as port")
        return host.strip("[] ") or _LOOPBACK

    @field_validator("metrics_token")
    @classmethod
    def _unless_blank(cls, token: SecretStr | None) -> SecretStr | None:
        """A blank one would match a request that has none."""
        text = token.get_secret_value().strip() if token else ""
        return SecretStr(text) if text else None

    @field_validator("log_level", "log_format", mode="before")
    @classmethod
    def _in_any_case(cls, typed: Any) -> str:
        word = str(typed).strip().lower()
        return "warning" if word == "warn" else word

    @field_validator("trusted_proxies", mode="before")
    @classmethod
    def _listed(cls, typed: Any) -> Any:
        if not isinstance(typed, str):
            return typed
        return [word for word in re.findall(r"[^\s,\[\]\"']+", typed) if word.lower() != "none"]

    @model_validator(mode="before")
    @classmethod
    def _read_secrets(cls, values: dict[str, Any]) -> dict[str, Any]:
        for name in SECRETS:
            if not (given := values.get(f"{name}_file")):
                continue
            variable, path = f"KALENDER_{name.upper()}", _expanded(given).absolute()
            if values.get(name):
                raise OwnerError(
                    f"both {variable} and {variable}_FILE are set, in the environment or in "
                    f"{Path(values['home']) / FILE_NAME}: keep one"
                )
            values |= {name: read_secret(path, f"{variable}_FILE"), f"{name}_file": path}
        return values

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        assert isinstance(init_settings, InitSettingsSource)
        file = Path(init_settings.init_kwargs["home"]) / FILE_NAME
        assert isinstance(env_settings, EnvSettingsSource)
        # Kubernetes and Docker's links set this for any service that is named kalender.
        if (env_settings.env_vars.get("kalender_port") or "").startswith(("tcp://", "udp://")):
            env_settings.env_vars = {**env_settings.env_vars, "kalender_port": None}
        try:
            return init_settings, env_settings, _SettingsFile(settings_cls, file)
        except (OSError, ValueError) as error:
            raise OwnerError(f"{file} cannot be read as TOML in UTF-8: {error}") from error

    def address(self, port: int | None = None) -> str:
        """Where links lead: the public URL, else `port`, the running server, or these settings."""
        if self.public_url:
            return str(self.public_url).rstrip("/")
        if port is None and (running := self.running_address()):
            return running
        host = _LOOPBACK if self.host in ("0.0.0.0", "::") else self.host
        return local_address(host, self.port if port is None else port)

    def running_address(self) -> str:
        """The address of a `kalender serve` that runs on this home, or else empty."""
        return announced_address(self.home)

    def with_system_zone(self) -> "Settings":
        """These settings, with the system's zone unless they name one. Raises `NoTimeZone`."""
        if "time_zone" in self.model_fields_set:
            return self
        if zone := system_zone():
            return self.model_copy(update={"time_zone": zone})
        raise NoTimeZone(
            "this machine does not say which time zone you live in: set KALENDER_TIME_ZONE (or "
            f"time_zone in {self.home / FILE_NAME}) to a name such as Europe/Berlin, or to UTC"
        )


def owner_home() -> Path:
    return Path(os.environ.get("KALENDER_HOME") or platformdirs.user_data_dir("kalender", False))


def load_settings(**given: Any) -> Settings:
    """The settings of the owner's home, or an `OwnerError` that names the one at fault."""
    given = {"home": owner_home()} | given
    try:
        return Settings(**given)
    except ValidationError as error:
        fault, file = error.errors()[0], Path(given["home"]) / FILE_NAME
        name = str(fault["loc"][0])
        if fault["type"] == "extra_forbidden":
            known = ", ".join(Settings.model_fields)
            raise OwnerError(f"{file} has the unknown setting {name}; there are {known}") from None
        also = f", or the content of KALENDER_{name.upper()}_FILE" if name in SECRETS else ""
        raise OwnerError(
            f"KALENDER_{name.upper()} (or {name} in {file}{also}) is not valid: {fault['msg']}"
        ) from None


def _expanded(path: str) -> Path:
    return Path(os.path.expanduser(path))  # noqa: PTH111  # pathlib's raises for an unknown user.
