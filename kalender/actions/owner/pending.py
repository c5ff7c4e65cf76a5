"""Requests that wait for the owner: reading them, approving and rejecting."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import tzinfo
from textwrap import shorten

from kalender.accounts.directory import Directory
from kalender.accounts.reading import explain
from kalender.accounts.writer import Unconfirmed
from kalender.actions import syncs
from kalender.actions.call import Call
from kalender.actions.outcome import note_written, outcomes_of
from kalender.actions.owner.changes import ChangeRecord, Done, done, records_of
from kalender.actions.owner.wording import event_facts, quoted
from kalender.changes.plan import Plan, PlanKind
from kalender.changes.plans import NotPending, Plans, Stale
from kalender.errors import OwnerError, Refusal
from kalender.provider import ProviderError
from kalender.store import StoreError

_LONGEST_REASON = 2000
_LONGEST_VALUE = 80


@dataclass(frozen=True, slots=True)
class PendingRecord:
    plan: Plan
    requests: list[list[ChangeRecord]]
    """The parts of each, in the order asked for. A move is a create, a delete and any edit."""

    @property
    def parts(self) -> list[ChangeRecord]:
        return [part for request in self.requests for part in request]

    @property
    def size(self) -> int:
        """How many changes were asked for."""
        return len(self.requests)

    @property
    def id(self) -> str:
        return self.plan.id

    @property
    def access(self) -> str:
        return self.plan.access_name

    @property
    def kind(self) -> PlanKind:
        return self.plan.kind

    @property
    def time(self) -> float:
        return self.plan.time

    @property
    def expires(self) -> float:
        return self.plan.expires

    @property
    def text(self) -> str:
        return self.plan.text

    @property
    def mails(self) -> list[str]:
        return sorted({address for part in self.parts for address in part.change.summary.mails})


def pending_record(plan: Plan, directory: Directory) -> PendingRecord:
    parts = [part for part in plan.parts if not part.repeat]
    records = {each.change.id: each for each in records_of([p.change for p in parts], directory)}
    requests: dict[int, list[ChangeRecord]] = {}
    for part in sorted(parts, key=lambda part: part.index):
        if record := records.get(part.change.id):
            requests.setdefault(part.index, []).append(record)
    return PendingRecord(plan, list(requests.values()))


def pending(plans: Plans, directory: Directory) -> list[PendingRecord]:
    """Oldest first."""
    return [pending_record(plan, directory) for plan in plans.store.pending()]


def find_pending(plans: Plans, directory: Directory, change_id: str) -> PendingRecord:
    plan = plans.store.get(change_id)
    if plan is None:
        raise OwnerError(f"there is no request {change_id}: `kalender pending` lists what waits")
    if plan.state != "pending":
        raise NotPending(plan)
    return pending_record(plan, directory)


async def approve(call_by_id: Callable[[str], Call], record: PendingRecord) -> Done:
    """Check the request again, at its access's present share, and make it once."""
    call, owner = call_by_id(record.plan.access), call_by_id("")
    try:
        if record.kind == "sync":
            await _approve_sync(call, record.plan)
            return Done([], [])
        made = await call.plans.approve(record.plan, call.gate)
    except (Refusal, ProviderError) as error:
        raise OwnerError(_why_not(owner, record, error)) from None
    note_written(call.gate, made)
    with suppress(StoreError):  # The write stands.
        await call.gate.save_shown()
    outcomes, warnings = await outcomes_of(owner, made)
    return done(outcomes, warnings, owner.settings.time_zone)


async def reject(plans: Plans, record: PendingRecord, reason: str = "") -> None:
    """The access can read the reason with list_changes."""
    if len(reason) > _LONGEST_REASON:
        raise OwnerError(f"a reason has at most {_LONGEST_REASON:,} characters")
    await plans.decide(replace(record.plan, state="rejected", reason=reason.strip()))


async def _approve_sync(call: Call, plan: Plan) -> None:
    requests = call.plans.store
    try:
        if not await requests.carry_out(plan, lambda: syncs.carry_out(call, plan.arguments)):
            raise NotPending(requests.get(plan.id))
    except Refusal:
        await requests.decide(replace(plan, state="stale"))
        raise


def _why_not(owner: Call, record: PendingRecord, error: Refusal | ProviderError) -> str:
    """What went wrong, and what has become of the request."""
    now = owner.plans.store.get(record.id)
    if isinstance(error, Stale):
        why = _changed(error, owner.settings.time_zone)
    elif isinstance(error, Unconfirmed):
        why = f"the write is not confirmed ({error}): `kalender changes` shows how it ends"
    elif isinstance(error, ProviderError):
        account = record.parts[0].calendar.account.name if record.parts else "ACCOUNT"
        why = f"it could not be made: {explain(error, account)}"
    elif error.code == "not_found":
        why = f"an event of this request is gone, or no longer open to {record.access}"
    else:
        why = f"the request of {record.access} cannot be made now: {error.message}"
    ends = {
        "pending": "It goes on waiting",
        "stale": "Nothing was written, and it is closed",
        "failed": "It is closed",
    }
    return ". ".join(filter(None, (why.rstrip("."), ends.get(now.state) if now else None)))


def _changed(stale: Stale, zone: tzinfo) -> str:
    """Such as `“Review” has changed since this was asked for (location: “A” → “B”)`."""
    were, are = ({e.ref: e for e in change.summary.before} for change in (stale.was, stale.now))
    told: dict[str, None] = {}
    for ref in were | are:
        old, new = event_facts(were.get(ref), zone), event_facts(are.get(ref), zone)
        if not (old and new):
            told[f"the occurrence on {(old or new)['When']}"] = None
            continue
        for name in (name for name in old if old[name] != new[name]):
            told[f"{name.lower()}: {_value(old[name])} → {_value(new[name])}"] = None
    title = next((event.title for event in were.values()), "")
    what = f" ({'; '.join(told)})" if told else ""
    return f"{quoted(title) if title else 'the event'} has changed since this was asked for{what}"


def _value(fact: str) -> str:
    return quoted(shorten(fact, _LONGEST_VALUE, placeholder="…")) if fact else "none"
