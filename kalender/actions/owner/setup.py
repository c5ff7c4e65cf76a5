"""From a pasted address to connected assistants, for `kalender setup` and the console.

`find` gives a draft of an account, `try_draft` logs in with it, and `offer` says who could see it.
None of them stores anything. Only `finish` does, so leaving at any question changes nothing.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

from pydantic import BaseModel

from kalender.accounts import discovery, plugins, setup
from kalender.accounts.discovery import host_of, is_secret
from kalender.accounts.hub import Accounts
from kalender.accounts.plugins import Provider
from kalender.accounts.records import Account
from kalender.actions.owner import clients
from kalender.actions.owner.accesses import format_share, watching_tool_lists
from kalender.actions.owner.accounts import calendars_of
from kalender.errors import OwnerError
from kalender.gate.access import Access, Share
from kalender.provider import Calendar, Certainty, Credentials, Suggestion, mail_domain
from kalender.store.lease import lease

CHOICES = {
    "busy": "only when something is on",
    "title": "also each event's title",
    "details": "also place, notes and people",
    "create": "details, and it may add events and edit those",
    "nothing": "share nothing, and connect no assistant",
}
"""What assistants may be given. The first is the default."""

_GENERAL_ACCESS = "assistant"


class Gateway(clients.Gateway, Protocol):
    """What is used here of the open home."""

    @property
    def accounts(self) -> Accounts: ...


@dataclass(frozen=True)
class Clues:
    """What the owner has given so far, which was not enough to find the provider."""

    mail: str = ""
    link: str = ""

    @classmethod
    def of(cls, text: str, earlier_mail: str) -> "Clues":
        return cls(text if mail_domain(text) else earlier_mail, text if host_of(text) else "")


class NotRecognised(OwnerError):
    """No provider is sure of an address. The next call of `find` takes its `clues`."""

    def __init__(self, message: str, clues: Clues) -> None:
        super().__init__(message)
        self.clues = clues


@dataclass(frozen=True)
class Draft:
    """An account as far as it is known."""

    provider: Provider
    service: str
    values: Mapping[str, Any]
    """Its settings, as typed. They may hold secrets."""
    guide: Sequence[str] = ()
    mail: str = ""
    question: str = ""
    """If set, the owner must say yes to it before `values` are used."""
    host: str = ""
    """The service's own, which gets the password unless the settings name another."""

    @property
    def missing(self) -> list[str]:
        return discovery.missing_keys(self.provider, self.values)

    @property
    def shown(self) -> dict[str, Any]:
        """Its settings that are no secret, as the provider reads them: a host becomes a link."""
        fields, values = self.provider.info.settings.model_fields, self.values
        with suppress(OwnerError):
            filled = dict.fromkeys(self.missing, "missing") | dict(values)
            values = setup.given_values(setup.parse_settings(self.provider, filled))
        return {k: values[k] for k in self.values if k in fields and not is_secret(fields[k])}

    @property
    def hosts(self) -> list[str]:
        return list(dict.fromkeys(filter(None, map(host_of, self.shown.values()))))

    @property
    def destination(self) -> str:
        """Where a password will go."""
        return ", ".join(self.hosts) or self.host or self.service

    def with_values(self, values: Mapping[str, Any]) -> "Draft":
        return replace(self, values={**self.values, **values})


@dataclass(frozen=True)
class Tried:
    """A login that works, and is not stored yet."""

    draft: Draft
    settings: BaseModel
    credentials: Credentials
    calendars: Sequence[Calendar]


@dataclass(frozen=True)
class Recipient:
    """An assistant to share with."""

    name: str
    """Of its access, which may not exist yet."""
    found: clients.Client | None = None
    """Its client, if that is on this machine."""
    connects: bool = False
    """That client's file is to get an entry."""
    has: Sequence[Share] = ()
    """What its access sees already."""

    @property
    def how(self) -> str:
        """What a yes means for it."""
        if not self.found:
            return "every assistant that is, or will be, connected to this access"
        if not self.connects:
            return f"{self.found.title}, which is connected already"
        also = f", and also gives it {', '.join(map(format_share, self.has))}" if self.has else ""
        return f"connects {self.found.title} in {self.found.file()}{also}"


@dataclass(frozen=True)
class Offer:
    """What the last question is about."""

    mends: Account | None
    recipients: Sequence[Recipient]

    @property
    def default(self) -> str:
        """The owner may have kept an existing account from these assistants on purpose."""
        return "nothing" if self.mends else next(iter(CHOICES))


@dataclass
class Outcome:
    account: Account
    mended: bool
    accesses: list[Access] = field(default_factory=list)
    """Those that were shared with or connected."""
    said: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    """Why an assistant was not connected."""


def is_first_visit(accounts: Accounts) -> bool:
    """Whether the owner has added nothing. A first start makes `local`, with no settings."""
    found = accounts.directory.accounts()
    return not any(each.name != "local" or setup.stored_settings(accounts, each) for each in found)


async def find(accounts: Accounts, pasted: str, clues: Clues) -> Draft:
    """The draft for a mail address, link, path or provider's name. Raises `NotRecognised`."""
    if (name := pasted.strip().lower()) in plugins.names():
        provider = await accounts.provider(name)
        found = await discovery.claim(accounts, name, clues.link or clues.mail, look_up=False)
        return _draft(accounts, provider, None if found and found.problem else found, clues.mail)
    text = discovery.tidy_address(pasted)
    clues = Clues.of(text, clues.mail)
    claims = await discovery.recognise(accounts, text)
    problem = next((claim.problem for claim in claims.values() if claim.problem), "")
    if len(claims) == 1 and not problem:
        ((name, claim),) = claims.items()
        if claim.certainty > Certainty.GUESSED or text != clues.mail:
            return _draft(accounts, await accounts.provider(name), claim, clues.mail)
    names = ", ".join(claims if claims and clues.link else plugins.names())
    if problem:
        message = problem
    elif clues.link:
        message = f"{host_of(text)} does not answer as a calendar service. Check the link. If it "
        message += f"is right, name its provider to learn what is wrong: {names}. A server that "
        message += "you log in to is caldav, and a link to subscribe to is feed."
    elif text and text == clues.mail:
        message = f"{mail_domain(text)} does not say where its calendars are. Give the web address "
        message += "at which you open your calendar, or a calendar's link, or name the provider: "
        message += f"{names}."
    else:
        message = "That is no mail address, link or path. Give one such as you@example.org or "
        message += f"https://cloud.example.org, or name the provider: {names}."
    unsure = all(claim.certainty < Certainty.KNOWN for claim in claims.values())
    is_address = text and text in (clues.mail, clues.link)
    if unsure and is_address and (absent := plugins.missing_for(text)):
        try:
            await accounts.provider(absent)
        except plugins.PluginError as how_to_install:
            message = str(how_to_install)
    raise NotRecognised(message, clues)


def settings_of(accounts: Accounts, draft: Draft) -> BaseModel:
    """The draft's settings, on top of those of an account that has the same login."""
    settings = setup.parse_settings(draft.provider, draft.values)
    if not draft.provider.info.login_methods:
        for _, stored in _accounts_of(accounts, draft.provider):
            if _same_user(stored, settings):
                values = {**setup.given_values(stored), **draft.values}
                return setup.parse_settings(draft.provider, values)
    return settings


async def try_draft(
    accounts: Accounts, draft: Draft, settings: BaseModel, credentials: Credentials
) -> Tried:
    name = _free_name(accounts, draft)
    found = await setup.try_login(accounts, name, draft.provider, settings, credentials)
    return Tried(draft, settings, *found)


def offer(gateway: Gateway, tried: Tried, asked: str = "", *, connect: bool = True) -> Offer:
    """Who lacks the account or a connection. `asked` names an access that is connected already.

    Other accesses are left alone once they have a share or the owner has an account. So is any
    that has expired, or whose link people may read.
    """
    accounts, first = gateway.accounts, is_first_visit(gateway.accounts)
    known = {access.name: access for access in gateway.accesses.all()}
    found: dict[str, Recipient] = {}
    for client in clients.installed() if connect else ():
        name = clients.connection(gateway, client).access
        # A client may reach its access in a way that its file does not show, as by the bundle.
        reached = client.name in known and (known[client.name].last_used or client.name == asked)
        recipient = Recipient(name or client.name, client, connects=not (name or reached))
        found.setdefault(recipient.name, recipient)
    for name, access in known.items():
        general = name == _GENERAL_ACCESS and (first or access.last_used)
        if name == asked or general or (first and not access.shares):
            found.setdefault(name, Recipient(name))
    found = found or {_GENERAL_ACCESS: Recipient(_GENERAL_ACCESS)}

    mends, recipients = _same_account(accounts, tried), []
    for name, recipient in found.items():
        old = known.get(name)
        if old and (old.link_created or not gateway.accesses.active(old.id)):
            continue
        has = list(old.shares.values()) if old else []
        if recipient.connects or not (mends and _sees(has, mends)):
            recipients.append(replace(recipient, has=has))
    return Offer(mends, recipients)


async def finish(
    gateway: Gateway,
    tried: Tried,
    choice: str,
    recipients: Sequence[Recipient],
    kept_back: Collection[str] = (),
) -> Outcome:
    """Store or mend the account, share it but for the keys `kept_back`, and connect the clients.

    An access that sees any of the account's calendars keeps exactly the shares that it has.
    """
    if choice not in CHOICES:
        raise OwnerError(f"choose what to share: {', '.join(CHOICES)}")
    accounts, accesses = gateway.accounts, gateway.accesses
    async with lease(accounts.store, "setup", wait=150):
        outcome = await _store(accounts, tried)
        words = ["details", "create"] if choice == "create" else [choice]
        calendars = [c for c in calendars_of(accounts, outcome.account) if c.key not in kept_back]
        for recipient in [] if choice == "nothing" else recipients:
            shares = [Share.parse(c, words if c.writable else words[:1]) for c in calendars]
            access = next((a for a in accesses.all() if a.name == recipient.name), None)
            if access is None:
                await accesses.create(recipient.name, shares)
            elif not _sees(access.shares.values(), outcome.account):
                with watching_tool_lists(accesses, outcome.said.append):
                    await accesses.share(access, shares)
            outcome.accesses.append(access := accesses.named(recipient.name))
            if recipient.connects and (client := recipient.found):
                try:
                    outcome.said += (await clients.write(gateway, client, access)).said
                except OwnerError as error:
                    outcome.problems.append(f"{client.title} is not connected: {error}")
    return outcome


def _draft(accounts: Accounts, provider: Provider, found: Suggestion | None, mail: str) -> Draft:
    info, found = provider.info, found or Suggestion(certainty=Certainty.GUESSED)
    own = {"username": mail} if mail and "username" in info.settings.model_fields else {}
    values, guide = own | dict(found.settings), found.guide or info.guide
    # The app that an account of this address logs in with need not be registered again.
    for account, stored in _accounts_of(accounts, provider) if info.login_methods else ():
        if any(c.default and mail.lower() in c.addresses for c in calendars_of(accounts, account)):
            values, guide = setup.given_values(stored), ()
    service = found.service or info.name
    return Draft(provider, service, values, guide, mail, found.question, found.host)


async def _store(accounts: Accounts, tried: Tried) -> Outcome:
    draft, login = tried.draft, (tried.settings, tried.credentials)
    # Whoever logs in at a provider's own page may be someone else than the address said.
    named = draft.mail and not draft.provider.info.login_methods
    addresses = frozenset([draft.mail.lower()] if named else [])
    if old := _same_account(accounts, tried):
        return Outcome(await setup.renew(accounts, old, *login, old.addresses | addresses), True)
    name = _free_name(accounts, draft)
    added = await setup.add(
        accounts, name, draft.provider.info.name, *login, addresses, tried.calendars
    )
    return Outcome(added, False)


def _same_account(accounts: Accounts, tried: Tried) -> Account | None:
    """The stored account that this login is for, if there is one."""
    provider, settings = tried.draft.provider, tried.settings
    for account, stored in _accounts_of(accounts, provider):
        had = calendars_of(accounts, account)
        if not provider.info.login_methods:
            # One host may have several servers, each with a user of that name.
            overlap = {c.key for c in had} & {c.key for c in tried.calendars}
            if _login(stored) == _login(settings) or (overlap and _same_user(stored, settings)):
                return account
        elif {c.key for c in had if c.default} & {c.key for c in tried.calendars if c.default}:
            if stored != settings and not any(tried.draft.mail.lower() in c.addresses for c in had):
                raise OwnerError(
                    f"that login is the account {account.name}, which has other settings: to "
                    f"change them, run `kalender account login {account.name}`"
                )
            return account
    return None


def _accounts_of(accounts: Accounts, provider: Provider) -> list[tuple[Account, BaseModel]]:
    """The provider's accounts with their settings, as far as those are still valid."""
    found = []
    for account in accounts.directory.accounts():
        if account.provider == provider.info.name:
            with suppress(OwnerError):
                stored = setup.stored_settings(accounts, account)
                found.append((account, setup.parse_settings(provider, stored)))
    return found


def _login(settings: BaseModel) -> dict[str, str]:
    """What tells one account from another: its main settings, less a password."""
    fields, values = type(settings).model_fields, setup.given_values(settings)
    main = [key for key, each in fields.items() if each.is_required()] or list(fields)[:1]
    named = {key: str(values.get(key)) for key in main}
    return {k: v for k, v in named.items() if not is_secret(fields[k]) or host_of(v)}


def _same_user(one: BaseModel, other: BaseModel) -> bool:
    """Behind a password, any link to a server will do, and a name with or without its domain."""
    first, second = _login(one), _login(other)
    if not any(is_secret(f) and key not in first for key, f in type(one).model_fields.items()):
        return first == second
    pairs = ([host_of(v) or v.casefold() for v in (first[k], second.get(k, ""))] for k in first)
    return all(a in (b, b.partition("@")[0]) or b == a.partition("@")[0] for a, b in pairs)


def _free_name(accounts: Accounts, draft: Draft) -> str:
    word = "-".join(re.findall(r"\w+", draft.service.casefold()))[:32].strip("-")
    word = word if re.match(r"[^\W\d]", word) else draft.provider.info.name
    taken = {account.name.casefold() for account in accounts.directory.accounts()}
    names = (word, *(f"{word}-{number}" for number in range(2, len(taken) + 2)))
    return next(name for name in names if name not in taken)


def _sees(shares: Collection[Share], account: Account) -> bool:
    return any(share.calendar.account.id == account.id for share in shares)
