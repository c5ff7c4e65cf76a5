"""`kalender providers`: what is installed, and how to get the rest."""

import asyncio
from dataclasses import asdict
from typing import Any

import click

from kalender.accounts import plugins
from kalender.accounts.discovery import is_secret
from kalender.accounts.session import guarded
from kalender.cli.output import Styled, json_option, print_json, say, table
from kalender.provider import ProviderError


@click.command()
@json_option
def providers(as_json: bool) -> None:
    """List the providers, with their keys and flags."""
    described = [asyncio.run(_described(name)) for name in plugins.names()]
    if as_json:
        print_json(described)
        return
    table(("Provider", "Version", "", ""), (row for each in described for row in _rows(each)))
    say("", "Keys in brackets are optional. Flags are the most that a calendar there can do.")


async def _described(name: str) -> dict[str, Any]:
    point = plugins.installed().get(name)
    version = point.dist.version if point and point.dist else None
    known = {"name": name, "installed": point is not None, "version": version}
    try:
        info = (await guarded(plugins.load(plugins.import_plugin(name)), 60)).info
    except ProviderError as error:
        return known | {"problem": str(error)}
    return known | {
        "summary": info.summary,
        "keys": [
            {
                "name": key,
                "required": field.is_required(),
                "secret": is_secret(field),
                "description": field.description or "",
            }
            for key, field in info.settings.model_fields.items()
        ],
        "logins": info.login_methods,
        "flags": [flag for flag, value in asdict(info.capabilities).items() if value is True],
    }


def _rows(provider: dict[str, Any]) -> list[tuple[str | Styled, ...]]:
    head = (Styled(provider["name"], "bold"), provider["version"] or "missing")
    if "problem" in provider:
        return [(*head, "", Styled(provider["problem"], "yellow"))]
    keys = [key["name"] if key["required"] else f"[{key['name']}]" for key in provider["keys"]]
    facts = {"keys": keys, "logins": provider["logins"], "flags": provider["flags"] or ["none"]}
    return [
        (*head, "", provider["summary"]),
        *(("", "", Styled(what, "dim"), " ".join(words)) for what, words in facts.items() if words),
    ]
