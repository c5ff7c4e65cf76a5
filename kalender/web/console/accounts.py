"""Accounts: their health, adding one, logging in anew, and removing one."""

import asyncio
from typing import Literal, get_args
from urllib.parse import quote

from starlette.datastructures import FormData
from starlette.responses import Response

from kalender.accounts import discovery, plugins, setup
from kalender.accounts.plugins import Provider
from kalender.accounts.records import Account, Blocks
from kalender.actions.owner.accounts import (
    check_account,
    create_calendar,
    creates_calendars,
    describe_removal,
    find_hints,
    provider_advice,
    remove_account,
    syncs_of,
)
from kalender.provider import Credentials, ProviderError, Suggestion
from kalender.web.console import settings_form
from kalender.web.console.request import FAILURES, ConsoleRequest

_BLOCKS: tuple[Blocks | Literal["default"], ...] = (*get_args(Blocks), "default")


async def overview(request: ConsoleRequest) -> Response:
    accounts, accesses = request.gateway.accounts, request.gateway.accesses
    known = accounts.directory.accounts()
    tried = await asyncio.gather(*(check_account(accounts, accesses, each) for each in known))
    providers, broken = {}, {}
    for name in plugins.names():
        try:
            providers[name] = (await accounts.provider(name)).info
        except ProviderError as error:
            broken[name] = error
    return request.page("accounts", accounts=tried, providers=providers, broken=broken)


async def show(request: ConsoleRequest) -> Response:
    accounts, accesses = request.gateway.accounts, request.gateway.accesses
    account = accounts.directory.account(request.value("account"))
    health = await check_account(accounts, accesses, account)
    return request.page(
        "account",
        health=health,
        hints=None if health.failure else await find_hints(accounts, account),
        advice=await provider_advice(accounts, account),
        removal=describe_removal(accounts, accesses, account, keep_copies=False),
        creates=await creates_calendars(accounts, account),
        syncs=syncs_of(accounts, account),
    )


async def show_form(request: ConsoleRequest, found: Suggestion | None = None) -> Response:
    old, provider = await _subject(request)
    model = provider.info.settings
    stored = setup.stored_settings(request.gateway.accounts, old) if old else {}
    return request.page(
        "account_form",
        old=old,
        info=provider.info,
        action=f"/accounts/{quote(old.name)}/login"
        if old
        else f"/providers/{quote(request.value('provider'))}",
        inputs=settings_form.inputs(model, stored),
        stored=set(stored),
        findable=not old and "suggest_settings" in provider.implemented,
        found=found,
        addresses=_addresses(old),
    )


async def submit(request: ConsoleRequest) -> Response:
    accounts = request.gateway.accounts
    old, provider = await _subject(request)
    model, methods = provider.info.settings, provider.info.login_methods
    name = old.name if old else setup.check_name(accounts, request.value("name"))
    stored = setup.stored_settings(accounts, old) if old else {}
    typed = settings_form.sent(request, model, stored)
    found = None if old else await discovery.suggest_settings(provider, typed)
    if found and found.settings.keys() - typed.keys():
        # The owner sees what was found before a password goes there.
        filled = {f"setting:{key}": value for key, value in {**found.settings, **typed}.items()}
        request.form = FormData({**request.form, **filled})
        return await show_form(request, found)
    settings = setup.parse_settings(
        provider, settings_form.with_stored_secrets(model, typed, stored)
    )
    addresses = setup.parse_addresses(request.merged("addresses", _addresses(old)))

    async def save(credentials: Credentials) -> Account:
        if old:
            return await setup.renew(accounts, old, settings, credentials, addresses)
        return await setup.add(
            accounts, name, request.value("provider"), settings, credentials, addresses
        )

    if not methods:
        return _saved(request, await save({}))
    method = request.value("method")
    origin = request.params, FormData([*request.form.multi_items(), ("place", request.path)])
    login_id = await request.site.logins.begin(provider, settings, method, save, origin)
    return request.redirect(f"/logins/{login_id}")


async def show_login(request: ConsoleRequest) -> Response:
    """The wait for a provider's login. One that has failed leads back into its form."""
    login = request.site.logins.get(request.value("id"))
    if not login.task.done():
        return request.page("provider_login", login=login)
    try:
        return _saved(request, login.task.result())
    except FAILURES as error:
        request.error, (request.params, request.form) = error, login.origin
        return await show_form(request)


async def follow_login(request: ConsoleRequest) -> Response:
    login, pasted = request.site.logins.get(request.value("id")), "address" in request.form
    if pasted:
        login.pending.paste(request.value("address"))
    await asyncio.wait([login.task], timeout=30 if pasted else 3)
    return request.redirect(f"{request.path}?waited=yes")


async def customise(request: ConsoleRequest) -> Response:
    calendar = request.directory.one(request.value("calendar"))
    blocks = next((b for b in _BLOCKS if b == request.edited("blocks")), None)
    name, slug, of = (request.edited(field) for field in ("title", "slug", "of"))
    if any(value is not None for value in (name, slug, blocks, of)):
        await request.directory.customise(calendar, name=name, slug=slug, blocks=blocks, of=of)
    return request.redirect(f"/accounts/{quote(calendar.account.name)}", "The calendar is saved.")


async def add_calendar(request: ConsoleRequest) -> Response:
    account = request.directory.account(request.value("account"))
    created = await create_calendar(request.gateway.accounts, account, request.value("name"))
    said = f"The calendar {created.calendar_id} is made. No assistant sees it until you share it."
    return request.redirect(f"/accounts/{quote(account.name)}", said)


async def remove(request: ConsoleRequest) -> Response:
    account = request.directory.account(request.value("account"))
    keep = bool(request.value("keep_copies"))
    said = await remove_account(request.gateway.accounts, account, keep_copies=keep)
    return request.redirect(
        "/accounts", " ".join([f"The account {account.name} is removed.", *said])
    )


async def _subject(request: ConsoleRequest) -> tuple[Account | None, Provider]:
    """The account that the form renews, unless it adds one, and the provider."""
    accounts, path = request.gateway.accounts, request.params
    old = accounts.directory.account(path["account"]) if "account" in path else None
    return old, await accounts.provider(old.provider if old else path["provider"])


def _addresses(account: Account | None) -> str:
    return ", ".join(sorted(account.addresses)) if account else ""


def _saved(request: ConsoleRequest, account: Account) -> Response:
    return request.redirect(
        f"/accounts/{quote(account.name)}", f"The account {account.name} is connected."
    )
