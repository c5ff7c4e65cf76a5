"""Where the server is to be reached."""

import click

port_option = click.option(
    "--port",
    type=click.IntRange(0, 65535),
    help="The server's port. By default that of the running server, the service or the settings.",
)
