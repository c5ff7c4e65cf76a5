"""What a provider says about itself, and what the host lends it for one account."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal
from zoneinfo import ZoneInfo

from pydantic import BaseModel

from kalender.provider.calendar import Capabilities

API_VERSION = 1

Credentials = Mapping[str, str]
"""What a login yields, such as tokens. The host keeps it encrypted."""

LoginMethod = Literal["browser", "device"]


@dataclass(frozen=True, slots=True, kw_only=True)
class ProviderInfo:
    name: str
    """The same as the entry point's."""
    api_version: int
    """The `API_VERSION` that the plugin was written for, as a literal number."""
    settings: type[BaseModel]
    """Drives prompts and forms: required fields are asked for, `SecretStr` ones never shown."""
    summary: str = ""
    capabilities: Capabilities = field(default_factory=Capabilities)
    """The most that any of its calendars can do."""
    login_methods: tuple[LoginMethod, ...] = ()
    """Empty where the settings are all it takes. The first is the default."""
    redirect_host: Literal["127.0.0.1", "localhost"] = "127.0.0.1"
    """The name for this machine that the service accepts in a redirect address."""
    guide: tuple[str, ...] = ()
    """The steps to take at the service before an account can be added, as plain sentences."""
    creates_calendars: bool = False
    """`create_calendar` works."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Login:
    """A login that has begun: the owner opens `url`, and types `user_code` there if it has one."""

    url: str
    user_code: str = ""
    state: Any = None
    """The provider's own notes for `finish_login`. They stay in memory."""


@dataclass(frozen=True, slots=True)
class Question:
    """A form that the service wants a person to fill in, as in MCP's elicitation."""

    message: str
    schema: Mapping[str, Any]


@dataclass(frozen=True, slots=True, kw_only=True)
class AccountContext:
    name: str
    zone: ZoneInfo
    """The owner's time zone."""
    addresses: frozenset[str]
    """The further mail addresses that the owner gave, in lower case."""
    folder: Path
    """A place in the home for this account's calendars. It exists only once a provider makes it."""
    credentials: Credentials
    """As they were when the account was opened."""
    read_deadline: float = 10
    """How many seconds a caller waits for a listing."""
    renew: Callable[[Callable[[Credentials], Awaitable[Credentials]]], Awaitable[Credentials]]
    """Runs a function on the latest credentials, in one process at a time, and saves its result.

    Another process may have just refreshed them: the function should return those unchanged.
    """
    ask: Callable[[Question], Awaitable[Mapping[str, Any] | None]]
    """Shows a form to the person behind the present call, and returns None if they decline.

    Raises `ApprovalNeeded` if there is no answer to be had now. The host may then call the hook
    anew, and the same question gets the person's answer.
    """
