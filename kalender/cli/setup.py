"""`kalender setup`: from an address to a first agenda, by a few questions."""

import re
import shutil
import signal
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from datetime import timedelta

import click

from kalender.accounts import plugins
from kalender.accounts.discovery import host_of, is_secret, tidy_address
from kalender.accounts.hub import Accounts
from kalender.actions.owner.accesses import format_share
from kalender.actions.owner.setup import (
    CHOICES,
    Clues,
    Draft,
    NotRecognised,
    Offer,
    Outcome,
    Recipient,
    Tried,
    find,
    finish,
    offer,
    settings_of,
    try_draft,
)
from kalender.actions.ranges import read_range
from kalender.actions.read import read
from kalender.app import Gateway
from kalender.cli.account import account_json, login_option, note_hints
from kalender.cli.agenda import agenda
from kalender.cli.asking import answer, at_terminal, handling
from kalender.cli.keys import parse_pairs
from kalender.cli.login import log_in
from kalender.cli.output import counted, json_option, note, print_json, progress, say
from kalender.cli.running import owner_settings, run
from kalender.errors import OwnerError
from kalender.provider import LoginMethod, LoginRequired, ProviderError, mail_domain

_PAIR = re.compile(r"\s*[\w-]+=")
_YES, _NO = ("y", "yes"), ("n", "no", "none")


@click.command()
@click.argument("words", nargs=-1, metavar="[ADDRESS] [KEY=VALUE]...")
@login_option
@json_option
@click.pass_context
def setup(
    context: click.Context, words: tuple[str, ...], method: LoginMethod | None, as_json: bool
) -> None:
    """Add your calendars and connect your assistants, in a few questions.

    ADDRESS is a mail address, a link, a path or a provider's name. KEY=VALUE is a setting of the
    account, as for `account add`. Nothing is stored before the last answer.
    """
    address = "" if not words or _PAIR.match(words[0]) else words[0]
    given = parse_pairs(words[1:] if address else words)
    viewers: list[str | None] = []

    async def set_up(gateway: Gateway) -> None:
        tried = await _log_in(gateway.accounts, address, given, method)
        choice, recipients = _ask_to_share(tried, offer(gateway, tried))
        with _uninterrupted(), progress("Saving"):
            outcome = await finish(gateway, tried, choice, recipients)
        if as_json:
            print_json(await _described(gateway, outcome))
            return
        _report(outcome, recipients)
        if not tried.calendars and tried.draft.provider.info.creates_calendars:
            say(f"To make a calendar: `kalender calendar create {outcome.account.name} NAME`.")
        await note_hints(gateway.accounts, outcome.account)
        if tried.calendars:
            viewers.append(outcome.accesses[0].name if outcome.accesses else None)

    run(owner_settings(), set_up)
    for name in viewers:
        say("", f"The next seven days, as {f'{name} sees' if name else 'you see'} them:", "")
        context.invoke(agenda, name=name)


async def _log_in(
    accounts: Accounts, address: str, given: Mapping[str, str], method: LoginMethod | None
) -> Tried:
    """Ask until a login works."""
    username = given.get("username", "")
    address = address or answer("Your mail address, or a calendar's link or path")
    draft = await _find(accounts, address, given, Clues(username if mail_domain(username) else ""))
    while True:
        draft = _complete(draft)
        try:
            settings = settings_of(accounts, draft)
            credentials = await log_in(draft.provider, settings, method)
            with progress("Looking for your calendars"):
                return await try_draft(accounts, draft, settings, credentials)
        except (ProviderError, OwnerError) as error:
            note("", f"That did not work: {error}")
            refused = isinstance(error, LoginRequired) and not draft.provider.info.login_methods
        if refused and _keys(draft, secret=True) and _keys(draft, secret=False):
            draft = _forget(draft, _keys(draft, secret=True))
        else:
            draft = await _correct(accounts, draft)


async def _find(accounts: Accounts, typed: str, given: Mapping[str, str], clues: Clues) -> Draft:
    """Ask until a provider is found."""
    while True:
        try:
            with progress("Looking for its provider"):
                found = await find(accounts, typed, clues)
        except (ProviderError, OwnerError) as error:
            note("", str(error), "")
            clues = error.clues if isinstance(error, NotRecognised) else clues
        else:
            named = found.destination in (host_of(tidy_address(typed)), host_of(clues.link))
            if draft := _agreed(found.with_values(given), named):
                break
            clues = Clues(found.mail)
        typed = _other_address()
    note("", f"Provider: {draft.service}")
    if draft.missing and draft.guide:
        note("", *_numbered(draft.guide))
    return draft


def _other_address() -> str:
    """A pipe goes on with its username or password, which must not be looked up as an address."""
    typed = answer("Address, link or provider")
    if at_terminal() or "://" in typed or typed.strip().lower() in plugins.names():
        return typed
    raise OwnerError(
        "nothing was changed. Piped in, this answer must be a whole link (https://…) or a "
        "provider's name"
    )


def _agreed(draft: Draft, named: bool) -> Draft | None:
    """The draft, unless its question gets a no.

    A username that is still wanted is the yes, and so is a password if the owner `named` its host.
    """
    if not draft.question:
        return draft
    secrets = _keys(draft, secret=True) if named else []
    key = next((k for k in (*_keys(draft, secret=False), *secrets) if k in draft.missing), None)
    note("", draft.question)
    if key in secrets:
        note(_logging_in(draft))
    question = f"If so, give the {key}. Enter means no" if key else "[y/N]"
    typed = answer(question, "no", secret=key in secrets)
    if (word := typed.strip().lower()) in _YES:
        return draft
    return draft.with_values({key: typed}) if key and word not in ("", *_NO) else None


def _complete(draft: Draft) -> Draft:
    """Ask for the missing settings: secrets last, after saying where they go."""
    fields, public = draft.provider.info.settings.model_fields, _keys(draft, secret=False)
    while draft.missing:
        key = min(draft.missing, key=lambda key: key not in public)
        label = fields[key].description or key
        if key in public or not public or draft.provider.info.login_methods:
            draft = draft.with_values({key: answer(label, secret=is_secret(fields[key]))})
            continue
        note("", f"{_logging_in(draft)} If that is wrong, press Enter.")
        if typed := answer(label, "", secret=True):
            draft = draft.with_values({key: typed})
        else:
            draft = _edit(draft, public)
    return draft


def _logging_in(draft: Draft) -> str:
    public = _keys(draft, secret=False)
    logins = (str(v) for k, v in draft.shown.items() if k in public and not host_of(v))
    return f"Logging in to {draft.destination} as {', '.join(logins)}."


async def _correct(accounts: Accounts, draft: Draft) -> Draft:
    """After a failure that is no wrong password. Another address gets none of the settings."""
    fields = draft.provider.info.settings.model_fields
    keys = ", ".join(key for key, field in fields.items() if not is_secret(field))
    note("", f"Give another address, or KEY=VALUE to change a setting ({keys}).")
    if _PAIR.match(typed := answer("Enter tries again, and Ctrl-C leaves", "")):
        key, _, value = typed.partition("=")
        changed = {key.strip().lower().replace("-", "_"): value}
        mended = _forget(draft, list(draft.values.keys() - fields.keys())).with_values(changed)
        if mended.destination == draft.destination or draft.provider.info.login_methods:
            return mended
        return _forget(mended, _keys(draft, secret=True)).with_values(changed)
    return await _find(accounts, typed, {}, Clues(draft.mail)) if typed.strip() else draft


def _edit(draft: Draft, keys: Sequence[str]) -> Draft:
    fields = draft.provider.info.settings.model_fields
    for key in keys:
        now = str(draft.values[key])
        draft = draft.with_values({key: answer(f"{fields[key].description or key} [{now}]", now)})
    return draft


def _keys(draft: Draft, *, secret: bool) -> list[str]:
    """The provider's required keys that are or are not secret."""
    fields = draft.provider.info.settings.model_fields
    return [k for k, f in fields.items() if f.is_required() and is_secret(f) == secret]


def _forget(draft: Draft, keys: Sequence[str]) -> Draft:
    return replace(draft, values={k: v for k, v in draft.values.items() if k not in keys})


def _numbered(steps: Sequence[str]) -> Iterator[str]:
    """No line break falls inside a link, so that it can be clicked."""
    width = min(shutil.get_terminal_size().columns, 100)
    wrapper = textwrap.TextWrapper(
        width, subsequent_indent="    ", break_long_words=False, break_on_hyphens=False
    )
    for number, step in enumerate(steps, 1):
        yield from wrapper.wrap(f"{number:2}. {step}")


def _ask_to_share(tried: Tried, offered: Offer) -> tuple[str, Sequence[Recipient]]:
    names = ", ".join(sorted(calendar.name for calendar in tried.calendars))
    note("", f"Found {counted(len(tried.calendars), 'calendar')}{f': {names}' if names else ''}.")
    if offered.mends:
        note(f"This is the account {offered.mends.name}: it gets this login, and keeps its shares.")
    if not (offered.recipients and tried.calendars):
        return "nothing", []
    note("", "Share with:")
    for each in offered.recipients:
        note(f"  {each.name:15} {each.how}")
    note("", "Showing:", *(f"  {choice:15} {meaning}" for choice, meaning in CHOICES.items()), "")
    note("Assistants see the calendars' names. Private events show only as busy.")
    by_name = {each.name.lower(): each for each in offered.recipients}
    if len(by_name) > 1:
        note(f"To choose among them, add names, as in `title {offered.recipients[0].name}`.")
    connects = any(each.connects for each in offered.recipients)
    question = f"{'Connect, and share' if connects else 'Share'} what? [{offered.default}]"
    words = {word: word for word in CHOICES} | {"titles": "title", "detail": "details"}
    words |= dict.fromkeys(_YES, "busy") | dict.fromkeys(_NO, "nothing")
    while True:
        first, *named = answer(question, offered.default).lower().replace(",", " ").split() or [""]
        if first in words and by_name.keys() >= set(named):
            return words[first], [r for n, r in by_name.items() if n in named or not named]
        note(f"Answer with one of {', '.join(CHOICES)}, and then only names from the list.")


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Neither Ctrl-C nor a closed terminal ends the block halfway."""
    with ExitStack() as stack:
        for name in ("SIGINT", "SIGTERM", "SIGHUP"):
            if hasattr(signal, name):
                stack.enter_context(handling(getattr(signal, name), signal.SIG_IGN))
        yield


def _report(outcome: Outcome, recipients: Sequence[Recipient]) -> None:
    account = outcome.account.name
    say("", f"The account {account} is {'logged in anew' if outcome.mended else 'added'}.")
    for access in outcome.accesses:
        own = (s for s in access.shares.values() if s.calendar.account.id == outcome.account.id)
        say(f"{access.name} has {', '.join(map(format_share, own))}.")
    for line in (*outcome.said, *outcome.problems):
        say(line)
    if outcome.accesses:
        name = outcome.accesses[0].name
        say(f"To change what it sees: `kalender access share {name} {account}=LEVEL`.")
        if not any(each.found for each in recipients):
            say(f"To connect an assistant: `kalender connect CLIENT --access {name} --write`.")
    elif not outcome.mended:
        say("No assistant sees it until you share it: `kalender access --help`.")


async def _described(gateway: Gateway, outcome: Outcome) -> dict[str, object]:
    from kalender.mcp.native.results import agenda_result  # Too slow for --help.

    call = gateway.call_as(next(iter(outcome.accesses), None))
    today = call.now.date()
    week = await read(call, read_range(call, today, today + timedelta(6)))
    return {
        "account": account_json(gateway.accounts, outcome.account),
        "mended": outcome.mended,
        "accesses": [
            {"name": access.name, "shares": list(map(format_share, access.shares.values()))}
            for access in outcome.accesses
        ],
        "notes": outcome.said,
        "problems": outcome.problems,
        "agenda": agenda_result(call, week, clipped=bool(outcome.accesses)),
    }
