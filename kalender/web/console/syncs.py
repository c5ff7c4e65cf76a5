"""Syncs: how each is doing, its rules, and running, pausing and removing it."""

from dataclasses import replace
from typing import Any

from starlette.responses import Response

from kalender.actions.owner.syncs import may_show_more, preview_change
from kalender.gate.accesses import token_hash
from kalender.sync import manage
from kalender.sync.manage import Rules, Sync
from kalender.web.console.request import ConsoleRequest

_RULES = ("level", "placeholder", "all_day", "weekdays", "hours", "skip")


async def overview(request: ConsoleRequest, **preview: Any) -> Response:
    accounts = request.gateway.accounts
    return request.page(
        "syncs",
        syncs=manage.find(accounts),
        calendars=[calendar for calendar in accounts.directory.calendars() if calendar.present],
        rules=_as_typed(Rules()),
        **preview,
    )


async def add(request: ConsoleRequest) -> Response:
    """Show what the sync would write, and add it only once the owner has seen just that."""
    accounts, both = request.gateway.accounts, bool(request.value("both"))
    source, target = (accounts.directory.one(request.value(n)) for n in ("source", "target"))
    rules = _edited(request, Rules())
    chosen = token_hash(f"{source.id} {target.id} {both} {rules.dumps()}")
    if request.value("previewed") != chosen:
        ways = [(source, target), (target, source)] if both else [(source, target)]
        reports = [await manage.preview(accounts, *way, rules) for way in ways]
        return await overview(request, reports=reports, previewed=_seen(reports, chosen))
    await manage.add(accounts, source, target, rules, both=both)
    return request.redirect("/syncs", "The sync is added, and runs in a moment.")


async def clean(request: ConsoleRequest) -> Response:
    """Count the copies that no sync keeps, and then delete those of the calendar counted."""
    calendar = request.directory.one(request.value("calendar"))
    any_key = bool(request.value("any_key"))
    chosen = f"{calendar.id} {any_key}"
    dry_run = request.value("counted") != chosen
    removal = await manage.clean(
        request.gateway.accounts, calendar, any_key=any_key, dry_run=dry_run
    )
    if dry_run:
        return await overview(request, leftover=removal, counted=chosen)
    return request.redirect(
        "/syncs", "; ".join([f"Copies deleted: {removal.copies}", *removal.notes]) + "."
    )


async def show(
    request: ConsoleRequest, report: manage.Report | None = None, **preview: Any
) -> Response:
    sync = _sync(request)
    rules, stops = _as_typed(sync.rules), _stops(report or sync)
    return request.page("sync", sync=sync, rules=rules, report=report, stops=stops, **preview)


async def change(request: ConsoleRequest) -> Response:
    """Rules that show less are saved at once, and others once the owner has seen their effect."""
    accounts, sync = request.gateway.accounts, _sync(request)
    rules = _edited(request, sync.rules)
    chosen = token_hash(rules.dumps())
    if may_show_more(sync.rules, rules) and request.value("previewed") != chosen:
        report = await preview_change(accounts, sync, rules)
        if report.sync.rules == rules:  # Otherwise they are beyond its cap, and refused below.
            return await show(request, reports=[report], previewed=_seen([report], chosen))
    await manage.change(accounts, sync, rules)
    return request.redirect(request.path, "Saved. The next run rewrites the copies.")


async def run(request: ConsoleRequest) -> Response:
    """Force is for the stop that the page showed. At any other, the run stops to ask again."""
    accounts, sync = request.gateway.accounts, _sync(request)
    dry_run, force = (request.value("how") == how for how in ("preview", "force"))
    if force:
        stops = _stops(await manage.run(accounts, sync, dry_run=True))
        force = bool(stops) and set(stops) <= set(request.form.getlist("shown"))
    return await show(request, await manage.run(accounts, sync, dry_run=dry_run, force=force))


async def pause(request: ConsoleRequest) -> Response:
    await manage.pause(request.gateway.accounts, sync := _sync(request))
    return request.redirect(f"/syncs/{sync.id}", "The sync is paused. Its copies stay as they are.")


async def resume(request: ConsoleRequest) -> Response:
    await manage.resume(request.gateway.accounts, sync := _sync(request))
    return request.redirect(f"/syncs/{sync.id}", "The sync is resumed.")


async def keep(request: ConsoleRequest) -> Response:
    """Without its access's window it may copy more, so that is previewed too."""
    accounts, sync = request.gateway.accounts, _sync(request)
    chosen = token_hash(sync.rules.dumps())
    if request.value("previewed") != chosen:
        report = await preview_change(accounts, replace(sync, cap=None), sync.rules)
        return await show(request, as_mine=report, keeping=_seen([report], chosen))
    sync = await manage.keep(accounts, sync)
    return request.redirect(f"/syncs/{sync.id}", f"It is yours, at the level {sync.rules.level}.")


async def remove(request: ConsoleRequest) -> Response:
    stay = bool(request.value("keep_copies"))
    removal = await manage.remove(request.gateway.accounts, _sync(request), keep_copies=stay)
    copies = "its copies stay" if stay else f"copies deleted: {removal.copies}"
    return request.redirect(
        "/syncs", "; ".join(["The sync is removed", copies, *removal.notes]) + "."
    )


def _stops(state: manage.Report | Sync) -> list[str]:
    """Why a run holds writes back that the owner can force."""
    return [said for said in (*state.error.split("; "), *state.notes) if "--force" in said]


def _seen(reports: list[manage.Report], chosen: str) -> str:
    """What confirms the choice, or nothing if a preview failed before it could name an event."""
    blind = any(each.error and not (each.steps or each.needs_force) for each in reports)
    return "" if blind else chosen


def _sync(request: ConsoleRequest) -> Sync:
    return manage.get(request.gateway.accounts, request.value("id"))


def _edited(request: ConsoleRequest, rules: Rules) -> Rules:
    typed = {name: request.edited(name) for name in _RULES if name != "skip"}
    return rules.changed(skip=request.merged_list("skip", rules.skip), **typed)


def _as_typed(rules: Rules) -> dict[str, str]:
    filters = (rules.weekdays_text, rules.hours_text, "\n".join(rules.skip))
    return dict(zip(_RULES, (rules.level, rules.placeholder, rules.all_day, *filters), strict=True))
