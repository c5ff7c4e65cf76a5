"""Leading the owner through a provider's login."""

import asyncio
import os
import select
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import click
from pydantic import BaseModel

from kalender.accounts.login import PendingLogin, begin_login
from kalender.accounts.plugins import Provider
from kalender.cli.asking import at_terminal
from kalender.cli.output import note, progress
from kalender.errors import OwnerError
from kalender.provider import Credentials, LoginMethod


async def log_in(
    provider: Provider, settings: BaseModel, method: LoginMethod | None
) -> Credentials:
    """Show the provider's login page and wait for its credentials, if it has a login."""
    method = method or next(iter(provider.info.login_methods), None)
    if method is None:
        return {}
    async with begin_login(provider, settings, method) as pending:
        note("Open this address and log in:", "", f"  {pending.login.url}", "")
        if method == "device":
            note(f"Enter the code {pending.login.user_code} there.")
            with progress("Waiting for the login"):
                return await pending.credentials()
        note(
            "If the browser is on another machine, it ends on a page that fails to load.",
            "Paste that page's address here and press Enter.",
        )
        if at_terminal() and _has_desktop():
            click.launch(pending.login.url)
        with _long_lines():
            pasting = asyncio.create_task(_read_pasted(pending))
            try:
                return await pending.credentials()
            finally:
                pasting.cancel()


def _has_desktop() -> bool:
    """Whether a browser would open in a window, and not take over the terminal."""
    display = os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
    return bool(display) or sys.platform in ("darwin", "win32")


async def _read_pasted(pending: PendingLogin) -> None:
    """Read lines until one is the redirect. It never blocks, so later questions get their input."""
    line = b""
    with suppress(OSError):
        while (byte := _next_byte()) != b"" or line:
            if byte is None:
                await asyncio.sleep(0.05)
            elif byte not in b"\r\n":
                line += byte
            elif line.strip() and _paste(pending, line.decode(errors="replace")):
                return
            else:
                line = b""


def _next_byte() -> bytes | None:
    """The next byte of stdin: None if there is none yet, and empty at its end."""
    if sys.platform == "win32":
        import msvcrt

        return msvcrt.getche() if msvcrt.kbhit() else None
    return os.read(0, 1) if select.select([0], [], [], 0)[0] else None


def _paste(pending: PendingLogin, line: str) -> bool:
    try:
        pending.paste(line)
    except OwnerError as error:
        note(str(error))
    except ValueError:
        note("that is no web address: paste it again")
    else:
        return True
    return False


@contextmanager
def _long_lines() -> Iterator[None]:
    """A terminal that edits lines cuts them, on macOS at 1,024 bytes. Redirects can be longer."""
    if sys.platform == "win32" or not at_terminal():
        yield
        return
    import termios
    import tty

    before, unedited = termios.tcgetattr(0), termios.tcgetattr(0)
    unedited[tty.LFLAG] &= ~termios.ICANON
    unedited[tty.CC][termios.VMIN], unedited[tty.CC][termios.VTIME] = 1, 0
    termios.tcsetattr(0, termios.TCSANOW, unedited)
    try:
        yield
    finally:
        termios.tcsetattr(0, termios.TCSANOW, before)
