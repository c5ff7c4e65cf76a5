import click

from kalender.cli import main
from support.surface import commands


def test_every_command_takes_json():
    run = [
        (name, [option for parameter in command.params for option in parameter.opts])
        for name, command in commands(main)
        if not isinstance(command, click.Group) or command.invoke_without_command
    ]
    assert len(run) > 40
    assert [name for name, options in run if "--json" not in options] == []


def test_commands_that_only_act_print_nothing_but_json(kalender, folders):
    kalender("access", "create", "claude", "--share", "mine=busy")
    assert kalender.json("access", "expire", "claude", "30d")["expires"]
    assert kalender.json("access", "revoke", "claude") == {"name": "claude", "revoked": True}
    kalender("sync", "add", "mine/health", "mine/work")
    kalender("sync", "run")
    assert kalender.json("sync", "pause")[0]["state"] == "paused"
    assert kalender.json("sync", "resume")[0]["state"] != "paused"
    removed = {"source": "mine/health", "target": "mine/work", "copies": 1, "notes": []}
    assert kalender.json("sync", "remove", "--yes") == [removed]
