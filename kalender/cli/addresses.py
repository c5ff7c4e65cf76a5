"""Where the server is to be reached."""

from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from kalender.settings import Settings

port_option = click.option(
    "--port",
    type=click.IntRange(0, 65535),
    help="The server's port. By default that of the running server, or else of the settings.",
)


def public_address(settings: "Settings", port: int | None) -> str:
    return settings.address(port)
