"""`kalender service`: running `serve` at login."""

import threading
import time
from dataclasses import asdict

import click

from kalender.actions.owner import service as actions
from kalender.actions.owner.machine.managers import rotate_log
from kalender.app import Gateway
from kalender.cli.output import json_option, note, print_json, say
from kalender.cli.running import with_gateway
from kalender.cli.serve import serve
from kalender.settings import Settings, load_settings, owner_home


@click.group()
def service() -> None:
    """Run `kalender serve` at login, as you."""


@service.command()
@click.option("--port", type=click.IntRange(1, 65535), help="Another port than the settings'.")
@json_option
@with_gateway  # It settles the time zone, and shows that the key opens the database.
async def install(gateway: Gateway, port: int | None, as_json: bool) -> None:
    """Start the server now and at each login. Run it again after a change or an upgrade."""
    _report(gateway.settings, actions.install(gateway.settings, port), as_json)


@service.command()
@json_option
def status(as_json: bool) -> None:
    """Show whether it is installed and serving."""
    settings = load_settings()
    if as_json:
        _report(settings, [], as_json)
        return
    found = actions.status(settings)
    say(found.summary)
    if found.installed:
        say(f"  File  {found.file}", f"  Log   {found.log}")
    if found.unavailable:
        note(f"Note: {found.unavailable}.")
    elif not (found.enabled and found.running):
        note("`kalender service install` starts it, now and at each login.")
    elif not found.healthy:
        note("`kalender doctor` looks for the cause.")


@service.command()
@json_option
def uninstall(as_json: bool) -> None:
    """Stop the server, and no longer start it at login. The home stays."""
    settings = load_settings()
    _report(settings, actions.uninstall(settings), as_json)


@service.command("serve", hidden=True)
@json_option
@click.pass_context
def serve_logged(context: click.Context, as_json: bool) -> None:
    """What macOS and Windows start: `serve`, with a log that is kept short."""
    home = owner_home()

    def rotate_often() -> None:
        while True:
            time.sleep(600)
            rotate_log(home)

    rotate_log(home)  # First, since a server that cannot start is retried without end.
    threading.Thread(target=rotate_often, daemon=True).start()
    context.invoke(serve, as_json=as_json)


def _report(settings: Settings, said: list[str], as_json: bool) -> None:
    if as_json:
        found = actions.status(settings)
        print_json(asdict(found) | {"file": str(found.file), "notes": said})
    else:
        say(*said)
