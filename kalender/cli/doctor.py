"""`kalender doctor`: try everything, and say how to mend what fails."""

import asyncio
from contextlib import suppress
from dataclasses import asdict

import click

from kalender import logs
from kalender.actions.owner.health import Finding, examine, examine_plans, examine_receivers
from kalender.app import Gateway
from kalender.cli.output import Styled, counted, json_option, print_json, progress, say, table
from kalender.cli.running import owner_settings
from kalender.settings import Settings
from kalender.store import KeyLost, StoreError

_STYLES = {"ok": "green", "note": "yellow", "failed": "bold red"}


@click.command()
@json_option
def doctor(as_json: bool) -> None:
    """Read every calendar, and say how to mend what fails."""
    settings = owner_settings()
    with logs.configured(settings.log_level, settings.log_format), progress("Reading calendars"):
        findings = asyncio.run(_examine(settings))
    failed = sum(finding.status == "failed" for finding in findings)
    if as_json:
        print_json([asdict(finding) for finding in findings])
    else:
        rows = ((f.subject, Styled(f.status, _STYLES[f.status]), f.message) for f in findings)
        table(("Check", "Status", ""), rows)
        say("", f"{counted(failed, 'check')} failed." if failed else "Everything works.")
    if failed:
        raise click.exceptions.Exit(1)


async def _examine(settings: Settings) -> list[Finding]:
    try:
        async with Gateway(settings) as gateway:
            gateway.readiness.doubt()  # So that it really writes.
            with suppress(KeyLost):  # That is among the findings.
                await gateway.readiness.check()
            await gateway.tidy()
            found = await examine(
                gateway.store, gateway.accounts, gateway.accesses, gateway.changes
            )
            with suppress(KeyLost):
                found += await examine_plans(gateway.plans)
            return [*found, *examine_receivers(gateway.notices)]
    except StoreError as error:
        return [Finding("database", "failed", str(error))]
