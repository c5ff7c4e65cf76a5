"""Trying a login, adding an account, logging in to it anew, and removing it."""

import re
import tempfile
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import BaseModel, SecretStr, ValidationError
from pydantic_core import to_jsonable_python
from sqlalchemy import delete, insert, select, update
from sqlalchemy.exc import IntegrityError

from kalender.accounts import approvals
from kalender.accounts.directory import WORD, tidied
from kalender.accounts.hooks import AccountHooks
from kalender.accounts.hub import Accounts
from kalender.accounts.plugins import Provider
from kalender.accounts.records import Account
from kalender.accounts.session import guarded
from kalender.errors import OwnerError
from kalender.provider import AccountContext, Calendar, Credentials, ProviderError
from kalender.store import Store, new_id
from kalender.store.tables.core import accounts as table


def check_name(accounts: Accounts, name: str) -> str:
    """The name as it will be stored, if it is free and well-formed."""
    name = tidied(name)
    if not WORD.fullmatch(name):
        raise OwnerError(
            "an account's name is one word of up to 48 letters, digits, dots, hyphens and "
            "underscores, such as `work`"
        )
    # The name becomes a folder's, and some file systems ignore case.
    if any(name.casefold() == known.name.casefold() for known in accounts.directory.accounts()):
        raise _taken(name)
    return name


def parse_settings(provider: Provider, values: Mapping[str, Any]) -> BaseModel:
    """The provider's settings, or an `OwnerError` that names each key at fault."""
    model = provider.info.settings
    if unknown := sorted(values.keys() - model.model_fields.keys()):
        keys = ", ".join([*model.model_fields, "addresses"])
        raise OwnerError(f"{provider.info.name} has no key {unknown[0]}; its keys are {keys}")
    try:
        return model(**values)
    except ValidationError as error:
        faults = (
            ": ".join([*map(str, fault["loc"][:1]), fault["msg"].removeprefix("Value error, ")])
            for fault in error.errors()
        )
        raise OwnerError("; ".join(faults)) from None


def parse_addresses(typed: str) -> frozenset[str]:
    """Mail addresses in lower case, from a list with commas, semicolons or spaces."""
    addresses = {part.lower().removeprefix("mailto:") for part in re.findall(r"[^\s,;]+", typed)}
    for address in addresses:
        if not re.fullmatch(r"[^@<>]+@[^@<>]+", address):
            raise OwnerError(f"addresses: {address} is no mail address; separate them by commas")
    return frozenset(addresses)


def stored_settings(accounts: Accounts, account: Account) -> dict[str, Any]:
    """What the owner gave, secrets included."""
    store = accounts.store
    (row,) = store.read(select(table.c.settings).where(table.c.id == account.id))
    return dict(store.vault.unseal(row.settings))


def given_values(settings: BaseModel) -> dict[str, Any]:
    """The keys that the owner set, secrets included, as they are stored."""
    given = {
        key: value.get_secret_value() if isinstance(value, SecretStr) else value
        for key, value in settings
        if key in settings.model_fields_set
    }
    return dict(to_jsonable_python(given))


async def try_login(
    accounts: Accounts, name: str, provider: Provider, settings: BaseModel, credentials: Credentials
) -> tuple[Credentials, list[Calendar]]:
    """List an account's calendars and store nothing. Returns its credentials as they then are."""

    async def renew(refresh: Callable[[Credentials], Awaitable[Credentials]]) -> Credentials:
        nonlocal credentials
        credentials = await refresh(credentials)
        return credentials

    hooks = AccountHooks(provider)
    with tempfile.TemporaryDirectory(prefix="kalender-") as folder:
        context = AccountContext(
            name=name,
            zone=accounts.settings.time_zone,
            addresses=frozenset(),
            folder=Path(folder, name),
            credentials=credentials,
            read_deadline=accounts.settings.read_deadline,
            renew=renew,
            ask=partial(approvals.ask, accounts.store.vault, name),
        )
        await guarded(hooks.open(settings, context, first_time=True), 60)
        try:
            calendars = await guarded(hooks.list_calendars(), 120)
        finally:
            with suppress(ProviderError):
                await guarded(hooks.close(), 5)
    return credentials, calendars


async def add(
    accounts: Accounts,
    name: str,
    provider: str,
    settings: BaseModel,
    credentials: Credentials,
    addresses: frozenset[str] = frozenset(),
    listed: Sequence[Calendar] | None = None,
) -> Account:
    """Store an account and register its calendars. If they cannot be listed, nothing is kept.

    With those that `try_login` has `listed`, the service is not waited for again.
    """
    account = Account(new_id(), check_name(accounts, name), provider, addresses, new_id())
    values = _columns(accounts.store, account, settings, credentials)
    try:
        await accounts.store.write(
            insert(table).values(id=account.id, name=account.name, provider=provider, **values)
        )
    except IntegrityError:
        raise _taken(name) from None
    try:
        if listed is None:
            await accounts.refresh(account, first_time=True)
        else:
            await accounts.adopt(account, listed)
    except BaseException:
        await remove(accounts, account)
        raise
    return account


async def renew(
    accounts: Accounts,
    old: Account,
    settings: BaseModel,
    credentials: Credentials,
    addresses: frozenset[str],
) -> Account:
    """Replace an account's login, keeping its calendars and shares. A bad one changes nothing."""
    account = Account(old.id, old.name, old.provider, addresses, new_id())
    values = _columns(accounts.store, account, settings, credentials)
    this = table.c.id == old.id
    (before,) = accounts.store.read(select(*(table.c[name] for name in values)).where(this))
    await accounts.store.write(update(table).where(this).values(values))
    try:
        await accounts.refresh(account)
    except BaseException:
        await accounts.store.write(update(table).where(this).values(before._asdict()))
        raise
    return account


async def remove(accounts: Accounts, account: Account) -> None:
    """Its credentials, shares, syncs and undo snapshots go with it. Its events stay."""
    await accounts.store.write(delete(table).where(table.c.id == account.id))
    await accounts.tidy()


def _columns(
    store: Store, account: Account, settings: BaseModel, credentials: Credentials
) -> dict[str, Any]:
    return {
        "settings": store.vault.seal(given_values(settings)),
        "credentials": store.vault.seal(dict(credentials)),
        "addresses": " ".join(sorted(account.addresses)),
        "revision": account.revision,
    }


def _taken(name: str) -> OwnerError:
    return OwnerError(
        f"there is an account {name} already: choose another name, or use `kalender account login`"
    )
