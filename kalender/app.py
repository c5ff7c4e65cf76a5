"""The running host: its parts, and the way in for every surface."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from typing import TypeVar
from zoneinfo import ZoneInfo

from sqlalchemy import func, update

from kalender import logs
from kalender.accounts import plugins
from kalender.accounts.approvals import Answer
from kalender.accounts.hub import Accounts
from kalender.accounts.read_ahead import ReadAhead
from kalender.accounts.tasks import Tasks
from kalender.actions.call import Call, logged
from kalender.changes.apply import Changes
from kalender.changes.journal import Journal
from kalender.changes.plan import Plan
from kalender.changes.plans import Plans
from kalender.errors import OwnerError
from kalender.gate.access import Access
from kalender.gate.access_log import AccessLog
from kalender.gate.accesses import Accesses
from kalender.gate.creators import Creators
from kalender.gate.gate import Gate
from kalender.gate.shown import ShownRecords
from kalender.notices.failures import FailureWatch
from kalender.notices.outbox import Outbox
from kalender.settings import Settings
from kalender.store import Store, StoreError
from kalender.store.clock import settled_time
from kalender.store.readiness import Readiness
from kalender.store.tables.core import accounts
from kalender.sync.copies import Copies
from kalender.times import local_time

T = TypeVar("T")


class Gateway:
    def __init__(
        self,
        settings: Settings,
        *,
        clock: Callable[[], float] = time.time,
        find_plugin: Callable[[str], object] = plugins.import_plugin,
    ) -> None:
        self.settings = settings
        self.clock = clock
        self.store = Store(settings)
        self.readiness = Readiness(self.store)
        self.accounts = Accounts(settings, self.store, clock, find_plugin)
        self.read_ahead = ReadAhead(self.accounts)
        self.accesses = Accesses(self.store, clock)
        self.log = AccessLog(settings, self.store, clock)
        self._creators = Creators(self.store)
        self._shown = ShownRecords(self.store, clock)
        self.journal = Journal(self.store, self._creators, clock)
        self.changes = Changes(
            settings, self.store, self.accounts, self.accesses, self.journal, clock
        )
        self.plans = Plans(
            settings,
            self.store,
            self.accounts.directory,
            self.changes,
            lambda access: self.call_by_id(access).gate,
            clock,
        )
        self.notices = Outbox(self.store, clock, lambda: self.plans.address or settings.address())
        self.plans.listeners.append(self._announce)
        self.failure_watch = FailureWatch(self.accounts, self.accesses, self.notices)
        self._calls = Tasks()
        self._saved_successes: dict[str, float] = {}

    async def __aenter__(self) -> "Gateway":
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.read_ahead.close()
        await self._calls.finish()
        with suppress(StoreError):
            await self._save_successes()
        await self.accounts.close()
        self.store.close()

    def use_time_zone(self, zone: ZoneInfo) -> None:
        """Change the zone for every part. Accounts that are open keep theirs until reopened."""
        self.settings.time_zone = zone

    def call_as(self, access: Access | None) -> Call:
        """For the owner's own use, unlogged: as themselves, or to see what an access sees."""
        if access is None:
            access = Access.owner(c for c in self.accounts.directory.calendars() if c.present)
        now = local_time(self.clock(), self.settings.time_zone)
        gate = Gate(
            access,
            accesses=self.accesses,
            records=self._shown,
            creators=self._creators,
            load_copies=lambda: Copies(self.store),
            now=now,
            zone=self.settings.time_zone,
        )
        return Call(gate, self.accounts, self.changes, self.plans, self.store, self.settings, now)

    def call_by_id(self, access_id: str) -> Call:
        """That of an access as it is now, which may have ended. An empty id is the owner's."""
        if not access_id:
            return self.call_as(None)
        return self.call_as(self.accesses.active(access_id) or Access(access_id, "", {}).as_ended())

    async def run(
        self,
        access: Access,
        tool: str,
        action: Callable[[Call], Awaitable[T]],
        *,
        writes: int = 0,
        answers: dict[str, Answer] | None = None,
    ) -> T:
        """Run an assistant's call: limited, logged, and failing only with a `Refusal`.

        `writes` is how many it asks for. `answers` is None where the client cannot show forms.
        Otherwise `AwaitingApproval` may be raised. A caller that goes away does not stop a write
        halfway.
        """
        self.read_ahead.called(access.id)
        work = logged(self.log, self.readiness, self.call_as(access), tool, action, writes, answers)
        return await asyncio.shield(self._calls.start(work))

    async def tidy(self) -> None:
        """Drop what has outlived its time, from memory and from the store."""
        await self.accounts.tidy()
        now = await settled_time(self.store, self.clock())
        for part in (self.journal, self.plans.store, self.log, self._shown):
            await part.forget_old(now)

    @asynccontextmanager
    async def tidying(self) -> AsyncIterator[None]:
        """Replay unconfirmed writes and tidy, again and again for as long as the block runs."""

        async def repeat(work: Callable[[], Awaitable[None]], first: float, pause: float) -> None:
            name = work.__qualname__
            await asyncio.sleep(first)
            while True:
                try:
                    await work()
                except OwnerError as error:
                    if isinstance(error, StoreError):
                        self.readiness.doubt()
                    logs.warn("work in the background failed", subject=name, reason=str(error))
                except Exception as error:  # The next round may fare better.
                    logs.crashed("work in the background crashed", error)
                await asyncio.sleep(pause)

        tasks = Tasks()
        tasks.start(repeat(self.plans.recover, 0, 30))
        tasks.start(repeat(self.tidy, 5, 300))  # The first answers come first.
        tasks.start(repeat(self.failure_watch.check, 10, 60))
        tasks.start(repeat(self._save_successes, 5, 15))
        tasks.start(self.notices.deliver_forever())
        try:
            yield
        finally:
            await tasks.cancel()

    async def _save_successes(self) -> None:
        """Store when this process last read each account, for the one that serves /metrics."""
        if unsaved := self.accounts.last_success.items() - self._saved_successes.items():
            stored = func.coalesce(accounts.c.last_success, 0)
            await self.store.write(
                *(
                    update(accounts)
                    # One from the future was stored by a clock that has since been put right.
                    .where(accounts.c.id == account, ~stored.between(read_at, self.clock()))
                    .values(last_success=read_at)
                    for account, read_at in sorted(unsaved)
                )
            )
            self._saved_successes.update(unsaved)

    async def _announce(self, plan: Plan) -> None:
        if self.notices.receivers():
            from kalender.actions.owner.notices import notice_of  # It would slow every start.

            link, zone = self.plans.url_of(plan), self.settings.time_zone
            await self.notices.post(notice_of(plan, link, self.accounts.directory, zone))
