"""`kalender link`: a calendar feed for people, of what one access sees."""

import click

from kalender.actions.owner import service
from kalender.actions.owner.accesses import create_link, usable_access
from kalender.app import Gateway
from kalender.cli import output
from kalender.cli.addresses import port_option
from kalender.cli.output import json_option, note, print_json, say
from kalender.cli.running import with_gateway
from kalender.errors import OwnerError


@click.group()
def link() -> None:
    """Let a person subscribe to what an access sees."""


@link.command()
@click.argument("name", metavar="ACCESS")
@port_option
@json_option
@with_gateway
async def create(gateway: Gateway, name: str, port: int | None, as_json: bool) -> None:
    """Make an access's link, and show it once. An earlier one stops working."""
    access = usable_access(gateway.accesses, name)
    url = await create_link(gateway.accesses, access, service.address(gateway.settings, port))
    if as_json:
        print_json({"url": url})
    else:
        say(f"Whoever has this link sees what {access.name} sees. It is shown only this once:")
        say("", f"  {url}")
    if access.link_created:
        note("The earlier link no longer works.")
    if not gateway.settings.public_url:
        note("It works on this machine only. For other people, set KALENDER_PUBLIC_URL.")


@link.command("list")
@json_option
@with_gateway
async def list_(gateway: Gateway, as_json: bool) -> None:
    """List the accesses that have a link."""
    zone, links = gateway.settings.time_zone, []
    for access in gateway.accesses.all():
        if created := access.link_created:
            calls = gateway.log.calls(access=access.name, tool="link", limit=1)
            fetched = calls[0].time if calls and calls[0].time >= created else None
            links.append((access.name, created, fetched))
    if as_json:
        keys = ("access", "created", "last_fetched")
        shown = ((name, *(output.iso_time(at, zone) for at in times)) for name, *times in links)
        print_json([dict(zip(keys, row, strict=True)) for row in shown])
        return
    rows = ((name, *(output.short_time(at, zone) for at in times)) for name, *times in links)
    empty = "There is no link: `kalender link create` makes one."
    output.table(("Access", "Created", "Last fetched"), rows, empty)


@link.command()
@click.argument("name", metavar="ACCESS")
@click.option("--yes", "-y", is_flag=True, expose_value=False, hidden=True)
@json_option
@with_gateway
async def revoke(gateway: Gateway, name: str, as_json: bool) -> None:
    """End an access's link. The access and its tokens stay."""
    access = gateway.accesses.named(name)
    if not access.link_created:
        raise OwnerError(f"{access.name} has no link: `kalender link list` shows which have one")
    await gateway.accesses.revoke_link(access)
    if as_json:
        print_json({"access": access.name, "revoked": True})
    else:
        say(f"The link of {access.name} no longer works. Subscribers keep what they have fetched.")
