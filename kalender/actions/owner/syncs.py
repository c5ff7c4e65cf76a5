"""Previewing a sync that is to show more, and the fate of a revoked access's syncs."""

from dataclasses import replace
from typing import Literal, get_args

from kalender.accounts.hub import Accounts
from kalender.errors import OwnerError
from kalender.gate.access import Access
from kalender.gate.accesses import Accesses
from kalender.hours import WHOLE_DAY
from kalender.sync import manage
from kalender.sync.run import Run

Fate = Literal["keep", "remove", "stop"]

FATES: tuple[Fate, ...] = get_args(Fate)


def may_show_more(old: manage.Rules, new: manage.Rules) -> bool:
    """Whether the new rules may copy more events, or more of one."""
    return (
        old.is_below(new)
        or not set(new.weekdays) <= set(old.weekdays)
        or not set(new.skip) >= set(old.skip)
        or old.hours not in (new.hours, WHOLE_DAY)
    )


async def preview_change(
    accounts: Accounts, sync: manage.Sync, rules: manage.Rules
) -> manage.Report:
    """What the next run would write under these rules. Nothing is stored or written."""
    return await Run(accounts, replace(sync, stored_rules=rules.dumps()), dry_run=True).carry_out()


async def revoke(
    accounts: Accounts, accesses: Accesses, access: Access, syncs: Fate = "stop"
) -> list[str]:
    """Revoke an access, and return a sentence on each of its syncs. No calendar can delay it."""
    found = manage.of_access(accounts, access.id)
    await accesses.revoke(access)
    return [await settle(accounts, sync, syncs) for sync in found]


async def settle(accounts: Accounts, sync: manage.Sync, fate: Fate) -> str:
    """Give a sync its fate, and say so. `sync` was loaded before its access was revoked."""
    if fate == "keep":
        await manage.keep(accounts, sync)
        return f"The sync {sync.name} is now yours, at the level {sync.rules.level}."
    if fate == "stop":
        return f"The sync {sync.name} has stopped, and its copies stay: {sync.how_to_settle}."
    try:
        removal = await manage.remove(accounts, sync)
    except OwnerError as error:
        return f"The sync {sync.name} could not be removed: {error}."
    removed = f"The sync {sync.name} is removed, with its copies ({removal.copies})."
    return " ".join([removed, *(f"Note: {note}." for note in removal.notes)])
