"""The way of every write: check it, have it wait if the owner asks for that, and make it whole.

A plan of several parts is stored before its first write, and the journal tells how far it has
come. So any process can finish one that was cut off, or go on taking back one that failed.
"""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Literal, NoReturn

from kalender import logs
from kalender.accounts import approvals
from kalender.accounts.directory import Directory
from kalender.accounts.records import KnownCalendar
from kalender.accounts.writer import Unconfirmed, Writer
from kalender.changes.apply import KEY_REUSED, REPLAYED_SECONDS, Applied, Changes
from kalender.changes.change import UNKNOWN_VERSION, Change
from kalender.changes.journal import as_json
from kalender.changes.plan import Plan, PlanKind, PlanPart, PlanStore
from kalender.changes.planner import Checked, Indexed, Planner, as_refusal, calendars_of
from kalender.changes.prepare import vacating
from kalender.changes.request import UndoRequest
from kalender.changes.undo import undo_id
from kalender.changes.verify import same_content
from kalender.errors import OwnerError, Refusal
from kalender.gate.gate import Gate, at_present_share
from kalender.provider import ApprovalNeeded, Event, LoginRequired, ProviderError, Unavailable
from kalender.settings import Settings
from kalender.store import Store, StoreError, new_id
from kalender.times import local_time

PartState = Literal["not_tried", "unconfirmed", "applied", "undone"]
Failure = Refusal | ProviderError | OwnerError

_FAILURES = (Refusal, ProviderError, OwnerError)
_PART_STATES: dict[str, PartState] = {"done": "applied", "undone": "undone"}


class Stale(Refusal):
    """The event is no longer as it was when the request was checked."""

    def __init__(self, was: Change, now: Change) -> None:
        super().__init__("conflict", "The event was changed elsewhere meanwhile. Read it again.")
        self.was, self.now = was, now


class NotPending(OwnerError):
    def __init__(self, plan: Plan | None) -> None:
        state = plan.state if plan else "gone"
        words = {"applying": "approved", "undoing": "approved", "applied": "approved"}
        words["failed"] = "approved, but could not be made"
        super().__init__(f"this request no longer waits: it is {words.get(state, state)}")


@dataclass(frozen=True, slots=True)
class Made:
    plan: Plan
    applied: list[Applied]
    """One for each of the plan's parts."""


class Plans:
    def __init__(
        self,
        settings: Settings,
        store: Store,
        directory: Directory,
        changes: Changes,
        gate_of: Callable[[str], Gate],
        clock: Callable[[], float],
    ) -> None:
        """`gate_of` gives the gate of an access's id, and for an empty one the owner's."""
        self.store = PlanStore(store, clock)
        self.address = ""
        """Where this process serves the console, if it does."""
        self.listeners: list[Callable[[Plan], Awaitable[None]]] = []
        """Each is told once of an access's plan that begins to wait, and of one that is made."""
        self._settings = settings
        self._database = store
        self._directory = directory
        self._changes = changes
        self._journal = changes.journal
        self._gate_of = gate_of
        self._clock = clock
        changes.on_replayed = self._replayed

    def url_of(self, plan: Plan) -> str:
        page = f"pending/{plan.id}" if plan.state == "pending" else "changes"
        return f"{self.address or self._settings.address()}/{page}"

    async def make(
        self,
        gate: Gate,
        kind: PlanKind,
        requests: Sequence[Indexed],
        *,
        dry_run: bool = False,
        idempotency_key: str | None = None,
    ) -> Made:
        """Check the requests and make them, with no other write to their calendars in between."""
        numbered, vault = kind == "plan", self._database.vault
        calendars = calendars_of(gate, self._journal, requests, numbered=numbered)
        digest = vault.digest("request", kind, as_json(list(requests), list[Indexed]))
        key = idempotency_key and vault.digest("plan key", gate.access.id, idempotency_key)
        await self._resume({calendar.id for calendar in calendars})
        async with self._changes.holding(calendars) as writers:
            gate.refresh()
            gate.require_active()
            if key and not dry_run and (first := self.store.with_key(key)):
                if first.digest != digest:
                    raise Refusal("conflict", KEY_REUSED)
                if first.state == "pending":
                    raise self._approval_pending(first)
                return self._repeated(first, writers)
            planner = self._planner(gate, writers)
            checked = await at_present_share(
                gate, lambda: planner.check(requests, numbered=numbered)
            )
            self._require_no_unfinished(gate, checked)
            if kind != "undo":  # Mail cannot be taken back, so it goes last.
                final = {each.part.index for each in checked if each.part.final}
                checked.sort(key=lambda c: (c.part.index in final, c.change.kind == "respond"))
            plan = self._new(gate, kind, checked, digest=digest, idempotency_key=key)
            if dry_run:
                return Made(plan, [_foreseen(each, writers) for each in checked])
            ask, writing = gate.access.ask, [each for each in checked if not each.first]
            if any(ask == "always" or (ask == "risky" and each.risky) for each in writing):
                await self._wait(plan)
            if kind != "plan" and len(checked) == 1:
                return await self._make_single(plan, planner, checked[0])
            await self.store.add(plan)
            return await self._run(plan, planner, checked)

    async def ask(self, gate: Gate, *, text: str, arguments: Mapping[str, Any]) -> NoReturn:
        """Have a request for a sync wait. Whoever approves it carries it out by `arguments`."""
        asked = as_json(dict(sorted(arguments.items())), dict[str, Any])
        digest = self._database.vault.digest("request", "sync", asked)
        await self._wait(self._new(gate, "sync", [], text=text, arguments=arguments, digest=digest))

    async def approve(self, plan: Plan, gate: Gate) -> Made:
        """Check a waiting plan again with its access's gate, and make it, at most once.

        One that no longer holds is closed. One that fails for a passing reason goes on waiting.
        """
        requests = [(part.index, part.request) for part in plan.parts if part.request]
        try:
            gate.require_active()
            calendars = calendars_of(gate, self._journal, requests, numbered=False)
            await self._resume({calendar.id for calendar in calendars})
            async with self._changes.holding(calendars) as writers:
                if (now := self.store.get(plan.id)) is None or now.state != "pending":
                    raise NotPending(now)
                gate.refresh()
                planner = self._planner(gate, writers)
                ids = ["" if part.repeat else part.change.id for part in plan.parts]
                checked = await planner.check(requests, ids, numbered=False)
                self._require_no_unfinished(gate, checked)
                for part, each in zip(plan.parts, checked, strict=True):
                    _require_same(part.change, each.change)
                parts = tuple(each.part for each in checked)
                plan = await self.decide(replace(plan, state="applying", parts=parts))
                return await self._run(plan, planner, checked, approved=True)
        except Refusal as refusal:
            if not _passing(refusal):
                await self.store.decide(replace(plan, state="stale"))
            raise

    async def decide(self, plan: Plan) -> Plan:
        """Store a waiting plan's new state, unless someone else has just decided on it."""
        if not await self.store.decide(plan):
            raise NotPending(self.store.get(plan.id))
        return plan

    async def recover(self) -> None:
        """Replay unconfirmed writes, and go on with plans that were cut off."""
        await self._changes.replay()
        await self._resume()

    def state_of(self, part: PlanPart) -> PartState:
        """How far a part has come, by the journal."""
        change = self._journal.get(part.change.id)
        if isinstance(part.request, UndoRequest):
            undone = self._journal.get(part.request.change_id)
            made = undone and undone.state == "undone"
            return "applied" if made else "unconfirmed" if change else "not_tried"
        if change is None:
            return "not_tried"
        if self._journal.get(undo_id(self._database.vault, change.id)):
            return "unconfirmed"
        return _PART_STATES.get(change.state, "unconfirmed")

    def _new(self, gate: Gate, kind: PlanKind, checked: Sequence[Checked], **more: Any) -> Plan:
        """A single write has the id of its change, also if it has to wait."""
        single = kind in ("create", "update", "delete", "respond")
        return Plan(
            id=checked[0].change.id if single else new_id(),
            time=self._clock(),
            access=gate.access.id,
            access_name=gate.access.name,
            kind=kind,
            state="applying",
            parts=tuple(each.part for each in checked),
            **more,
        )

    async def _wait(self, plan: Plan) -> NoReturn:
        for other in self.store.pending() if plan.create_keys else ():
            if other.digest != plan.digest and other.create_keys & plan.create_keys:
                raise Refusal("conflict", KEY_REUSED)
        waiting = await self.store.add_pending(replace(plan, state="pending"))
        if waiting.id == plan.id:
            await self._tell(waiting)
        raise self._approval_pending(waiting)

    def _approval_pending(self, waiting: Plan) -> Refusal:
        expires = local_time(waiting.expires, self._settings.time_zone)
        return Refusal(
            "approval_pending",
            "Nothing is written yet: this waits for the owner's approval, which only they can "
            "give. Pass on `approval_url`, and do not try another way. Once they approve, kalender "
            "makes it by itself.",
            change_id=waiting.id,
            approval_url=self.url_of(waiting),
            expires_at=expires.isoformat(timespec="seconds"),
        )

    async def _make_single(self, plan: Plan, planner: Planner, checked: Checked) -> Made:
        """One change is whole by itself, so it needs no stored plan."""
        if checked.first:
            return Made(replace(plan, id=checked.first.change.id), [checked.first])
        writer = planner.writers[checked.change.calendar]
        applied = await self._changes.make(writer, checked.change, planner.gate.require_unchanged)
        await self._tell(replace(plan, state="applied"))
        return Made(plan, [applied])

    async def _run(
        self, plan: Plan, planner: Planner, checked: Sequence[Checked], *, approved: bool = False
    ) -> Made:
        """Make the parts of a stored plan in turn. Without `checked`, those not made yet."""
        ready = {position: each.change for position, each in enumerate(checked)}
        applied = []
        for position, part in enumerate(plan.parts):
            try:
                if checked and (first := checked[position].first):
                    applied.append(first)
                elif checked or not self._is_made(part):
                    applied.append(await self._make_part(plan, position, planner, ready))
            except _FAILURES as error:
                try:
                    error = await self._failed(plan, part, planner, error, approved, bool(checked))
                except StoreError as broken:  # It stays unfinished, so recovery goes on with it.
                    raise Unconfirmed(str(broken)) from error
                raise error
        with suppress(StoreError):  # All is written, and recovery completes the record.
            await self.store.set_state(plan, "applied")
            if not all(part.repeat for part in plan.parts):
                await self._tell(replace(plan, state="applied"))
        return Made(plan, applied)

    def _is_made(self, part: PlanPart) -> bool:
        """For a plan that is resumed. Raises while the part is neither made nor certainly not."""
        state = self.state_of(part)
        if state == "unconfirmed":
            change = self._journal.get(part.change.id)
            final = not change or bool(change.stopped) or change.state != "unconfirmed"
            raise Unconfirmed("a part is not confirmed", final=final)
        return part.repeat or state != "not_tried"

    async def _make_part(
        self, plan: Plan, position: int, planner: Planner, ready: dict[int, Change]
    ) -> Applied:
        """`ready` has the prepared changes that still hold. This keeps it so."""
        part = plan.parts[position]
        before = plan.parts[position - 1] if position else None
        if ready and before and before.index == part.index and before.change.kind == "update":
            # What moves is the edited event, and the delete is conditional on what was copied.
            for each in (position, position + 1):
                ready[each] = await _prepare(planner, plan.parts[each])
        if part.change.kind == "delete" and (moved_from := part.change.summary.moved_from):
            ready[position] = vacating(ready.get(position, part.change), moved_from)
        if position not in ready:
            ready[position] = await _prepare(planner, part)
            _require_same(part.change, ready[position])
        change = replace(ready[position], plan=plan.id)
        for later, other in enumerate(plan.parts):
            if later > position and other.change.subjects & part.change.subjects:
                ready.pop(later, None)
        writer = planner.writers[change.calendar]
        return await self._changes.make(writer, change, planner.gate.require_unchanged)

    async def _failed(
        self,
        plan: Plan,
        part: PlanPart,
        planner: Planner,
        error: Failure,
        approved: bool,
        first_try: bool,
    ) -> Failure:
        """Leave the plan to be finished, or take it back, and return what to raise."""
        begun = [p for p in plan.parts if not p.repeat and self.state_of(p) != "not_tried"]
        passing = _passing(error) and self._is_recent(plan)
        goes_on = passing and (plan.kind not in ("plan", "move") or any(map(self._lasts, begun)))
        if first_try and not begun and not approved:
            await self.store.remove(plan)
        elif first_try and not begun:
            await self.store.set_state(plan, "pending" if passing else "failed")
        elif not goes_on:
            await self._take_back(plan, planner.writers)
        if plan.kind != "plan" and (not begun or len(plan.parts) == 1):
            return error
        if not begun and isinstance(error, ApprovalNeeded):
            return error
        return self._midway(plan, part, error, goes_on=goes_on and bool(begun))

    def _midway(self, plan: Plan, part: PlanPart, error: Failure, *, goes_on: bool) -> Refusal:
        by_index: dict[int, set[PartState]] = {}
        for each in sorted(plan.parts, key=lambda each: each.index):
            by_index.setdefault(each.index, set()).add(self.state_of(each))
        states = list(map(_joined, by_index.values()))
        stored = self.store.get(plan.id)
        if goes_on:
            rest = "kalender will finish it by itself once the service answers. Do not repeat it."
        elif stored and stored.state == "undoing":
            rest = "kalender will take the rest back by itself once the service answers."
        elif {"applied", "unconfirmed"}.intersection(states):
            rest = "Not all of it could be taken back: look at the events, and tell the user."
        else:
            rest = "Nothing of it is left."
        refusal = as_refusal(error)
        why = "The service did not confirm a write." if isinstance(error, Unconfirmed) else refusal
        if plan.kind != "plan":
            failure = Refusal(refusal.code, f"The {plan.kind} stopped halfway. {why} {rest}")
        else:
            message = f"The plan stopped at `changes[{part.index}]`. {why} {rest}"
            kept = {"change_id": plan.id} if stored else {}
            failure = Refusal(refusal.code, message, index=part.index, states=states, **kept)
        return failure

    def _lasts(self, part: PlanPart) -> bool:
        """Whether a part that was begun cannot be taken back without a trace."""
        change = self._journal.get(part.change.id)
        written = self._journal.parts(change) if change and change.state == "done" else []
        return part.final or any(each.version_after == UNKNOWN_VERSION for each in written)

    async def _take_back(self, plan: Plan, writers: Mapping[str, Writer]) -> None:
        """Undo what is made, latest first. The plan stays `undoing` while more may yet succeed."""
        await self.store.set_state(plan, "undoing")
        planner = self._planner(self._gate_of(""), writers)
        down: set[str] = set()
        standing: set[int] = set()  # A move's copy has to stay until its original is back.
        for part in reversed(plan.parts if plan.kind != "undo" else ()):
            change = None if part.repeat else self._journal.get(part.change.id)
            if change is None or change.state == "undone":
                continue
            if change.state == "unconfirmed" and not change.stopped:
                down.add(change.calendar)
            if change.state == "done" and not (change.calendar in down or part.index in standing):
                try:
                    undo = await planner.prepare(UndoRequest(change.id))
                    self._changes.require_settled(undo)
                    await self._changes.make(
                        writers[change.calendar], replace(undo, plan=plan.id), None
                    )
                    continue
                except _FAILURES as error:
                    logs.warn(
                        "a part could not be taken back", subject=change.id, reason=str(error)
                    )
                    if _passing(error):
                        down.add(change.calendar)
            standing.add(part.index)
        if not (down and self._is_recent(plan)):
            await self.store.set_state(plan, "failed")

    async def _resume(self, calendar_ids: set[str] | None = None) -> None:
        """Go on with the unfinished plans, or with those that write to one of these calendars."""
        for plan in self.store.unfinished():
            written = plan.calendars
            if calendar_ids is None or written & calendar_ids:
                try:
                    with approvals.using(None):  # Its forms are not for whoever is calling now.
                        calendars = [c for c in self._directory.calendars() if c.id in written]
                        await self._resume_one(plan.id, calendars)
                except _FAILURES as error:
                    logs.warn("a plan is unfinished", subject=plan.id, reason=str(error))

    async def _resume_one(self, plan_id: str, calendars: Sequence[KnownCalendar]) -> None:
        async with self._changes.holding(calendars) as writers:
            plan = self.store.get(plan_id)  # Its own process may have held the leases so far.
            if plan and plan.state == "undoing":
                await self._take_back(plan, writers)
            elif plan and plan.state == "applying":
                await self._run(plan, self._planner(self._gate_of(plan.access), writers), ())

    def _require_no_unfinished(self, gate: Gate, checked: Sequence[Checked]) -> None:
        held = [part.change.subjects for plan in self.store.unfinished() for part in plan.parts]
        if gate.access.id and any(
            each.change.subjects & taken for each in checked for taken in held
        ):
            raise Refusal(
                "unavailable",
                "An earlier plan with this event is not finished yet, so nothing was written now. "
                "kalender goes on with that one by itself: read the event again later.",
            )

    def _repeated(self, first: Plan, writers: Mapping[str, Writer]) -> Made:
        """The answer to a plan whose idempotency key is known."""
        if first.state != "applied":
            raise Refusal(
                "unavailable", "This plan is not finished yet. kalender goes on with it by itself."
            )
        made = [self._journal.get(part.change.id) or part.change for part in first.parts]
        if any(change.state == "undone" for change in made):
            raise Refusal(
                "conflict", "The plan of this `idempotency_key` has been undone. Use a new key."
            )
        return Made(
            first,
            [Applied(c, writers[c.calendar].calendar, c.summary.after, repeat=True) for c in made],
        )

    def _is_recent(self, plan: Plan) -> bool:
        begun = max((part.change.time for part in plan.parts), default=plan.time)
        return self._clock() - begun < REPLAYED_SECONDS

    def _planner(self, gate: Gate, writers: Mapping[str, Writer]) -> Planner:
        vault, zone = self._database.vault, self._settings.time_zone
        return Planner(gate, self._changes, writers, vault, zone, self._clock())

    async def _replayed(self, change: Change) -> None:
        if change.plan is None:
            await self._tell(Plan.of(change))

    async def _tell(self, plan: Plan) -> None:
        for listener in self.listeners if plan.access else ():
            try:
                await listener(plan)
            except Exception as error:
                logs.crashed("a listener to changes failed", error)


async def _prepare(planner: Planner, part: PlanPart) -> Change:
    assert part.request
    planner.gate.require_active()
    return await planner.prepare(part.request, part.change.id)


def _require_same(was: Change, now: Change) -> None:
    """Refuse a request that would now do something else than it was seen to."""
    if was.calendar != now.calendar or not same_content(was.summary.before, now.summary.before):
        raise Stale(was, now)


def _foreseen(checked: Checked, writers: Mapping[str, Writer]) -> Applied:
    if checked.first:
        return checked.first
    change, calendar = checked.change, writers[checked.change.calendar].calendar
    after: Event | None = checked.part.change.summary.after
    undoable = calendar.can.restore or change.kind == "create"
    return Applied(
        replace(change, summary=checked.part.change.summary), calendar, after, None, undoable
    )


def _passing(error: Exception) -> bool:
    """Whether trying again later may succeed."""
    if isinstance(error, Unconfirmed):
        return not error.final
    if isinstance(error, Refusal):
        return error.code == "unavailable"
    return isinstance(error, Unavailable | LoginRequired | OwnerError)


def _joined(states: set[PartState]) -> PartState:
    """That of a request, from those of its parts. A move that is half made is `unconfirmed`."""
    if len(states) == 1:
        return next(iter(states))
    return "undone" if states == {"undone", "not_tried"} else "unconfirmed"
