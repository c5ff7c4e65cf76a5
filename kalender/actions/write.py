"""Writing: one request or a plan of them, and undo. Each tells its outcome."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from kalender.actions.call import Call
from kalender.actions.outcome import Outcome, outcomes_of
from kalender.changes.change import Change
from kalender.changes.draft import Draft, check_draft
from kalender.changes.plan import Plan
from kalender.changes.planner import Indexed, naming
from kalender.changes.request import (
    CreateRequest,
    DeleteRequest,
    MoveRequest,
    Request,
    RespondRequest,
    UndoRequest,
    UpdateRequest,
)
from kalender.changes.target import AskedScope
from kalender.changes.undo import no_such_change
from kalender.errors import Refusal, invalid
from kalender.gate.addressing import locate
from kalender.provider import Notify

_LONGEST_COMMENT = 2000
_NO_FIELD = {"stay_all_day", "fillers", "time_zone"}


async def make(call: Call, request: Request) -> Outcome:
    parts = _parts(call, request)
    kind = "move" if len(parts) > 1 else request.kind
    made = await call.plans.make(call.gate, kind, [(0, part) for part in parts])
    (outcome,), warnings = await outcomes_of(call, made)
    outcome.change_id = made.plan.id
    outcome.warnings += warnings
    return outcome


async def make_plan(
    call: Call, requests: Sequence[Request], *, dry_run: bool = False, key: str | None = None
) -> tuple[Outcome, list[Outcome]]:
    """The outcome of the plan as a whole, and that of each request."""
    parts: list[Indexed] = []
    for index, request in enumerate(requests):
        with naming(index):
            parts += [(index, part) for part in _parts(call, request)]
    made = await call.plans.make(call.gate, "plan", parts, dry_run=dry_run, idempotency_key=key)
    outcomes, warnings = await outcomes_of(call, made, foreseen=dry_run)
    whole = Outcome(made.plan.id, warnings=warnings)
    for code in dict.fromkeys(warning.code for each in outcomes for warning in each.warnings):
        where = [str(i) for i, o in enumerate(outcomes) if any(w.code == code for w in o.warnings)]
        whole.warn(code, f"See `results` at {', '.join(where)}.")
    return whole, outcomes


async def create(
    call: Call, calendar_id: str | None, draft: Draft, *, notify: Notify = "all"
) -> Outcome:
    return await make(call, CreateRequest(calendar_id, draft, notify))


async def update(
    call: Call, event_id: str, scope: AskedScope, draft: Draft, *, notify: Notify = "all"
) -> Outcome:
    return await make(call, UpdateRequest(event_id, scope, draft, notify))


async def delete(
    call: Call, event_id: str, scope: AskedScope, *, notify: Notify = "all"
) -> Outcome:
    return await make(call, DeleteRequest(event_id, scope, notify))


async def respond(
    call: Call,
    event_id: str,
    scope: Literal["occurrence", "series", "as_named"] | None,
    response: Literal["accepted", "declined", "tentative"],
    comment: str = "",
    *,
    notify: Notify = "all",
) -> Outcome:
    return await make(call, RespondRequest(event_id, scope, response, comment, notify))


async def undo(call: Call, change_id: str, *, force: bool = False) -> Outcome:
    """Take back a change or a whole plan, or withdraw one that waits.

    With the owner's own call, any access's. `force` overwrites later edits.
    """
    change_id = change_id.strip()
    change = call.changes.journal.get(change_id)
    plan = call.plans.store.get(change.plan or "" if change else change_id)
    if plan is None and not call.access.id:
        left = [change] if change else call.changes.journal.of_plan(change_id)
        changes = _without_plan(left) or [change_id]
    elif plan is None and not (change and change.plan):
        changes = [change_id]
    elif plan is None or call.access.id not in ("", plan.access):
        raise no_such_change()
    elif plan.state == "pending" and await call.plans.store.decide(
        replace(plan, state="withdrawn")
    ):
        return Outcome(plan.id, withdrawn=True)
    else:
        changes = await _to_undo(call, call.plans.store.get(plan.id) or plan, change)
    made = await call.plans.make(call.gate, "undo", [(0, UndoRequest(c, force)) for c in changes])
    (outcome,), warnings = await outcomes_of(call, made)
    outcome.change_id = change_id
    outcome.warnings += warnings
    if plan and not change and any(part.change.kind == "respond" for part in plan.parts):
        outcome.warn("no_undo", "The plan's answers to invitations stay as they were given.")
    return outcome


async def _to_undo(call: Call, plan: Plan, part: Change | None) -> list[str]:
    """The ids of what a plan has made, latest first. With `part`, only of that one's request."""
    if plan.state in ("applying", "undoing"):
        if call.access.id:
            message = "This is not finished yet. kalender goes on with it by itself: try later."
            raise Refusal("unavailable", message)
        await call.plans.store.set_state(plan, "failed")
    moved = {each.index for each in plan.parts if isinstance(each.request, MoveRequest)}
    if any(p.index in moved and p.change.calendar not in call.access.shares for p in plan.parts):
        raise Refusal(  # Or the copy would go, and the original not come back.
            "unsupported",
            "A move cannot be undone once one of its calendars is removed or no longer shared. "
            "The event stays where it is.",
        )
    written = [c for c in call.changes.journal.of_plan(plan.id) if c.kind != "respond"]
    if plan.state == "applied":  # As for a single create, a repeat stands for the first.
        firsts = (call.changes.journal.get(each.change.id) for each in plan.parts if each.repeat)
        written += {first.id: first for first in firsts if first}.values()
    if part:
        index = {each.change.id: each.index for each in plan.parts}
        written = [change for change in written if index[change.id] == index.get(part.id)]
    if not written:
        raise no_such_change()
    return _not_undone(written)


def _without_plan(parts: Sequence[Change]) -> list[str]:
    """The ids to undo where no plan is stored: one goes when any of its accounts is removed."""
    if any(part.summary.moved for part in parts):
        raise Refusal(
            "unsupported",
            "A move cannot be undone once an account that took part in it, or in its plan, is "
            "removed. The event stays where it is.",
        )
    return _not_undone([part for part in parts if part.kind != "respond"])


def _not_undone(written: Sequence[Change]) -> list[str]:
    """Their ids. If all are undone, the first's, whose undo then says so."""
    left = [change for change in written if change.state != "undone"]
    return [change.id for change in left or written[:1]]


def _parts(call: Call, request: Request) -> list[Request]:
    """What a request comes to, checked as far as that needs no provider."""
    match request:
        case CreateRequest():
            share = call.access.share_to_create_in(request.calendar_id)
            return [
                replace(request, calendar_id=share.calendar_id, draft=check_draft(request.draft))
            ]
        case UpdateRequest(move_to=str(calendar_id)):
            return _move(call, replace(request, move_to=None), calendar_id)
        case UpdateRequest():
            return [replace(request, draft=check_draft(request.draft))]
        case RespondRequest() if len(request.comment) > _LONGEST_COMMENT:
            raise invalid("The comment is over the limit of 2,000 characters.")
    return [request]


def _move(call: Call, edit: UpdateRequest, calendar_id: str) -> list[Request]:
    """The edit if there is one, then the copy, then the delete of the original."""
    source, _ = locate(call.gate, edit.event_id)
    edits = edit.draft.keys() - _NO_FIELD or "time_zone" in edit.draft
    if call.access.share_to_create_in(calendar_id) == source:
        if not edits:
            raise invalid("Nothing to change: the event is in that calendar already.")
        return _parts(call, edit)
    if edit.draft.get("attendees") or edit.draft.get("add_attendees"):
        raise invalid("Move the event first, and add its guests in a second call.")
    return [
        *(_parts(call, edit) if edits else ()),
        MoveRequest(edit.event_id, edit.scope, calendar_id, edited=bool(edits)),
        DeleteRequest(edit.event_id, edit.scope),
    ]
