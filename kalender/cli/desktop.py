"""What the Claude Desktop bundle runs: one access over stdio, and the console on loopback.

Its owner has no terminal, so it starts in an empty home and its answers say where to go. All that
it writes may reach the assistant, so the way into the console is never in it.
"""

import asyncio
import os
import signal
import socket
import sys
from contextlib import suppress
from importlib import import_module

from kalender import logs
from kalender.accounts.tasks import Tasks
from kalender.app import Gateway
from kalender.cli.listening import http_server, listen
from kalender.cli.running import run
from kalender.cli.serve_stdio import run_syncs
from kalender.errors import OwnerError, Refusal
from kalender.gate.access import Access
from kalender.mcp.desktop import serve_tools
from kalender.settings import Settings, load_settings, local_address, parse_time_zone
from kalender.store.lease import LeaseTaken, lease

_ACCESS = "claude-desktop"
_FIRST_PAGE = f"/setup?access={_ACCESS}"
_LOOPBACK = "127.0.0.1"
_PORTS = range(8764, 8754, -1)
"""Few enough to try by hand, and not that of `kalender serve`, which has to start beside it."""
_PORT_FILE = "desktop.port"
_ZONE_VARIABLE = "KALENDER_BUNDLE_TIME_ZONE"


def main() -> None:
    # The thread that reads stdin cannot be cancelled, so Ctrl-C would hang.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        run(_settings(), _serve)
    except (OwnerError, OSError) as error:
        sys.exit(f"kalender cannot start: {error}")


def _typed_zone() -> str:
    """What the extension's settings say. The host leaves the placeholder of one that is unset."""
    typed = os.environ.get(_ZONE_VARIABLE, "").strip()
    return "" if typed.startswith("${") else typed


def _settings() -> Settings:
    """With the owner's zone, if that is known."""
    settings = load_settings()
    with suppress(OwnerError):
        if typed := _typed_zone():
            return load_settings(time_zone=parse_time_zone(typed))
        return settings.with_system_zone()
    return settings


async def _serve(gateway: Gateway) -> None:
    access = await _own_access(gateway)
    tasks = Tasks()
    tasks.start(_offer_console(gateway, access))
    tasks.start(_sync_once_zone_is_known(gateway))
    try:
        async with gateway.tidying():
            await serve_tools(gateway, access, lambda now: _require_set_up(gateway, now))
    except* BrokenPipeError:
        pass  # The client has gone.
    finally:
        await tasks.cancel()


async def _own_access(gateway: Gateway) -> Access:
    with suppress(OwnerError):  # It is there already, perhaps from a copy that started just now.
        await gateway.accesses.create(_ACCESS, [])
    return gateway.accesses.named(_ACCESS)


def _require_set_up(gateway: Gateway, access: Access) -> None:
    """Refuse a call, with the place where the owner does what is left to do."""
    if not access.shares:
        where = _console_address(gateway.settings) + _FIRST_PAGE
        lack = "No calendar is shared with you yet"
        step = f"open {where} in a browser on this computer, and add or share one there"
    elif _zone_is_mistyped():
        lack = "The time zone in the kalender extension's settings is not the name of one"
        step = "correct it in Claude Desktop's Settings, to a name such as Europe/Berlin"
    elif not _knows_zone(gateway):
        lack = "kalender does not know the user's time zone"
        step = "enter it in Claude Desktop's Settings, under the kalender extension"
    else:
        return
    raise Refusal(
        "not_permitted",
        f"{lack}, so nothing is known of their time: do not take it to be free. "
        f"Ask the user to {step}.",
    )


def _zone_is_mistyped() -> bool:
    try:
        return bool(_typed_zone()) and not parse_time_zone(_typed_zone())
    except OwnerError:
        return True


def _knows_zone(gateway: Gateway) -> bool:
    """The console asks for a zone that is missing, perhaps in another copy's process."""
    if "time_zone" not in gateway.settings.model_fields_set:
        with suppress(OwnerError):
            if "time_zone" in (saved := load_settings()).model_fields_set:
                gateway.use_time_zone(saved.time_zone)
    return "time_zone" in gateway.settings.model_fields_set


async def _sync_once_zone_is_known(gateway: Gateway) -> None:
    while not _knows_zone(gateway):
        await asyncio.sleep(1)
    await run_syncs(gateway)


def _console_address(settings: Settings) -> str:
    """Where the console is or last was, whichever copy served it."""
    with suppress(OSError, ValueError):
        return local_address(_LOOPBACK, int((settings.home / _PORT_FILE).read_text()))
    return local_address(_LOOPBACK, _PORTS[0])


async def _offer_console(gateway: Gateway, access: Access) -> None:
    """One of the copies on this home serves the console, and another takes over when it ends."""
    while True:
        gateway.plans.address = _console_address(gateway.settings)
        try:
            async with lease(gateway.store, "the bundle's console"):
                await _serve_console(gateway, access)
        except LeaseTaken:
            await asyncio.sleep(1)
        except (OwnerError, OSError) as error:
            logs.warn("the console cannot be served", reason=str(error))
            await asyncio.sleep(30)
        except Exception as error:
            logs.crashed("the console crashed", error)
            return


async def _serve_console(gateway: Gateway, access: Access) -> None:
    file = gateway.settings.home / _PORT_FILE
    first_use = not (file.exists() or access.shares)
    with _listen() as listener:
        address = local_address(*listener.getsockname())
        file.write_text(str(listener.getsockname()[1]))
        for module in ("uvicorn", "kalender.web.app"):  # Meanwhile, the client is answered.
            await asyncio.to_thread(import_module, module)
        from kalender.web.app import create_app
        from kalender.web.console.browser_login import Browser

        app = create_app(gateway, address)
        browser = Browser(gateway, address)
        browser.offer_in(app)
        server = http_server(app, seconds_to_stop=2)
        serving = asyncio.create_task(server.serve([listener]))
        try:
            if first_use:
                await browser.open_login_link(_FIRST_PAGE)
            await asyncio.shield(serving)
        finally:
            server.should_exit = True
            await serving


def _listen() -> socket.socket:
    for port in _PORTS:
        with suppress(OSError):
            return listen((_LOOPBACK, port))
    return listen((_LOOPBACK, 0))
