"""`kalender account`: logins at providers."""

from typing import get_args

import click

from kalender.accounts import discovery, setup
from kalender.accounts.discovery import is_secret
from kalender.accounts.hub import Accounts
from kalender.accounts.plugins import Provider
from kalender.accounts.records import Account
from kalender.actions.owner.accesses import watching_tool_lists
from kalender.actions.owner.accounts import (
    calendars_of,
    describe_removal,
    find_hints,
    provider_advice,
    remove_account,
)
from kalender.actions.owner.health import how_to_free_days, how_to_set_addresses
from kalender.app import Gateway
from kalender.cli.asking import agrees, at_terminal, confirm, yes_option
from kalender.cli.calendars import calendar_json, calendar_table
from kalender.cli.keys import complete_settings, parse_pairs
from kalender.cli.login import log_in
from kalender.cli.output import counted, json_option, note, print_json, progress, say, table
from kalender.cli.running import with_gateway
from kalender.errors import OwnerError
from kalender.provider import LoginMethod, ProviderError, mail_domain

_pairs_argument = click.argument("pairs", nargs=-1, metavar="[KEY=VALUE]...")
login_option = click.option(
    "--login",
    "method",
    type=click.Choice(get_args(LoginMethod), case_sensitive=False),
    help="How to log in, where the provider has a choice.",
)


@click.group()
def account() -> None:
    """Add, list, log in to and remove accounts."""


@account.command()
@click.argument("kind", metavar="PROVIDER")
@click.argument("name")
@_pairs_argument
@login_option
@json_option
@with_gateway
async def add(
    gateway: Gateway,
    kind: str,
    name: str,
    pairs: tuple[str, ...],
    method: LoginMethod | None,
    as_json: bool,
) -> None:
    """Add an account, and list its calendars.

    `kalender providers` lists each provider's keys, and what is missing is asked for.
    KEY=env:VAR reads a value from the environment, and KEY=file:PATH from a file. Every account
    takes addresses, your further mail addresses.
    """
    accounts, kind = gateway.accounts, kind.strip().lower()
    provider = await accounts.provider(kind)
    name = setup.check_name(accounts, name)
    values = parse_pairs(pairs)
    addresses = setup.parse_addresses(values.pop("addresses", ""))
    settings = complete_settings(provider, await _with_found(provider, values))
    try:
        credentials = await log_in(provider, settings, method)
        with progress(f"Looking for the calendars of {name}"):
            added = await setup.add(accounts, name, kind, settings, credentials, addresses)
    except ProviderError as error:
        raise OwnerError(f"{name} was not added: {error}") from None
    await _report(accounts, added, as_json)
    if not as_json:
        say("", "No assistant sees them until you share them: `kalender access create --help`.")


@account.command()
@click.argument("name")
@_pairs_argument
@login_option
@json_option
@with_gateway
async def login(
    gateway: Gateway, name: str, pairs: tuple[str, ...], method: LoginMethod | None, as_json: bool
) -> None:
    """Log in anew, or change an account's keys. Its shares stay."""
    accounts = gateway.accounts
    old = accounts.directory.account(name)
    provider = await accounts.provider(old.provider)
    fields = provider.info.settings.model_fields
    values = parse_pairs(pairs)
    passwords = [k for k, f in fields.items() if is_secret(f) and not provider.info.login_methods]
    if not values and at_terminal():
        values = dict.fromkeys(passwords, "")  # Asking for these again is all that a login is.
    addresses = setup.parse_addresses(values.pop("addresses", " ".join(old.addresses)))
    stored = {k: v for k, v in setup.stored_settings(accounts, old).items() if k in fields}
    settings = complete_settings(provider, stored | values)
    try:
        credentials = await log_in(provider, settings, method)
        with progress(f"Looking for the calendars of {old.name}"):
            renewed = await setup.renew(accounts, old, settings, credentials, addresses)
    except ProviderError as error:
        hint = f". To give a new one, add {passwords[0]}=…" if passwords and not values else ""
        raise OwnerError(f"{old.name} is left as it was: {error}{hint}") from None
    await _report(accounts, renewed, as_json)


@account.command("list")
@json_option
@with_gateway
async def list_(gateway: Gateway, as_json: bool) -> None:
    """List the accounts, without contacting them."""
    accounts = gateway.accounts
    known = accounts.directory.accounts()
    if as_json:
        print_json([account_json(accounts, each) for each in known])
        return
    rows = (
        (a.name, a.provider, str(len(calendars_of(accounts, a))), ", ".join(sorted(a.addresses)))
        for a in known
    )
    headers = ("Account", "Provider", "Calendars", "Addresses")
    table(headers, rows, "There is no account yet: add one with `kalender setup`.")


@account.command()
@click.argument("name")
@click.option("--remove-copies", is_flag=True, help="First delete the copies of its syncs.")
@yes_option
@json_option
@with_gateway
async def remove(
    gateway: Gateway, name: str, remove_copies: bool, yes: bool, as_json: bool
) -> None:
    """Remove an account with its credentials, shares, syncs and undo snapshots."""
    found = gateway.accounts.directory.account(name)
    keep = not remove_copies
    goes, stays = describe_removal(gateway.accounts, gateway.accesses, found, keep_copies=keep)
    if not yes:
        confirm(f"Remove {goes}? {stays}")
    tell = note if as_json else say
    with watching_tool_lists(gateway.accesses, tell):
        deleted = await remove_account(gateway.accounts, found, keep_copies=keep)
        tell(f"Removed {goes}.", stays, *deleted)
    if as_json:
        print_json({"account": found.name, "removed": True})


async def _with_found(provider: Provider, given: dict[str, str]) -> dict[str, str]:
    """The given keys and those that the provider finds from them, which are shown before use."""
    typed = {key: value for key, value in given.items() if value}
    mail = ""
    if "url" in discovery.missing_keys(provider, typed):
        mail = discovery.mail_address_in(typed.get("username", ""))
    if mail:
        typed["username"] = given["username"] = mail
    with progress("Looking for the server"):
        found = await discovery.suggest_settings(provider, typed)
    if found is None:
        if mail:
            note(f"{mail_domain(mail)} does not say where its calendars are.")
        return given
    new = {key: value for key, value in found.settings.items() if key not in typed}
    pairs = " ".join(f"{key}={value}" for key, value in new.items())
    if found.question and not at_terminal():
        raise OwnerError(f"{found.question} There is no terminal to ask at: if so, add {pairs}")
    if found.question and not agrees(found.question):
        return given
    if new:
        note(f"Found {pairs}")
    if at_terminal() and discovery.missing_keys(provider, typed | new):
        note(*found.guide)
    return given | new


def account_json(accounts: Accounts, account: Account) -> dict[str, object]:
    return {
        "name": account.name,
        "provider": account.provider,
        "addresses": sorted(account.addresses),
        "calendars": calendar_json(calendars_of(accounts, account)),
    }


async def _report(accounts: Accounts, account: Account, as_json: bool) -> None:
    """Show an account that has just logged in, and what the owner should set for it."""
    if as_json:
        print_json(account_json(accounts, account))
    else:
        calendars = calendars_of(accounts, account)
        say(f"{account.name} has {counted(len(calendars), 'calendar')}.", "")
        calendar_table(calendars, "`kalender calendars` finds those that appear later.")
    await note_hints(accounts, account, ask=at_terminal() and not as_json)


async def note_hints(accounts: Accounts, account: Account, *, ask: bool = False) -> None:
    """Say what the owner should know or set for an account, and with `ask` offer to set it."""
    if advice := await provider_advice(accounts, account):
        note("", f"Note: {advice}")
    with progress("Looking at its events"):
        hints = await find_hints(accounts, account)
    if hints.needs_addresses:
        note("", f"Note: {how_to_set_addresses(account)}.")
    for calendar in hints.mostly_all_day:
        note("", f"Note on {calendar.calendar_id}: {how_to_free_days(calendar)}.")
        if ask and agrees("Let its all-day events leave you free now?"):
            await accounts.directory.customise(calendar, blocks="all-day-free")
