"""Accounts as the owner manages them: trying them, what to set next, and what removal takes."""

import asyncio
import secrets
import unicodedata
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta

from kalender.accounts import setup
from kalender.accounts.directory import tidied
from kalender.accounts.hub import Accounts
from kalender.accounts.reading import Failure, Reading, explain
from kalender.accounts.records import Account, KnownCalendar
from kalender.accounts.session import guarded
from kalender.actions.owner.wording import counted
from kalender.errors import OwnerError
from kalender.gate.accesses import Accesses
from kalender.provider import ProviderError, Unavailable, Window
from kalender.store.lease import lease
from kalender.sync import manage
from kalender.times import local_time

TRIED_DAYS = 30


@dataclass(frozen=True, slots=True)
class AccountHealth:
    """How a read of an account's next `TRIED_DAYS` went."""

    account: Account
    failure: Failure | None
    """Why its calendars could not even be listed."""
    readings: list[Reading]

    @property
    def trouble(self) -> str:
        return explain(self.failure, self.account.name) if self.failure else ""


@dataclass(frozen=True, slots=True)
class Hints:
    """What a year of an account's events shows that the owner should know, or set."""

    needs_addresses: bool
    """Its events have organisers, and none can be told to be the owner."""
    mostly_all_day: list[KnownCalendar]
    """These block whole days, and the owner has not said that they should."""
    unreadable: dict[KnownCalendar, str]


def calendars_of(accounts: Accounts, account: Account) -> list[KnownCalendar]:
    """Those that its provider listed last."""
    return [c for c in accounts.directory.calendars() if c.account.id == account.id and c.present]


async def refresh(accounts: Accounts, account: Account) -> Failure | None:
    """Register the account's calendars as they are now, or return why that failed."""
    try:
        await guarded(accounts.refresh(account), accounts.settings.read_deadline)
    except (ProviderError, OwnerError) as failure:
        return failure
    return None


async def refresh_all(accounts: Accounts) -> dict[Account, Failure]:
    """Refresh every account, and return the failures. One must not hide the others."""
    known = accounts.directory.accounts()
    failures = await asyncio.gather(*(refresh(accounts, account) for account in known))
    return {account: failure for account, failure in zip(known, failures, strict=True) if failure}


async def creates_calendars(accounts: Accounts, account: Account) -> bool:
    with suppress(ProviderError):
        return (await accounts.provider(account.provider)).info.creates_calendars
    return False


async def create_calendar(accounts: Accounts, account: Account, name: str) -> KnownCalendar:
    """Make an empty calendar at the account's service. No assistant sees it yet."""
    name = " ".join(tidied(name).split())
    if not 0 < len(name) <= 100 or any(unicodedata.category(c) in ("Cc", "Cs") for c in name):
        raise OwnerError("a calendar's name has 1 to 100 printable characters")
    if not (await accounts.provider(account.provider)).info.creates_calendars:
        raise OwnerError(f"the provider {account.provider} cannot make calendars")
    async with lease(accounts.store, f"new calendar {account.id}", wait=60):
        listed = await accounts.refresh(account)
        names = {c.key: tidied(c.name).casefold() for c in listed}
        for known in calendars_of(accounts, account):
            if name.casefold() in (names.get(known.key), known.name.casefold()):
                raise OwnerError(f"{known.calendar_id} has that name already: choose another")
        try:
            created = await accounts.create_calendar(account, name, secrets.token_hex(16))
        except Unavailable as error:
            if error.no_effect:
                raise
            raise OwnerError(
                f"it is not known whether the calendar was made ({error}). Trying again makes no "
                "second one"
            ) from None
    for known in calendars_of(accounts, account):
        if known.key == created.key:
            return known
    raise OwnerError("the calendar was made, but is not listed yet: run `kalender calendars` later")


async def check_account(
    accounts: Accounts, accesses: Accesses, account: Account, patience: float | None = None
) -> AccountHealth:
    """List and read its calendars, waiting `patience` seconds for one that is still loading.

    A calendar that is gone matters only while it is still shared.
    """
    failure = await refresh(accounts, account)
    shared = {calendar for access in accesses.all() for calendar in access.shares}
    calendars = [
        calendar
        for calendar in accounts.directory.calendars()
        if calendar.account.id == account.id and (calendar.present or calendar.id in shared)
    ]
    if failure:
        return AccountHealth(account, failure, [Reading(c, failure=failure) for c in calendars])
    window = _days(accounts, TRIED_DAYS)
    readings = await accounts.read(calendars, window)
    if patience and any(reading.listing.loading for reading in readings):
        readings = await accounts.read(calendars, window, deadline=patience)
    return AccountHealth(account, None, readings)


async def find_hints(accounts: Accounts, account: Account) -> Hints:
    """Read from a month ago to a year ahead. A calendar that fails gives no hint."""
    calendars = calendars_of(accounts, account)
    readings = await accounts.read(calendars, _days(accounts, 365, before=30))
    events = [event for reading in readings for event in reading.listing.events]
    people = (who for event in events for who in (event.organizer, *event.attendees))
    owner_known = any(c.addresses for c in calendars) or any(p and p.is_owner for p in people)
    return Hints(
        needs_addresses=not owner_known and any(event.organizer for event in events),
        mostly_all_day=[reading.known for reading in readings if _blocks_whole_days(reading)],
        unreadable={
            r.known: r.trouble for r in readings if has_faults(r) and not r.listing.loading
        },
    )


async def provider_advice(accounts: Accounts, account: Account) -> str:
    """Its provider's advice on the stored settings. What keeps that back, `refresh` reports."""
    with suppress(ProviderError, OwnerError):
        provider = await accounts.provider(account.provider)
        settings = setup.parse_settings(provider, setup.stored_settings(accounts, account))
        if "advise" in provider.implemented:
            return await guarded(provider.hooks.advise(settings=settings), 10)
    return ""


def describe_removal(
    accounts: Accounts, accesses: Accesses, account: Account, *, keep_copies: bool
) -> tuple[str, str]:
    """What goes with the account, and a sentence on what stays."""
    sharers = [
        access.name
        for access in accesses.all()
        if any(share.calendar.account.id == account.id for share in access.shares.values())
    ]
    shares = f"shares (with {', '.join(sharers)})" if sharers else "shares"
    stays = "Its events stay"
    if (folder := accounts.settings.home / "calendars" / account.name).exists():
        stays += f" in {folder}"
    if targets := ", ".join(sorted({s.target.calendar_id for s in syncs_of(accounts, account)})):
        copies = f"the copies that its syncs wrote to {targets}"
        stays += f", and so do {copies}" if keep_copies else f", but {copies} are deleted"
    return f"{account.name} with its credentials, {shares}, syncs and undo snapshots", f"{stays}."


def syncs_of(accounts: Accounts, account: Account) -> list[manage.Sync]:
    """The syncs from or to its calendars."""
    found = manage.find(accounts)
    return [
        sync for sync in found if account.id in (sync.source.account.id, sync.target.account.id)
    ]


async def remove_account(accounts: Accounts, account: Account, *, keep_copies: bool) -> list[str]:
    """Remove it, and first its syncs' copies. Returns a sentence on each sync's deleted copies.

    If copies cannot be deleted the account stays, since nothing else would know them.
    """
    said: list[str] = []
    for sync in [] if keep_copies else syncs_of(accounts, account):
        try:
            removal = await manage.remove(accounts, sync)
        except OwnerError as error:
            if not said:
                raise
            gone = f"The account stays, with {counted(len(said), 'sync')} removed"
            raise OwnerError(" ".join([f"{str(error).rstrip('.')}. {gone}.", *said])) from None
        deleted = f"Copies deleted from {sync.target.calendar_id}: {removal.copies}"
        said.append("; ".join([deleted, *removal.notes]) + ".")
    await setup.remove(accounts, account)
    return said


def has_faults(reading: Reading) -> bool:
    """Whether events were left out, and not just time that the source does not publish."""
    return bool(reading.listing.problems) or not all(g.unpublished for g in reading.listing.gaps)


def _blocks_whole_days(reading: Reading) -> bool:
    calendar, events = reading.calendar, reading.listing.events
    if calendar is None or reading.known.blocks:
        return False
    all_day = [event for event in events if event.all_day]
    return len(all_day) > len(events) / 2 and any(map(calendar.blocks_time, all_day))


def _days(accounts: Accounts, ahead: int, before: int = 0) -> Window:
    zone = accounts.settings.time_zone
    now = local_time(accounts.clock(), zone)
    return Window(now - timedelta(before), now + timedelta(ahead), zone)
