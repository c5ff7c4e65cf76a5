from pathlib import Path

import click

from kalender.cli import main
from support.surface import commands

MANUAL = Path(__file__).parents[2] / "docs/command-line.md"


def test_every_command_has_help_and_is_in_the_manual(kalender):
    lines = MANUAL.read_text().splitlines()
    for name, command in commands(main):
        if isinstance(command, click.Group):
            continue
        path = name.split()
        assert command.help
        assert f"Usage: kalender {name}" in kalender(*path, "--help")
        if path[0] != "sync":  # Those have a page of their own.
            told = " ".join(line for line in lines if line.startswith(f"| `{name}"))
            options = {p.opts[0] for p in command.params if isinstance(p, click.Option)}
            assert told, name
            assert [option for option in options - {"--json"} if option not in told] == [], name


def test_a_misspelt_command_gets_a_suggestion(kalender):
    assert "'agenda'" in kalender.fails("agnda")
