"""The command line. A command's module is imported only when that command is used."""

import io
import sys
from importlib import import_module
from typing import Any

import click

from kalender.cli.output import plain
from kalender.errors import OwnerError, Refusal

__all__ = ["main"]

# Each command is the function of its own name in this module of the package.
_MODULES = {
    "setup": "setup",
    "serve": "serve",
    "service": "service",
    "console": "console",
    "providers": "providers",
    "account": "account",
    "calendars": "calendars",
    "calendar": "calendars",
    "access": "access",
    "link": "link",
    "connect": "connect",
    "agenda": "agenda",
    "search": "agenda",
    "free": "agenda",
    "prefs": "prefs",
    "log": "history",
    "changes": "history",
    "pending": "pending",
    "approve": "pending",
    "reject": "pending",
    "undo": "history",
    "retry": "history",
    "dismiss": "history",
    "feedback": "history",
    "sync": "sync",
    "notify": "notify",
    "doctor": "doctor",
    "backup": "home",
    "restore": "home",
    "rotate-key": "home",
    "reset-key": "home",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            return None
        module = import_module(f"{__name__}.{_MODULES[cmd_name]}")
        command: click.Command = getattr(module, cmd_name.replace("-", "_"))
        return command

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            "".join(args).encode()
        except UnicodeEncodeError:
            raise click.ClickException("an argument is not text: use a UTF-8 terminal") from None
        return super().parse_args(ctx, args)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in _MODULES and not ctx.resilient_parsing:
            raise click.NoSuchCommand(args[0], possibilities=_MODULES, ctx=ctx)
        return super().resolve_command(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly.
        except (OwnerError, Refusal, OSError) as error:
            raise click.ClickException(plain(str(error))) from None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="kalender-mcp", prog_name="kalender")
def main() -> None:
    """A gateway between your calendars and your AI assistants."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
