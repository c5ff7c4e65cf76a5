"""Serving over HTTP, and what a first start sets up."""

import errno
import ipaddress
import json
import os
import signal
import socket
import sys

from kalender.accounts import setup
from kalender.actions.owner.accesses import format_share, parse_shares
from kalender.app import Gateway
from kalender.cli.asking import handling
from kalender.cli.demo import fill_demo
from kalender.cli.listening import http_server, listen
from kalender.cli.output import say
from kalender.errors import OwnerError
from kalender.gate.access import Access
from kalender.settings import Settings, local_address
from kalender.settings.address import announcing
from kalender.store.lease import lease
from kalender.sync.scheduler import running
from kalender.web.app import create_app
from kalender.web.sessions import login_link


async def serve_http(
    gateway: Gateway, host: str | None, port: int | None, demo: bool, as_json: bool
) -> None:
    settings = gateway.settings
    host = (host or settings.host).strip("[] ")
    with _listen(settings, host, settings.port if port is None else port) as listener:
        listening = local_address(*listener.getsockname()[:2])
        address = settings.address() if settings.public_url else listening
        server = http_server(create_app(gateway, address, demo=demo), seconds_to_stop=10)

        def stop(*_: object) -> None:
            server.should_exit = True

        # uvicorn passes a signal on once it has stopped. By default that would cut off the
        # writes that are under way, and leave a demo's home behind.
        with (
            handling(signal.SIGINT, stop),
            handling(signal.SIGTERM, stop),
            announcing(settings.home, address),
        ):
            await _greet(gateway, listening, address, demo, as_json)
            async with gateway.tidying(), running(gateway.accounts):
                await server.serve([listener])


def _listen(settings: Settings, host: str, port: int) -> socket.socket:
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
    except (socket.gaierror, UnicodeError):
        raise OwnerError(f"the host {host} is no address: give one such as 127.0.0.1") from None
    # IPv4 first, since that is what most clients try for localhost.
    family, _, _, _, place = min(found, key=lambda option: option[0] != socket.AF_INET)
    if not (ipaddress.ip_address(place[0]).is_loopback or settings.public_url):
        raise OwnerError(
            f"the host {host} would let other machines in, and kalender has to know the address "
            "that they use, to refuse requests meant for any other and to run OAuth. Put it behind "
            "an HTTPS proxy or tunnel, and set KALENDER_PUBLIC_URL to that address"
        )
    try:
        return listen(place, family)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise OwnerError(
                f"port {port} is in use, perhaps by another `kalender serve`: stop that, or "
                "choose another with --port or KALENDER_PORT"
            ) from None
        raise OwnerError(
            f"cannot listen on {host} port {port} ({os.strerror(error.errno or 0)}): choose "
            "another --host or --port"
        ) from None


async def _first_start(gateway: Gateway) -> Access | None:
    """In an empty home, make a calendar and an access to it."""
    accounts = gateway.accounts
    async with lease(gateway.store, "first start", wait=60):
        if accounts.directory.accounts() or gateway.accesses.all():
            return None
        settings = setup.parse_settings(await accounts.provider("local"), {})
        await setup.add(accounts, "local", "local", settings, {})
        shares = parse_shares(accounts.directory, ["local=details,change"])
        return await gateway.accesses.create("assistant", shares)


async def _greet(gateway: Gateway, listening: str, address: str, demo: bool, as_json: bool) -> None:
    """Say how to get in. Others may read a log, so that gets no secret but a demo's."""
    show_secrets = demo or sys.stdout.isatty()
    access = await (fill_demo(gateway) if demo else _first_start(gateway))
    token = await gateway.accesses.issue_token(access) if access and show_secrets else None
    console = await login_link(gateway, address) if show_secrets else f"{address}/"
    if as_json:
        places = {"listening": listening, "mcp": f"{address}/mcp", "console": console}
        say(json.dumps({**places, "access": access.name if access else None, "token": token}))
        return
    if access:
        rotate = f"`kalender access rotate {access.name}` prints one"
        _welcome(access, f"{token} (shown only this once)" if token else rotate, address, demo)
    another = "`kalender console` prints"
    hint = f"{another} a login link."
    if show_secrets:
        hint = "The link works once" + ("." if demo else f"; {another} another.")
    say(
        f"kalender is serving on {listening} (Ctrl-C stops it)",
        f"  Assistants  {address}/mcp",
        f"  Console     {console}",
        f"              {hint}",
    )


def _welcome(access: Access, token: str, address: str, demo: bool) -> None:
    say(
        "This is a demo. Its calendars are samples, and are gone when it stops."
        if demo
        else "This home was empty, so it now has a local calendar and an access to it.",
        "",
        f"  Access      {access.name}",
        *(f"  Share       {format_share(share)}" for share in access.shares.values()),
        f"  Token       {token}",
        "",
        f"Point an assistant at {address}/mcp with the header `Authorization: Bearer TOKEN`.",
        "",
    )
    if not demo:
        say(
            "`kalender setup` adds your own calendars and connects your assistants. So does the",
            f"console. `kalender connect CLIENT --access {access.name}` uses the access above.",
            "",
        )
