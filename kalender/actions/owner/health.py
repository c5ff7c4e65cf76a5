"""Trying all that a home has, and saying how to mend what fails."""

import asyncio
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from kalender.accounts.hub import Accounts
from kalender.accounts.plugins import PluginError
from kalender.accounts.reading import Failure, Reading, explain
from kalender.accounts.records import Account, KnownCalendar
from kalender.accounts.session import TimedOut
from kalender.actions.owner.accesses import how_to_renew
from kalender.actions.owner.accounts import (
    TRIED_DAYS,
    check_account,
    find_hints,
    has_faults,
    provider_advice,
)
from kalender.actions.owner.changes import ChangeRecord, records_of
from kalender.actions.owner.wording import counted
from kalender.changes.apply import Changes
from kalender.changes.plans import Plans
from kalender.errors import OwnerError
from kalender.gate.accesses import Accesses
from kalender.notices.outbox import Outbox
from kalender.provider import LoginRequired, Unavailable
from kalender.store import KeyLost, Store
from kalender.sync import manage


@dataclass(frozen=True, slots=True)
class Finding:
    subject: str
    status: Literal["ok", "note", "failed"]
    message: str


async def examine(
    store: Store, accounts: Accounts, accesses: Accesses, changes: Changes
) -> list[Finding]:
    """Findings on the database, the key, and each calendar, unfinished change, sync and access."""
    url = store.engine.url
    findings = [Finding("database", "ok", f"{url.get_backend_name()} {url.database}")]
    try:
        store.check_key()
    except KeyLost as error:
        return [*findings, Finding("key", "failed", str(error))]
    findings.append(Finding("key", "ok", "fits the database"))
    if not (known := accounts.directory.accounts()):
        findings.append(
            Finding("accounts", "note", "there is none yet: run `kalender account add`")
        )
    unfinished = await _unfinished(accounts, changes)
    for found in await asyncio.gather(*(_account(accounts, accesses, each) for each in known)):
        findings += found
    return [*findings, *unfinished, *_syncs(accounts), *_accesses(accesses)]


async def examine_plans(plans: Plans) -> list[Finding]:
    """The plans that were cut off and cannot go on. One that begins meanwhile is not among them."""
    if begun := {plan.id for plan in plans.store.unfinished()}:
        await plans.recover()
    return [
        Finding(
            f"plan {plan.id}",
            "failed",
            f"only part of this plan of {plan.access_name} is made. A running server goes on with "
            f"it, and `kalender undo {plan.id} --force` puts back what was there",
        )
        for plan in plans.store.unfinished()
        if plan.id in begun
    ]


def examine_receivers(outbox: Outbox) -> Iterator[Finding]:
    """How the last notice to each receiver fared. Nothing is sent."""
    for receiver in outbox.receivers():
        subject, test = f"notices to {receiver.name}", f"`kalender notify test {receiver.id}`"
        if receiver.error:
            yield Finding(subject, "failed", f"{receiver.error}. {test} tries again")
        elif receiver.last_sent is None:
            yield Finding(subject, "note", f"none has been sent yet: {test} sends one")
        else:
            yield Finding(subject, "ok", "the last one was sent")


def how_to_settle(record: ChangeRecord) -> str:
    """Why a change is unfinished, and the commands that end that."""
    change_id = record.change.id
    ways = [
        record.can_retry and f"`kalender retry {change_id}` tries again",
        record.can_undo and f"`kalender undo {change_id} --force` puts back what was there",
        f"`kalender dismiss {change_id}` leaves the calendar as it is",
    ]
    return f"{record.problem}. {'; '.join(way for way in ways if way)}"


def how_to_set_addresses(account: Account) -> str:
    return (
        "no mail address of yours is known here, so your own meetings count as invitations, and "
        f"those that you declined block time: run `kalender account login {account.name} "
        "addresses=YOUR_ADDRESS`"
    )


def how_to_free_days(calendar: KnownCalendar) -> str:
    return (
        "most of its events are all-day, and they block whole days. `kalender calendar set "
        f"{calendar.calendar_id} --blocks all-day-free` leaves you free, and `--blocks as-marked` "
        "keeps it so"
    )


async def _account(accounts: Accounts, accesses: Accesses, account: Account) -> list[Finding]:
    health = await check_account(accounts, accesses, account, patience=120)
    if health.failure:
        return [Finding(account.name, "failed", _remedy(health.failure, account))]
    hints = await find_hints(accounts, account)
    findings = [_calendar(each, hints.unreadable.get(each.known, "")) for each in health.readings]
    findings += [Finding(c.calendar_id, "note", how_to_free_days(c)) for c in hints.mostly_all_day]
    if hints.needs_addresses:
        findings.append(Finding(account.name, "note", how_to_set_addresses(account)))
    shared = any(r.known.id in access.shares for r in health.readings for access in accesses.all())
    if shared and (advice := await provider_advice(accounts, account)):
        findings.append(Finding(account.name, "note", advice))
    return findings


def _calendar(reading: Reading, other_trouble: str) -> Finding:
    known = reading.known
    if not known.present:
        problem = (
            f"its account no longer has it: `kalender access unshare NAME {known.calendar_id}`"
        )
    elif reading.failure:
        problem = _remedy(reading.failure, known.account)
    elif has_faults(reading):
        problem = f"read only in part: {reading.trouble}. Look at it in the calendar's own app"
    else:
        events = f"{counted(len(reading.listing.events), 'event')} in the next {TRIED_DAYS} days"
        if reading.trouble:
            return Finding(known.calendar_id, "note", f"{events}, but {reading.trouble}")
        if other_trouble:
            return Finding(known.calendar_id, "note", f"{events}. Outside those, {other_trouble}")
        if any("\ufffd" in e.title + e.location + e.description for e in reading.listing.events):
            advice = "For a feed or a file, set the account's key `encoding`"
            return Finding(known.calendar_id, "note", f"{events}, some with garbled text. {advice}")
        return Finding(known.calendar_id, "ok", events)
    return Finding(known.calendar_id, "failed", problem)


def _remedy(failure: Failure, account: Account) -> str:
    told = explain(failure, account.name).rstrip(".")
    if isinstance(failure, LoginRequired | OwnerError | PluginError) or "`" in told:
        return told  # It says what to do.
    if isinstance(failure, TimedOut):
        return f"{told}. If the service is only slow, raise KALENDER_READ_DEADLINE"
    check = "Check that the service is up. " if isinstance(failure, Unavailable) else ""
    return f"{told}. {check}`kalender account login {account.name} KEY=VALUE` corrects a setting"


async def _unfinished(accounts: Accounts, changes: Changes) -> list[Finding]:
    """Those that a replay does not settle. A write that begins meanwhile is not among them."""
    begun = {change.id for change in changes.journal.unfinished()}
    await changes.replay()
    left = [change for change in changes.journal.unfinished() if change.id in begun]
    return [
        Finding(
            f"change {record.change.id}", "failed", f"{_named(record)}: {how_to_settle(record)}"
        )
        for record in records_of(left, accounts.directory)
    ]


def _named(record: ChangeRecord) -> str:
    title = record.event.title if record.event else "an event"
    return f"{record.change.kind} of {title} in {record.calendar.calendar_id}"


def _syncs(accounts: Accounts) -> Iterator[Finding]:
    for sync in manage.find(accounts):
        subject = f"sync {sync.source.calendar_id} → {sync.target.calendar_id}"
        if sync.state == "paused":
            yield Finding(subject, "note", "paused: `kalender sync resume` starts it again")
        elif sync.error:
            remedy = "" if sync.cap and sync.cap.stopped else ". `kalender sync run` tries again"
            yield Finding(subject, "failed", sync.error + remedy)
        elif sync.last_success is None:
            yield Finding(subject, "note", "has not run yet: `kalender serve` runs it")
        else:
            yield Finding(subject, "ok", "its last run succeeded")
        yield from (Finding(subject, "note", note) for note in sync.notes)


def _accesses(accesses: Accesses) -> Iterator[Finding]:
    for access in accesses.all():
        subject = f"access {access.name}"
        if accesses.active(access.id) is None:
            yield Finding(subject, "note", f"expired: revoke it, or {how_to_renew(access)}")
        elif not access.shares:
            yield Finding(subject, "note", "sees no calendar: `kalender access share` gives it one")
        else:
            yield Finding(subject, "ok", f"sees {counted(len(access.shares), 'calendar')}")
