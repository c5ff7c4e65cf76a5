"""What assistants did: the access log, changes with their undo, and feedback."""

from contextlib import suppress
from datetime import date, datetime
from urllib.parse import urlencode

from starlette.responses import Response

from kalender.actions.feedback import all_feedback
from kalender.actions.owner import changes as owner_changes
from kalender.actions.owner.changes import (
    ChangeRecord,
    NeedsForce,
    find_record,
    records_of,
    with_moves_joined,
)
from kalender.actions.owner.conflicts import losses_of
from kalender.actions.ranges import parse_moment, range_end
from kalender.times import place
from kalender.web.console.request import ConsoleRequest

_PAGE = 100
_FILTERS = ("access", "tool", "outcome")


async def log(request: ConsoleRequest) -> Response:
    chosen, before = {name: request.value(name) for name in _FILTERS}, None
    with suppress(ValueError):
        before = float(request.value("before"))
    calls = request.gateway.log.calls(
        access=chosen["access"],
        tool=chosen["tool"],
        outcome=chosen["outcome"],
        before=before,
        limit=_PAGE + 1,
    )
    choices = request.gateway.log.choices()
    choices["access"] += [access.name for access in request.gateway.accesses.all()]
    return request.page(
        "log",
        calls=calls[:_PAGE],
        older=len(calls) > _PAGE and chosen | {"before": calls[_PAGE - 1].time},
        chosen=chosen,
        choices={
            name: sorted({chosen[name], *choices[name]} - {"", "refused"}) for name in _FILTERS
        },
    )


async def changes(request: ConsoleRequest) -> Response:
    """The unfinished ones first, however old. A card's forms come back to this very list."""
    gateway, directory = request.gateway, request.directory
    zone = gateway.settings.time_zone
    asked = request.value("show")
    shown = int(asked) if asked.isdecimal() and len(asked) < 7 else _PAGE // 2
    chosen = {name: request.value(name) for name in ("access", "calendar", "from", "to")}
    first, last = _day(chosen["from"]), _day(chosen["to"])
    recent = gateway.journal.recent(
        shown + 1,
        access_name=chosen["access"],
        calendar=chosen["calendar"],
        since=place(first, zone).timestamp() if first else None,
        until=range_end(last, zone).timestamp() if last else None,
    )
    finished = [change for change in recent[:shown] if change.state != "unconfirmed"]
    records = records_of([*gateway.journal.unfinished(), *finished], directory)
    records = with_moves_joined(records, gateway.plans.store, gateway.journal, directory)
    conflict = isinstance(request.error, NeedsForce)
    refused = _record(request) if conflict else None
    if refused and not any(refused.change.id in (r.change.id, r.change.plan) for r in records):
        records.append(refused)
    names = {chosen["access"], *gateway.log.choices()["access"]}
    return request.page(
        "changes",
        status=409 if conflict else 0,
        records=records,
        lost=await losses_of(gateway.accounts, gateway.journal, refused, zone) if refused else None,
        chosen=chosen,
        names=sorted(names.union(access.name for access in gateway.accesses.all()) - {""}),
        calendars=[calendar for calendar in directory.calendars() if calendar.present],
        shown=shown,
        more=len(recent) > shown and shown + _PAGE,
    )


async def undo_change(request: ConsoleRequest) -> Response:
    call, force = request.gateway.call_as(None), bool(request.value("force"))
    undone = await owner_changes.undo(call, _record(request), force=force)
    mailed = [f"Mailed: {', '.join(undone.mailed)}."] if undone.mailed else []
    return _back(request, " ".join(["The change is undone.", *undone.warnings, *mailed]))


async def retry_change(request: ConsoleRequest) -> Response:
    return _back(request, await owner_changes.retry(request.gateway.changes, _record(request)))


async def dismiss_change(request: ConsoleRequest) -> Response:
    await owner_changes.dismiss(request.gateway.journal, _record(request))
    return _back(request, "The change is dismissed. Its calendar stays as it is.")


async def feedback(request: ConsoleRequest) -> Response:
    return request.page("feedback", feedback=all_feedback(request.gateway.store))


def _record(request: ConsoleRequest) -> ChangeRecord:
    return find_record(request.gateway.journal, request.directory, request.value("id"))


def _back(request: ConsoleRequest, say: str) -> Response:
    query = {k: v for k, v in request.http.query_params.items() if k != "id"}
    return request.redirect(f"/changes?{urlencode(query)}", say)


def _day(typed: str) -> date | None:
    moment = parse_moment("the day", typed) if typed else None
    return moment.date() if isinstance(moment, datetime) else moment
