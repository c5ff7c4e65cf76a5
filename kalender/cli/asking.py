"""Questions to the owner. All but `answer` need a terminal."""

import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial

import click

from kalender.cli.output import plain
from kalender.errors import OwnerError

yes_option = click.option("--yes", "-y", is_flag=True, help="Do not ask first.")


def at_terminal() -> bool:
    return sys.stdin is not None and sys.stdin.isatty()


def ask(question: str, *, secret: bool = False, twice: bool = False) -> str:
    with _interruptible():
        return str(
            click.prompt(plain(question), hide_input=secret, confirmation_prompt=twice, err=True)
        )


def answer(question: str, default: str | None = None, *, secret: bool = False) -> str:
    """Ask at the terminal, or read the next line that was piped in. An empty one is `default`."""
    with _interruptible():
        if at_terminal():
            prompt = partial(click.prompt, hide_input=secret, show_default=False, err=True)
            return str(prompt(plain(question), default))
        click.echo(f"{plain(question)}:", err=True)
        while line := sys.stdin.buffer.readline() if sys.stdin else b"":
            try:
                typed = line.decode("utf-8-sig").rstrip("\r\n")
            except UnicodeDecodeError:
                raise OwnerError("that answer is not text: pipe it in as UTF-8") from None
            if typed or default is not None:
                return typed or default or ""
    raise OwnerError(
        "no answer came, so nothing was changed: run this at a terminal, or pipe the answers in, "
        "one a line"
    )


def agrees(question: str) -> bool:
    """Ask for yes or no. Enter means no."""
    with _interruptible():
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


def _interruptible() -> AbstractContextManager[None]:
    """asyncio answers Ctrl-C by cancelling its task, which a blocking prompt would not notice."""
    return handling(signal.SIGINT, signal.default_int_handler)
