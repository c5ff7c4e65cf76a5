"""One call by an access: what its action works with, and the frame around that."""

import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import TypeVar

from kalender import logs
from kalender.accounts import approvals
from kalender.accounts.approvals import Answer, Approvals
from kalender.accounts.hub import Accounts
from kalender.accounts.reading import Reading
from kalender.changes.apply import Changes
from kalender.changes.plans import Plans
from kalender.errors import OwnerError, Refusal
from kalender.gate.access import Access, Share
from kalender.gate.access_log import AccessLog
from kalender.gate.gate import Gate, View, at_present_share
from kalender.gate.wording import form_for, refusal_for
from kalender.provider import ApprovalNeeded, ProviderError, Question, Window
from kalender.settings import Settings
from kalender.store import Store, StoreError
from kalender.store.readiness import Readiness

__all__ = ["Answer", "AwaitingApproval", "Call", "logged"]

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Call:
    """What an action works with."""

    gate: Gate
    accounts: Accounts
    changes: Changes
    plans: Plans
    store: Store
    settings: Settings
    now: datetime
    """In the owner's zone."""

    @property
    def access(self) -> Access:
        return self.gate.access

    async def read(self, shares: Sequence[Share], window: Window) -> View:
        return self.gate.view(await self.readings(shares, window), window)

    async def readings(
        self, shares: Sequence[Share], window: Window, *, live: bool = False
    ) -> list[Reading]:
        """The calendars' events, for the gate to turn into entries."""
        self.gate.concerned.update(share.calendar_id for share in shares)
        readings = await self.accounts.read([share.calendar for share in shares], window, live=live)
        for reading in readings:
            if reading.failure:
                subject = reading.known.calendar_id
                logs.warn("a calendar could not be read", subject=subject, reason=reading.trouble)
        return readings


class AwaitingApproval(Exception):
    """The call has done nothing yet, and is to be made again with answers to these forms."""

    def __init__(self, forms: dict[str, Question]) -> None:
        self.forms = forms


async def logged(
    log: AccessLog,
    readiness: Readiness,
    call: Call,
    tool: str,
    action: Callable[[Call], Awaitable[T]],
    writes: int,
    answers: dict[str, Answer] | None,
) -> T:
    """Run an action within the limits, and turn whatever it fails with into a `Refusal`."""
    call_id, outcome, began = None, "unavailable", time.monotonic()
    try:
        call_id = await log.admit(call.access, tool, writes=writes)
        call.gate.require_active()
        if writes:
            result = await _with_approvals(call, action, writes, answers)
            # A write that was made must not be reported as failed. Its id is saved when next read.
            with suppress(StoreError):
                await call.gate.save_shown()
        else:
            result = await at_present_share(
                call.gate, lambda: _with_approvals(call, action, writes, answers)
            )
            await call.gate.save_shown()
        outcome = "ok"
        return result
    except AwaitingApproval:
        outcome = "approval_asked"
        raise
    except Exception as error:
        if isinstance(error, StoreError):
            readiness.doubt()
        refusal = _as_refusal(tool, error, writes)
        outcome = refusal.code
        raise refusal from None
    finally:
        seconds = time.monotonic() - began
        logs.call(call.access.name, tool, outcome, seconds)
        try:
            if call_id:
                await log.finish(call_id, call.access, tool, call.gate.concerned, outcome, seconds)
        except StoreError:  # The call stands in the log as unfinished.
            readiness.doubt()


async def _with_approvals(
    call: Call,
    action: Callable[[Call], Awaitable[T]],
    writes: int,
    answers: dict[str, Answer] | None,
) -> T:
    asked = Approvals(answers or {})
    with approvals.using(None if answers is None else asked):
        try:
            result = await action(call)
            if writes or not asked.unanswered:  # A write that was made is never run again.
                return result
        except ApprovalNeeded:
            if not asked.unanswered:
                raise
    raise AwaitingApproval(
        {
            key: form_for(call.access, account, question, writing=bool(writes))
            for key, (account, question) in asked.unanswered.items()
        }
    )


def _as_refusal(tool: str, error: Exception, writes: int) -> Refusal:
    if isinstance(error, Refusal):
        return error
    if isinstance(error, ProviderError | OwnerError):
        refusal = refusal_for(error, writing=bool(writes))
        if refusal.code in ("unavailable", "not_permitted"):
            logs.warn("a call failed", subject=tool, reason=str(error))
        return refusal
    logs.crashed("a call crashed", error)
    return Refusal(
        "unavailable", "kalender failed unexpectedly. If this was a write, look before you retry."
    )
