"""A plan: requests that are checked together, may wait for approval, and are made whole."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from sqlalchemy import ColumnElement, Connection, delete, func, insert, or_, select, update

from kalender.changes.change import Change, Kind
from kalender.changes.journal import KEPT_SECONDS, seal, unseal
from kalender.changes.request import Request
from kalender.errors import Refusal
from kalender.store import ID, Store
from kalender.store.lease import lease
from kalender.store.tables.core import accesses, calendars, changes, plans

PlanKind = Kind | Literal["move", "plan", "sync"]
PlanState = Literal[
    "pending",
    "rejected",
    "withdrawn",
    "expired",
    "stale",
    "applying",
    "undoing",
    "applied",
    "failed",
]
"""It is `undoing` from when a part has failed until the earlier ones are taken back."""

MOST_PARTS = 100
MOST_PENDING = 100
PENDING_SECONDS = 72 * 3600
_KEY_SECONDS = 86_400
_UNFINISHED = ("applying", "undoing")


@dataclass(frozen=True, slots=True)
class PlanPart:
    index: int
    """The place of its request among those that the caller gave. A move's two parts share one."""
    request: Request | None
    """None where a change from the journal is shown as a plan."""
    change: Change
    """As it was checked: without steps, and with the `summary.after` that it is to have."""
    final: bool = False
    """It mails someone or cannot be undone, so it cannot be taken back without a trace."""
    repeat: bool = False
    """It is a create that was made before, whose id `change` has. It writes nothing."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Plan:
    """A single write is a plan of one part, and is stored as one only if it has to wait."""

    id: str
    time: float
    access: str
    """Empty for the owner."""
    access_name: str
    kind: PlanKind
    state: PlanState
    parts: tuple[PlanPart, ...] = ()
    """In the order in which they are written."""
    text: str = ""
    """What a request that has no parts asks for, such as one for a sync."""
    arguments: Mapping[str, Any] = field(default_factory=dict)
    """What carries out such a request."""
    digest: str = ""
    """Of what was asked for."""
    idempotency_key: str | None = None
    """A digest of the caller's key."""
    reason: str = ""
    """The owner's, for a rejection."""

    @classmethod
    def of(cls, change: Change) -> "Plan":
        return cls(
            id=change.id,
            time=change.time,
            access=change.access or "",
            access_name=change.access_name,
            kind=change.kind,
            state="applied",
            parts=(PlanPart(0, None, change),),
        )

    @property
    def calendars(self) -> set[str]:
        """The store's ids of those that it writes to."""
        return {part.change.calendar for part in self.parts}

    @property
    def create_keys(self) -> set[str]:
        """The digests of its creates' idempotency keys."""
        return {key for part in self.parts if (key := part.change.idempotency_key)}

    @property
    def expires(self) -> float:
        return self.time + PENDING_SECONDS


@dataclass(frozen=True, slots=True)
class _Content:
    """What is sealed of a plan."""

    parts: tuple[PlanPart, ...]
    text: str
    arguments: Mapping[str, Any]
    reason: str


class PlanStore:
    """Plans are sealed, and gone after 30 days."""

    def __init__(self, store: Store, clock: Callable[[], float]) -> None:
        self._store = store
        self._clock = clock

    def get(self, plan_id: str) -> Plan | None:
        if not ID.fullmatch(plan_id := plan_id.strip()):
            return None
        return next(iter(self._load(plans.c.id == plan_id)), None)

    def pending(self) -> list[Plan]:
        """Those that wait for the owner, oldest first."""
        return self._load(*self._waiting(), plans.c.access.in_(select(accesses.c.id)))

    def unfinished(self) -> list[Plan]:
        return self._load(plans.c.state.in_(_UNFINISHED))

    def with_key(self, key: str) -> Plan | None:
        """The plan that an idempotency key stands for. One that came to nothing frees its key."""
        recent = self._load(
            plans.c.replay_key == key, plans.c.decided > self._clock() - _KEY_SECONDS
        )
        return next((p for p in recent if p.state in (*_UNFINISHED, "pending", "applied")), None)

    def history(self, access_id: str) -> list[str]:
        """The ids of an access's plans, and of its changes outside any, newest first."""
        oldest = self._clock() - KEPT_SECONDS
        planned = select(plans.c.time, plans.c.id).where(plans.c.access == access_id)
        single = select(changes.c.time, changes.c.id).where(
            changes.c.access == access_id, changes.c.plan.is_(None), changes.c.kind != "undo"
        )
        rows = [*self._store.read(planned), *self._store.read(single.order_by(changes.c.sequence))]
        return [row.id for row in sorted(rows, key=lambda row: row.time) if row.time >= oldest][
            ::-1
        ]

    async def add(self, plan: Plan) -> None:
        await self._store.write(insert(plans).values(self._row(plan)))

    async def add_pending(self, plan: Plan) -> Plan:
        """Have the plan wait and return it, or return the same request if that waits already."""
        row, mine = self._row(plan), (plans.c.access == plan.access, *self._waiting())

        def add(db: Connection) -> str:
            # Locks the access's row, so that processes count one after another.
            db.execute(
                update(accesses).where(accesses.c.id == plan.access).values(id=accesses.c.id)
            )
            if same := db.scalar(select(plans.c.id).where(*mine, plans.c.digest == plan.digest)):
                return str(same)
            if (db.scalar(select(func.count()).where(*mine)) or 0) >= MOST_PENDING:
                raise Refusal(
                    "rate_limited",
                    f"{MOST_PENDING} of your changes wait for approval already, so this one was "
                    "not kept. Ask the owner to decide on them, or withdraw some with undo_change.",
                )
            db.execute(insert(plans), row)
            return plan.id

        return self.get(await self._store.transact(add)) or plan

    async def decide(self, plan: Plan) -> bool:
        """Give a plan that waits this state, reason and parts. False if it no longer waits."""
        waiting = update(plans).where(plans.c.id == plan.id, *self._waiting())
        async with self._deciding() if plan.kind == "sync" else nullcontext():
            return bool(await self._store.write(waiting.values(self._row(plan))))

    async def carry_out(self, plan: Plan, work: Callable[[], Awaitable[None]]) -> bool:
        """Do what a request for a sync asks. False if it no longer waits.

        It waits until `work` is done, so one that is cut off can be approved again.
        """
        this = plans.c.id == plan.id
        async with self._deciding():
            if not self._store.read(select(plans.c.id).where(this, *self._waiting())):
                return False
            await work()
            applied = self._row(replace(plan, state="applied"))
            await self._store.write(update(plans).where(this).values(applied))
            return True

    def _deciding(self) -> AbstractAsyncContextManager[None]:
        return lease(self._store, "requests for syncs", wait=60)

    async def set_state(self, plan: Plan, state: PlanState) -> None:
        await self._store.write(update(plans).where(plans.c.id == plan.id).values(state=state))

    async def remove(self, plan: Plan) -> None:
        await self._store.write(delete(plans).where(plans.c.id == plan.id))

    async def forget_old(self, now: float) -> None:
        """Also those that hold events of a removed account, unless they are unfinished."""
        settled = select(plans.c.id, plans.c.calendars).where(plans.c.state.not_in(_UNFINISHED))
        rows = self._store.read(settled)
        known = {row.id for row in self._store.read(select(calendars.c.id))}
        orphans = [row.id for row in rows if not known.issuperset(row.calendars.split())]
        old = or_(plans.c.decided < now - KEPT_SECONDS, plans.c.id.in_(orphans))
        await self._store.write(delete(plans).where(old))

    def _waiting(self) -> Sequence[ColumnElement[bool]]:
        return plans.c.state == "pending", plans.c.time > self._clock() - PENDING_SECONDS

    def _row(self, plan: Plan) -> dict[str, Any]:
        content = _Content(plan.parts, plan.text, plan.arguments, plan.reason)
        return {
            "id": plan.id,
            "time": plan.time,
            "decided": self._clock(),
            "access": plan.access,
            "access_name": plan.access_name,
            "kind": plan.kind,
            "state": plan.state,
            "calendars": " ".join(sorted(plan.calendars)),
            "content": seal(self._store.vault, content, _Content),
            "digest": plan.digest,
            "replay_key": plan.idempotency_key,
        }

    def _load(self, *conditions: ColumnElement[bool]) -> list[Plan]:
        now, found = self._clock(), []
        query = select(plans).where(plans.c.decided >= now - KEPT_SECONDS, *conditions)
        for row in self._store.read(query.order_by(plans.c.time)):
            content = unseal(self._store.vault, row.content, _Content)
            expired = row.state == "pending" and row.time <= now - PENDING_SECONDS
            found.append(
                Plan(
                    id=row.id,
                    time=row.time,
                    access=row.access,
                    access_name=row.access_name,
                    kind=row.kind,
                    state="expired" if expired else row.state,
                    parts=content.parts,
                    text=content.text,
                    arguments=content.arguments,
                    digest=row.digest,
                    idempotency_key=row.replay_key,
                    reason=content.reason,
                )
            )
        return found
