"""`kalender calendars` and `kalender calendar`."""

from collections.abc import Iterable
from typing import Literal, get_args

import click

from kalender.accounts.reading import explain
from kalender.accounts.records import Blocks, KnownCalendar
from kalender.actions.owner.accounts import create_calendar, refresh_all
from kalender.app import Gateway
from kalender.cli.output import json_option, note, print_json, progress, say, table
from kalender.cli.running import with_gateway


@click.command()
@json_option
@with_gateway
async def calendars(gateway: Gateway, as_json: bool) -> None:
    """List the calendars of all accounts, new ones included."""
    with progress("Asking the accounts for their calendars"):
        failures = await refresh_all(gateway.accounts)
    present = [each for each in gateway.accounts.directory.calendars() if each.present]
    if as_json:
        print_json(calendar_json(present))
    else:
        calendar_table(present, "There is no calendar yet: `kalender setup` adds some.")
    for account, failure in failures.items():
        note(f"{account.name} is listed as last seen: {explain(failure, account.name)}")


@click.group()
def calendar() -> None:
    """Make a calendar, or change how one appears to assistants."""


@calendar.command()
@click.argument("account")
@click.argument("name")
@json_option
@with_gateway
async def create(gateway: Gateway, account: str, name: str, as_json: bool) -> None:
    """Make a new calendar at an account's service."""
    found = gateway.accounts.directory.account(account)
    with progress("Making the calendar"):
        created = await create_calendar(gateway.accounts, found, name)
    if as_json:
        print_json(calendar_json([created])[0])
        return
    calendar_table([created])
    say("", f"To share it: `kalender access share ACCESS {created.calendar_id}=LEVEL`.")


@calendar.command("set")
@click.argument("ref")
@click.option("--name", help="The name that assistants see. Empty: the provider's.")
@click.option("--slug", help="The end of its id, after the account's name.")
@click.option(
    "--blocks",
    type=click.Choice([*get_args(Blocks), "default"], case_sensitive=False),
    help="Which events leave you free, in place of the provider's rule.",
)
@click.option(
    "--of", metavar="NAME", help="Whose it is: it then takes none of your time. Empty: yours."
)
@json_option
@with_gateway
async def set_(
    gateway: Gateway,
    ref: str,
    name: str | None,
    slug: str | None,
    blocks: Blocks | Literal["default"] | None,
    of: str | None,
    as_json: bool,
) -> None:
    """Set a calendar's name, its id, what blocks time, or whose it is."""
    directory = gateway.accounts.directory
    before = directory.one(ref)
    await directory.customise(before, name=name, slug=slug, blocks=blocks, of=of)
    (after,) = (each for each in directory.calendars() if each.id == before.id)
    if as_json:
        print_json(calendar_json([after])[0])
        return
    calendar_table([after])
    if after.calendar_id != before.calendar_id:
        say("", f"Its shares and syncs stay, but {before.calendar_id} no longer names it.")


def calendar_json(known: Iterable[KnownCalendar]) -> list[dict[str, object]]:
    return [
        {"calendar_id": c.calendar_id, "name": c.name, "writable": c.writable}
        | ({"of": c.of} if c.of else {})
        for c in known
    ]


def calendar_table(known: Iterable[KnownCalendar], empty: str = "") -> None:
    def blocks(calendar: KnownCalendar) -> str:
        rule = calendar.blocks or "provider's rule"
        return f"only of {calendar.of}, {rule}" if calendar.of else rule

    rows = ((c.calendar_id, c.name, "yes" if c.writable else "no", blocks(c)) for c in known)
    table(("Calendar", "Name", "Writable", "Blocks time"), rows, empty)
