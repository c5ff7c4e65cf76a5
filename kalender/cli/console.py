"""`kalender console`: the owner's ways into the web console."""

import sys
from urllib.parse import urlsplit

import click

from kalender.actions.owner import service
from kalender.app import Gateway
from kalender.cli.addresses import port_option
from kalender.cli.asking import ask, at_terminal
from kalender.cli.demo import running_demos
from kalender.cli.output import json_option, note, print_json, say
from kalender.cli.running import owner_settings, run
from kalender.errors import OwnerError
from kalender.settings import Settings, load_settings
from kalender.web import sessions


@click.command()
@port_option
@click.option("--demo", is_flag=True, help="For the running demo, even beside your own server.")
@click.option("--set-password", is_flag=True, help="Ask for a password, or read it from stdin.")
@click.option("--remove-password", is_flag=True, help="Let only login links in.")
@json_option
def console(
    port: int | None, demo: bool, set_password: bool, remove_password: bool, as_json: bool
) -> None:
    """Print a one-time login link, or set the console's password.

    While only a demo is being served, it acts on that.
    """
    if set_password and remove_password:
        raise OwnerError("give either --set-password or --remove-password")
    address, settings = _meant_demo(port, demo) or ("", owner_settings())
    whose = f"the demo at {address}, not your own home" if address else f"the home {settings.home}"

    async def print_link(gateway: Gateway) -> None:
        link = await sessions.login_link(gateway, address or service.address(settings, port))
        if as_json:
            print_json({"url": link})
            return
        say(link)
        needs = "" if settings.running_address() else ", and needs `kalender serve`"
        note(f"The link works once{needs}. It is for {whose}.")

    async def change_password(gateway: Gateway) -> None:
        note(f"This is for {whose}.")
        await sessions.set_password(gateway, _new_password() if set_password else None)
        if as_json:
            print_json({"password": set_password})
        elif set_password:
            say("The console's password is set.")
        else:
            say("The console has no password now. Only login links let you in.")

    run(settings, change_password if set_password or remove_password else print_link)


def _meant_demo(port: int | None, insist: bool) -> tuple[str, Settings] | None:
    """A demo's address and settings, unless the owner's own server is running or is named."""
    demos = [each for each in running_demos().items() if port in (None, urlsplit(each[0]).port)]
    if insist and not demos:
        raise OwnerError("no such demo is running: `kalender serve --demo` starts one")
    if not demos or (not insist and port is None and load_settings().running_address()):
        return None
    if len(demos) > 1:
        raise OwnerError(f"demos run at {' and '.join(sorted(dict(demos)))}: name one with --port")
    return demos[0]


def _new_password() -> str:
    if at_terminal():
        return ask("New password", secret=True, twice=True)
    if password := sys.stdin.readline().rstrip("\r\n"):
        return password
    raise OwnerError("no password was given: run this at a terminal, or pipe one line in")
