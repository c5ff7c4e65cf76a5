"""`kalender connect`: a client's configuration for one access."""

import click

from kalender.actions.owner import clients, service
from kalender.actions.owner.accesses import usable_access
from kalender.actions.owner.machine import launch
from kalender.app import Gateway
from kalender.cli.addresses import port_option
from kalender.cli.output import json_option, note, print_json, say
from kalender.cli.running import with_gateway
from kalender.gate.access import Access


@click.command(epilog=f"CLIENT is one of {', '.join(client.name for client in clients.CLIENTS)}.")
@click.argument("typed", metavar="CLIENT")
@click.option("--access", "access_name", metavar="NAME", help="The access to connect as.")
@click.option("--write", is_flag=True, help="Merge it into the client's file, leaving a backup.")
@click.option("--remove", is_flag=True, help="Take it out of the client's file, leaving a backup.")
@click.option("--name", default=clients.ENTRY_NAME, show_default=True, help="The entry's name.")
@click.option("--force", is_flag=True, help="Replace or remove an entry that leads elsewhere.")
@click.option("--http", is_flag=True, help="Use a running `kalender serve`, with a further token.")
@port_option
@json_option
@with_gateway
async def connect(
    gateway: Gateway,
    typed: str,
    access_name: str | None,
    write: bool,
    remove: bool,
    name: str,
    force: bool,
    http: bool,
    port: int | None,
    as_json: bool,
) -> None:
    """Print or write the configuration for an assistant's client."""
    client = clients.named(typed)
    if not (name.isascii() and name.replace("-", "").replace("_", "").isalnum()):
        raise click.UsageError("--name takes letters, digits, - and _: clients allow no more")
    if remove:
        _report(
            client, clients.remove(gateway, client, access_name, name=name, force=force), as_json
        )
        return
    if access_name is None:
        raise click.UsageError("--access NAME is missing: `kalender access list` has the names")
    access = usable_access(gateway.accesses, access_name)
    address = service.address(gateway.settings, port) if http else None
    if write:
        done = await clients.write(gateway, client, access, address=address, name=name, force=force)
        _report(client, done, as_json)
    else:
        await _print(gateway, client, access, address, name, as_json)


async def _print(
    gateway: Gateway,
    client: clients.Client,
    access: Access,
    address: str | None,
    name: str,
    as_json: bool,
) -> None:
    if address:
        server = clients.http_server(address, await gateway.accesses.issue_token(access))
        notes = ["It holds a new token, shown only this once, and needs `kalender serve` running."]
    else:
        environment = launch.environment(gateway.settings, http=False)
        server = clients.stdio_server(client, access, environment.variables)
        notes = environment.secrets_note() + launch.program_note()
    instruction, configuration = client.by_hand(server, name)
    if as_json:
        print_json({"client": client.name, "server": server, "configuration": configuration})
    else:
        note(instruction, "")
        click.echo(configuration)
    if notes:
        note("", *notes)


def _report(client: clients.Client, outcome: clients.Outcome, as_json: bool) -> None:
    if not as_json:
        say(*outcome.said)
        return
    print_json(
        {
            "client": client.name,
            "file": str(outcome.file),
            "changed": outcome.changed,
            "backup": outcome.backup and str(outcome.backup),
            "notes": outcome.said,
        }
    )
