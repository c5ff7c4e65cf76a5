"""`kalender sync`: mirror one calendar's events into another."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

from kalender.app import Gateway
from kalender.cli import output, sync_reports
from kalender.cli.asking import confirm, yes_option
from kalender.cli.output import counted, json_option
from kalender.cli.running import with_gateway
from kalender.errors import OwnerError
from kalender.levels import LEVELS
from kalender.sync import manage
from kalender.sync.rules import ALL_DAY, Rules

F = TypeVar("F", bound=Callable[..., Any])

_NO_SYNCS = "There are no syncs: add one with `kalender sync add SOURCE TARGET`."
_RULES = (
    click.option("--level", metavar="|".join(LEVELS), help="What a copy shows; at first busy."),
    click.option("--placeholder", metavar="TITLE", help="The title at busy; at first Busy."),
    click.option("--all-day", metavar="|".join(ALL_DAY), help="At first as-marked."),
    click.option("--weekdays", metavar="DAYS", help="Only these, as in mon-fri or mon,wed."),
    click.option("--hours", metavar="SPAN", help="Only what touches these, as in 09:00-17:00."),
    click.option("--skip", metavar="WORD", multiple=True, help="Not titles with this word."),
)


def _rule_options(command: F) -> F:
    for option in reversed(_RULES):
        command = option(command)
    return command


def _which(command: F) -> F:
    return click.argument("source", default="")(click.argument("target", default="")(command))


def _ruled(rules: Rules, typed: dict[str, Any]) -> Rules:
    return rules.changed(**typed | {"skip": typed["skip"] or None})


def _one_or_named(gateway: Gateway, source: str, target: str) -> list[manage.Sync]:
    """For a command that should not meet several syncs by a slip."""
    found = manage.find(gateway.accounts, source, target)
    if not found:
        raise OwnerError(_NO_SYNCS)
    if len(found) > 1 and not target:
        raise OwnerError(f"name a SOURCE and a TARGET: {', '.join(each.name for each in found)}")
    return found


@click.group()
def sync() -> None:
    """Mirror busy time from one calendar into another."""


@sync.command()
@click.argument("source")
@click.argument("target")
@click.option("--both", is_flag=True, help="Also sync from TARGET to SOURCE.")
@click.option("--dry-run", is_flag=True, help="Show what it would copy, and add nothing.")
@_rule_options
@json_option
@with_gateway
async def add(
    gateway: Gateway,
    /,
    source: str,
    target: str,
    both: bool,
    dry_run: bool,
    as_json: bool,
    **typed: Any,
) -> None:
    """Add a sync. Its first run writes the copies."""
    since, to = map(gateway.accounts.directory.one, (source, target))
    rules = _ruled(Rules(), typed)
    if dry_run:
        ways = [(since, to), (to, since)] if both else [(since, to)]
        reports = [await manage.preview(gateway.accounts, *way, rules) for way in ways]
        sync_reports.show_runs(reports, gateway.settings.time_zone, dry_run, as_json)
        return
    added = await manage.add(gateway.accounts, since, to, rules, both=both)
    sync_reports.show_syncs(added, gateway.settings.time_zone, as_json)
    output.note("A running server starts on it now. Otherwise use `kalender sync run`.")


@sync.command("set")
@_which
@_rule_options
@json_option
@with_gateway
async def set_(gateway: Gateway, /, source: str, target: str, as_json: bool, **typed: Any) -> None:
    """Change a sync's level or filters. An empty value, as in --skip '', clears a filter."""
    if all(value in (None, ()) for value in typed.values()):
        raise OwnerError("nothing to set: `kalender sync set --help` lists what can be")
    changed = [
        await manage.change(gateway.accounts, each, _ruled(each.rules, typed))
        for each in _one_or_named(gateway, source, target)
    ]
    sync_reports.show_syncs(changed, gateway.settings.time_zone, as_json)
    output.note("The next run rewrites the copies.")


@sync.command()
@_which
@json_option
@with_gateway
async def keep(gateway: Gateway, source: str, target: str, as_json: bool) -> None:
    """Make a sync that an assistant asked for your own, so that its shares no longer cap it."""
    found = _one_or_named(gateway, source, target)
    kept = [await manage.keep(gateway.accounts, each) for each in found]
    sync_reports.show_syncs(kept, gateway.settings.time_zone, as_json)


@sync.command("list")
@json_option
@with_gateway
async def list_(gateway: Gateway, as_json: bool) -> None:
    """Show each sync, its state and why it fails."""
    found = manage.find(gateway.accounts)
    sync_reports.show_syncs(found, gateway.settings.time_zone, as_json, _NO_SYNCS)


@sync.command()
@_which
@click.option("--dry-run", is_flag=True, help="Show the plan and write nothing.")
@click.option("--force", is_flag=True, help="Go on where a run has stopped to ask.")
@json_option
@with_gateway
async def run(
    gateway: Gateway, source: str, target: str, dry_run: bool, force: bool, as_json: bool
) -> None:
    """Run the syncs now: all, or those from SOURCE to TARGET."""
    reports = []
    for each in manage.find(gateway.accounts, source, target):
        with sync_reports.progress(each.name) as progress:
            report = await manage.run(
                gateway.accounts, each, dry_run=dry_run, force=force, progress=progress
            )
        reports.append(report)
    if not (reports or as_json):
        output.say(_NO_SYNCS)
    sync_reports.show_runs(reports, gateway.settings.time_zone, dry_run, as_json)


@sync.command()
@_which
@json_option
@with_gateway
async def pause(gateway: Gateway, source: str, target: str, as_json: bool) -> None:
    """Stop running syncs, and keep their copies: all, or those from SOURCE to TARGET."""
    found = manage.find(gateway.accounts, source, target)
    for each in found:
        await manage.pause(gateway.accounts, each)
    if as_json:
        now = manage.find(gateway.accounts, source, target)
        sync_reports.show_syncs(now, gateway.settings.time_zone, as_json)
        return
    output.say(*[f"Paused {each.name}. Its copies stay." for each in found] or [_NO_SYNCS])


@sync.command()
@_which
@json_option
@with_gateway
async def resume(gateway: Gateway, source: str, target: str, as_json: bool) -> None:
    """Start paused syncs again: all, or those from SOURCE to TARGET."""
    found = manage.find(gateway.accounts, source, target)
    for each in found:
        await manage.resume(gateway.accounts, each)
    if as_json:
        now = manage.find(gateway.accounts, source, target)
        sync_reports.show_syncs(now, gateway.settings.time_zone, as_json)
        return
    output.say(*[f"Resumed {each.name}." for each in found] or [_NO_SYNCS])


@sync.command()
@_which
@click.option("--both", is_flag=True, help="Also remove the sync from TARGET to SOURCE.")
@click.option("--keep-copies", is_flag=True, help="Leave its copies in the target.")
@yes_option
@json_option
@with_gateway
async def remove(
    gateway: Gateway,
    source: str,
    target: str,
    both: bool,
    keep_copies: bool,
    yes: bool,
    as_json: bool,
) -> None:
    """Remove a sync and all its copies."""
    found = _one_or_named(gateway, source, target)
    ways = {(each.target.id, each.source.id) for each in found if both}
    others = (each for each in manage.find(gateway.accounts) if each not in found)
    found += [back for back in others if (back.source.id, back.target.id) in ways]
    if not (keep_copies or yes):
        confirm(f"Remove {', '.join(each.name for each in found)}, and delete the copies?")
    tell, removed = output.note if as_json else output.say, []
    for each in found:
        with sync_reports.progress(each.name) as progress:
            removal = await manage.remove(
                gateway.accounts, each, keep_copies=keep_copies, progress=progress
            )
        tell(f"Removed {each.name} and {counted(removal.copies, 'copy', 'copies')}.")
        sync_reports.show_notes(removal.notes)
        ends = {"source": each.source.calendar_id, "target": each.target.calendar_id}
        removed.append({**ends, "copies": removal.copies, "notes": removal.notes})
    if as_json:
        output.print_json(removed)


@sync.command()
@click.argument("calendar")
@click.option("--any-key", is_flag=True, help="Also copies that were marked with another key.")
@click.option("--dry-run", is_flag=True, help="Only count them.")
@yes_option
@json_option
@with_gateway
async def clean(
    gateway: Gateway, calendar: str, any_key: bool, dry_run: bool, yes: bool, as_json: bool
) -> None:
    """Remove the copies in CALENDAR whose sync is gone, as after losing the database."""
    known = gateway.accounts.directory.one(calendar)
    if not (dry_run or yes):
        whose = "whose sync is gone" + ", and any other kalender's" * any_key
        confirm(f"Delete the copies in {known.calendar_id} {whose}?")
    with sync_reports.progress(known.calendar_id) as progress:
        removal = await manage.clean(
            gateway.accounts, known, any_key=any_key, dry_run=dry_run, progress=progress
        )
    if as_json:
        output.print_json({"copies": removal.copies, "notes": removal.notes})
        return
    copies = counted(removal.copies, "copy", "copies")
    output.say(f"{'Would remove' if dry_run else 'Removed'} {copies} from {known.calendar_id}.")
    sync_reports.show_notes(removal.notes)
