"""Questions to the owner. All but `answer` need a terminal."""

import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import click

from kalender.cli.output import plain
from kalender.errors import OwnerError

yes_option = click.option("--yes", "-y", is_flag=True, help="Do not ask first.")


def at_terminal() -> bool:
    return sys.stdin is not None and sys.stdin.isatty()


def ask(question: str, *, secret: bool = False, twice: bool = False) -> str:
    return _prompt(question, hide_input=secret, confirmation_prompt=twice)


def answer(question: str, default: str | None = None, *, secret: bool = False) -> str:
    """Ask at the terminal, or read the next line that was piped in. An empty one is `default`."""
    if at_terminal():
        return _prompt(question, default=default, hide_input=secret, show_default=False)
    with _reading():
        click.echo(f"{plain(question)}:", err=True)
        while line := sys.stdin.buffer.readline() if sys.stdin else b"":
            typed = line.decode("utf-8-sig").rstrip("\r\n")
            if typed or default is not None:
                return typed or default or ""
    raise OwnerError(
        "no answer came, so nothing was changed: run this at a terminal, or pipe the answers in, "
        "one a line"
    )


def agrees(question: str) -> bool:
    """Ask for yes or no. Enter means no."""
    with _reading():
        return click.confirm(plain(question), err=True)


def confirm(question: str) -> None:
    """End the command unless the owner agrees. Without a terminal, that takes `--yes`."""
    if not at_terminal():
        raise OwnerError(f"{question} There is no terminal to ask at: add --yes to go ahead")
    if not agrees(question):
        raise click.Abort


@contextmanager
def handling(number: int, handler: Callable[..., object] | signal.Handlers) -> Iterator[None]:
    """Handle a signal in this way for the length of the block."""
    before = signal.signal(number, handler)
    try:
        yield
    finally:
        signal.signal(number, before)


def _prompt(question: str, **options: Any) -> str:
    with _reading():
        # Some locales pass stray bytes on as surrogates, which encoding finds.
        return str(click.prompt(plain(question), err=True, **options)).encode().decode()


@contextmanager
def _reading() -> Iterator[None]:
    """asyncio answers Ctrl-C by cancelling its task, which a blocking prompt would not notice."""
    with handling(signal.SIGINT, signal.default_int_handler):
        try:
            yield
        except UnicodeError:
            raise OwnerError("that answer is not text: give it as UTF-8") from None
