"""What the owner types, and the service that it describes."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import httpx
from pydantic import BaseModel, ConfigDict, Field, SecretStr, field_validator

from kalender.provider import Calendar, mail_domain
from kalender_caldav.known_hosts import KNOWN_HOSTS

_LOOPBACK = re.compile(r"(localhost|127\.0\.0\.1|\[::1\])(:\d+)?(/|$)", re.IGNORECASE)


@dataclass(frozen=True, kw_only=True)
class Service:
    """A CalDAV service and a login there. A provider for one vendor fills in the rest."""

    url: str
    username: str
    password: str = field(repr=False)
    other_username: str = ""
    """Is tried if `username` is refused, and remembered if it works."""
    trusts: Callable[[str], bool] = lambda host: False
    """Whether a host other than the URL's may be sent the password, over https."""
    trust_advice: str = "make it the account's url"
    """How the owner has a further host trusted."""
    adjust: Callable[[Calendar], Calendar] = lambda calendar: calendar
    """Corrects what the server says of a calendar."""
    prepare: Callable[[bytes], bytes] = lambda data: data
    """Fits iCalendar data to the service before it is written, or raises `Unsupported`."""
    login_advice: str = "check the username and the password; some services need an app password"
    pause: float = 0
    """The least wait after a 429 or 503, in seconds. It doubles while they go on."""
    needs_end: bool = False
    """An event of no length must be written with a DTEND. SOGo is recognised without this."""
    ca_file: Path | None = None
    """A private authority or a self-signed certificate, which is trusted as well."""


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", hide_input_in_errors=True)

    url: str = Field(description="The server's address, or that of any calendar on it")
    username: str = Field(min_length=1, description="The name to log in with")
    password: SecretStr = Field(description="The password, or an app password")
    other_hosts: str = Field(
        default="", description="Further hosts that may be sent the password, with commas between"
    )
    ca_file: str = Field(
        default="", description="A PEM file with the server's self-signed certificate or authority"
    )

    @field_validator("username", mode="before")
    @classmethod
    def _trim(cls, typed: object) -> object:
        return typed.strip() if isinstance(typed, str) else typed

    @field_validator("url")
    @classmethod
    def _complete(cls, typed: str) -> str:
        return complete_url(typed)

    @field_validator("other_hosts")
    @classmethod
    def _bare_hosts(cls, typed: str) -> str:
        """People paste the address that an error names."""
        addresses = re.findall(r"[^\s,;]+", typed)
        if any("*" in each or each.lower().startswith("http:") for each in addresses):
            raise ValueError("give whole host names, each of which is reached over https")
        return ",".join(httpx.URL(complete_url(each)).host for each in addresses)

    @field_validator("ca_file")
    @classmethod
    def _absolute(cls, typed: str) -> str:
        """The server may be started in another folder."""
        return typed.strip() and str(Path(typed.strip()).expanduser().absolute())

    def service(self) -> Service:
        hosts = self.other_hosts.split(",")
        # RFC 6764 has clients try an address's local part next. A known host takes the whole.
        domain = mail_domain(self.username)
        whole = not domain or any(domain in known.domains.split() for known in KNOWN_HOSTS)
        return Service(
            url=self.url,
            username=self.username,
            password=self.password.get_secret_value(),
            other_username="" if whole else self.username.partition("@")[0],
            trusts=hosts.__contains__,
            trust_advice="add its host to other_hosts",
            ca_file=Path(self.ca_file) if self.ca_file else None,
        )


def complete_url(typed: str) -> str:
    """An address as people type it, made whole. Raises `ValueError` if it cannot be one."""
    typed = typed.strip()
    if "://" not in typed:
        typed = ("http://" if _LOOPBACK.match(typed) else "https://") + typed
    try:
        url = httpx.URL(typed)
    except httpx.InvalidURL:
        raise ValueError("this is not a web address") from None
    if url.scheme in ("webcal", "webcals"):
        raise ValueError("this is the address of a feed: add it with the provider feed")
    if url.scheme not in ("http", "https") or not url.host or "%" in url.host:
        raise ValueError("give an http or https address, such as https://dav.example.com/")
    if url.userinfo:
        raise ValueError("leave the login out of the address: give username and password")
    return str(url.copy_with(fragment=None))
