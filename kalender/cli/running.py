"""Running a command against the home."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import wraps
from typing import Concatenate, ParamSpec
from zoneinfo import ZoneInfo

from kalender import logs
from kalender.app import Gateway
from kalender.cli.asking import ask, at_terminal
from kalender.cli.output import note
from kalender.errors import OwnerError
from kalender.provider import ProviderError
from kalender.settings import (
    FILE_NAME,
    NoTimeZone,
    Settings,
    load_settings,
    parse_time_zone,
    save_time_zone,
)

P = ParamSpec("P")


def with_gateway(command: Callable[Concatenate[Gateway, P], Awaitable[None]]) -> Callable[P, None]:
    """Make a click callback of an async function whose first argument is the open gateway."""

    @wraps(command)
    def callback(*args: P.args, **kwargs: P.kwargs) -> None:
        run(owner_settings(), lambda gateway: command(gateway, *args, **kwargs))

    return callback


def run(settings: Settings, command: Callable[[Gateway], Awaitable[None]]) -> None:
    """Run a command, which fails by raising `OwnerError`, `Refusal` or `ProviderError`."""

    async def with_open_gateway() -> None:
        async with Gateway(settings) as gateway:
            await command(gateway)

    try:
        with logs.configured(settings.log_level, settings.log_format):
            asyncio.run(with_open_gateway())
    except ProviderError as error:
        raise OwnerError(str(error)) from None


def owner_settings() -> Settings:
    """The settings with the owner's time zone, which a terminal is asked for once if need be."""
    settings = load_settings()
    try:
        return settings.with_system_zone()
    except NoTimeZone:
        if not at_terminal():
            raise
    save_time_zone(settings.home, _ask_for_zone())
    note(f"It is saved in {settings.home / FILE_NAME}.")
    return load_settings()


def _ask_for_zone() -> ZoneInfo:
    while True:
        typed = ask("Which time zone do you live in? (such as Europe/Berlin)")
        try:
            return parse_time_zone(typed)
        except OwnerError as error:
            note(f"{error}.")
