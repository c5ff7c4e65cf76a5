"""The access log, which is also what the rate limits count. It never holds arguments."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, Executable, bindparam, delete, func, insert, select, update

from kalender.errors import Refusal
from kalender.gate.access import Access
from kalender.settings import Settings
from kalender.store import Store, new_id
from kalender.store.tables.core import access_log as log
from kalender.store.tables.core import accesses, call_counts

BUCKETS = ("0.005", "0.025", "0.1", "0.25", "0.5", "1.0", "2.5", "5.0", "10.0", "30.0", "+Inf")
"""The upper bounds, in seconds, by which calls are counted."""

_KEPT_SECONDS = 90 * 86_400
_CLOCK_SKEW_SECONDS = 10
_UNFINISHED = "unfinished"
_NOT_REFUSED = ("ok", "approval_asked", "approval_pending", _UNFINISHED)
_OF_PRESENT_ACCESS = call_counts.c.access_name.in_(select(accesses.c.name))
_FILTERS = {"access": log.c.access_name, "tool": log.c.tool, "outcome": log.c.outcome}

# Every call runs these, and building a statement takes longer than running it.
_MARK_USED = update(accesses).where(accesses.c.id == bindparam("access"))
_BEGIN_CALL = insert(log)
_END_CALL = update(log).where(log.c.id == bindparam("call"))
_RECENT = (
    log.c.access == bindparam("access"),
    log.c.time.between(bindparam("since"), bindparam("until")),
)
_CALLS_USED = select(func.count()).where(*_RECENT, log.c.outcome != "rate_limited")
_WRITES_USED = select(func.sum(func.coalesce(log.c.parts, 1))).where(
    *_RECENT,
    log.c.writes,
    log.c.outcome.in_(["ok", "unavailable", "approval_pending", _UNFINISHED]),
)


@dataclass(frozen=True, slots=True)
class LoggedCall:
    time: float
    access: str
    tool: str
    calendars: list[str]
    outcome: str
    """`ok`, a refusal's code, `approval_asked`, or `unfinished` if it runs or was cut off."""


class AccessLog:
    def __init__(self, settings: Settings, store: Store, clock: Callable[[], float]) -> None:
        self._settings = settings
        self._store = store
        self._clock = clock
        new, counts = store.upsert(call_counts), call_counts.c
        self._counting = new.on_conflict_do_update(
            index_elements=call_counts.primary_key,
            set_={"calls": counts.calls + 1, "seconds": counts.seconds + new.excluded.seconds},
        )

    async def admit(self, access: Access, tool: str, *, writes: int) -> str:
        """Log a call before it runs, so that none goes unlogged, and refuse it if over a limit.

        `writes` is how many it asks for: none for a read, and one for each part of a plan.
        """
        call_id, now = new_id(), self._clock()

        def admit(db: Connection) -> str | None:
            # Locks the access's row, so that processes count one after another.
            db.execute(_MARK_USED, {"access": access.id, "last_used": now})
            exceeded = self._exceeded(db, access, now, writes)
            outcome = "rate_limited" if exceeded else _UNFINISHED
            row = {"id": call_id, "time": now, "access": access.id, "access_name": access.name}
            call = {"tool": tool, "calendars": "", "outcome": outcome}
            db.execute(_BEGIN_CALL, row | call | {"writes": bool(writes), "parts": int(writes)})
            if exceeded:
                self._count(db, access, tool, outcome, 0)
            return exceeded

        if exceeded := await self._store.transact(admit):
            raise Refusal("rate_limited", f"The limit of {exceeded} is reached. Try again later.")
        return call_id

    async def finish(
        self,
        call_id: str,
        access: Access,
        tool: str,
        calendars: Iterable[str],
        outcome: str,
        seconds: float,
    ) -> None:
        values = {"call": call_id, "calendars": " ".join(sorted(calendars)), "outcome": outcome}

        def finish(db: Connection) -> None:
            db.execute(_END_CALL, values)
            self._count(db, access, tool, outcome, seconds)

        await self._store.transact(finish)

    def counts(self) -> Sequence[Any]:
        """The totals of all calls by the present accesses, however old."""
        return self._store.read(select(call_counts).where(_OF_PRESENT_ACCESS))

    def calls(
        self,
        *,
        access: str | None = None,
        tool: str | None = None,
        outcome: str | None = None,
        before: float | None = None,
        limit: int | None = None,
    ) -> list[LoggedCall]:
        """The latest calls that match, newest first. The outcome `refused` is any refusal."""
        refused = outcome == "refused"
        wanted = {"access": access, "tool": tool, "outcome": None if refused else outcome}
        query = select(log).where(
            log.c.time >= self._clock() - _KEPT_SECONDS,
            *([log.c.time < before] if before else []),
            *([log.c.outcome.not_in(_NOT_REFUSED)] if refused else []),
            *(_FILTERS[name] == value for name, value in wanted.items() if value),
        )
        return [
            LoggedCall(row.time, row.access_name, row.tool, row.calendars.split(), row.outcome)
            for row in self._store.read(query.order_by(log.c.time.desc()).limit(limit))
        ]

    def choices(self) -> dict[str, list[str]]:
        """The values that the log has for `access`, `tool` and `outcome`."""
        kept = log.c.time >= self._clock() - _KEPT_SECONDS
        return {
            name: sorted(row[0] for row in self._store.read(select(column).where(kept).distinct()))
            for name, column in _FILTERS.items()
        }

    async def forget_old(self, now: float) -> None:
        await self._store.write(
            delete(log).where(log.c.time < now - _KEPT_SECONDS),
            delete(call_counts).where(~_OF_PRESENT_ACCESS),
        )

    def _count(self, db: Connection, access: Access, tool: str, outcome: str, took: float) -> None:
        bucket = next(bound for bound in BUCKETS if took <= float(bound))
        key = {"access_name": access.name, "tool": tool, "outcome": outcome, "bucket": bucket}
        db.execute(self._counting, key | {"calls": 1, "seconds": took})

    def _exceeded(self, db: Connection, access: Access, now: float, writes: int) -> str | None:
        def used(amount: Executable, seconds: int) -> int:
            # Calls from the future were logged by a clock that has since been put right.
            span = {"since": now - seconds, "until": now + _CLOCK_SKEW_SECONDS}
            return db.scalar(amount, {"access": access.id, **span}) or 0

        most_calls, most_writes = self._settings.calls_per_minute, self._settings.writes_per_hour
        if used(_CALLS_USED, 60) >= most_calls:
            return f"{most_calls} calls a minute"
        if writes and used(_WRITES_USED, 3600) + writes > most_writes:
            return f"{most_writes} writes an hour"
        return None
