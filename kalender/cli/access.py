"""`kalender access`: who may see and do what."""

import shlex
from collections.abc import Iterable
from datetime import datetime

import click

from kalender.accounts.directory import Directory
from kalender.accounts.records import KnownCalendar
from kalender.actions.owner.accesses import (
    configure,
    describe_mask,
    format_share,
    is_risky,
    parse_expiry,
    parse_mask,
    parse_shares,
    permissions,
    read_only_notes,
    watching_tool_lists,
)
from kalender.actions.owner.syncs import FATES, Fate, settle
from kalender.app import Gateway
from kalender.cli import output
from kalender.cli.asking import agrees, at_terminal
from kalender.cli.output import Styled, json_option, note, print_json, say
from kalender.cli.running import with_gateway
from kalender.errors import OwnerError
from kalender.gate.access import ASKS, Access, Ask, Share
from kalender.gate.masks import EVERY, MASKABLE, Mask
from kalender.gate.window import AccessWindow
from kalender.hours import weekday_names
from kalender.sync import manage

_SHARE = "REF=LEVEL[,PERMISSION…]"
# Taking rights away never asks, so that nothing can hold it up. Scripts may still say --yes.
_unasked = click.option("--yes", "-y", is_flag=True, expose_value=False, hidden=True)
_ask_option = click.option(
    "--ask",
    type=click.Choice(ASKS, case_sensitive=False),
    help="Which writes wait for your approval. Risky ones send mail or touch your own events.",
)
_RISKY = "writes that send mail or touch events which it did not create"


@click.group()
def access() -> None:
    """Manage what each assistant may see and do.

    A REF is a calendar's id, or an account's name for all the calendars that it has now.
    The levels are busy, title and details; the permissions create, change, invite,
    private and sync.
    """


@access.command()
@click.argument("name")
@click.option("--share", "typed", multiple=True, metavar=_SHARE, help="Repeat it for each share.")
@click.option("--expires", default="never", metavar="WHEN", help="Such as 12h, 30d, 4w or a date.")
@_ask_option
@json_option
@with_gateway
async def create(
    gateway: Gateway,
    name: str,
    typed: tuple[str, ...],
    expires: str,
    ask: Ask | None,
    as_json: bool,
) -> None:
    """Make an access, and show its token once."""
    shares = parse_shares(gateway.accounts.directory, typed)
    ends, offer = parse_expiry(expires, _now(gateway)), ask is None and is_risky(shares)
    if offer and at_terminal() and not as_json:
        ask, offer = "risky" if agrees(f"Shall {_RISKY} wait for your approval?") else None, False
    made = await gateway.accesses.create(name, shares, ends, ask=ask or "never")
    token = await gateway.accesses.issue_token(made)
    _note_read_only(shares)
    _note_names(shares)
    if offer:
        command = f"kalender access set {shlex.quote(made.name)} --ask risky"
        note(f"After `{command}`, {_RISKY} wait for your approval.")
    if as_json:
        print_json({"name": made.name, "token": token})
        return
    _show(gateway, made, as_json)
    say("", "Its token, shown only this once:", "", f"  {token}", "")
    say(f"`kalender connect CLIENT --access {shlex.quote(made.name)}` sets up a client.")


@access.command()
@click.argument("name")
@click.argument("typed", nargs=-1, required=True, metavar=f"{_SHARE}...")
@json_option
@with_gateway
async def share(gateway: Gateway, name: str, typed: tuple[str, ...], as_json: bool) -> None:
    """Share calendars, or replace their level and permissions."""
    found = gateway.accesses.named(name)
    shares = parse_shares(gateway.accounts.directory, typed)
    with watching_tool_lists(gateway.accesses, note if as_json else say):
        await gateway.accesses.share(found, shares)
        _show(gateway, gateway.accesses.named(name), as_json)
    _note_read_only(shares)
    _note_names(shares)


@access.command()
@click.argument("name")
@click.argument("refs", nargs=-1, required=True, metavar="REF...")
@json_option
@_unasked
@with_gateway
async def unshare(gateway: Gateway, name: str, refs: tuple[str, ...], as_json: bool) -> None:
    """Stop sharing calendars."""
    found, ended = gateway.accesses.named(name), []
    for ref in refs:
        named = _named_by(gateway.accounts.directory, ref)
        if not any(calendar.id in found.shares for calendar in named):
            raise OwnerError(f"{ref} is not shared with {found.name}: see `kalender access list`")
        ended += named
    with watching_tool_lists(gateway.accesses, note if as_json else say):
        await gateway.accesses.unshare(found, ended)
        _show(gateway, gateway.accesses.named(name), as_json)


@access.command("set")
@click.argument("name")
@click.option("--past", metavar="SPAN", help="How far back it may look: 30d, 8w, 3y or default.")
@click.option("--ahead", metavar="SPAN", help="How far ahead: 14d, 8w, 1y, or default for no end.")
@click.option("--note", metavar="TEXT", help="What its assistant is told. Empty: nothing.")
@_ask_option
@json_option
@with_gateway
async def set_(gateway: Gateway, /, name: str, as_json: bool, **typed: str | None) -> None:
    """Set an access's window, a note to its assistant, or which writes wait for you."""
    found = gateway.accesses.named(name)
    if all(value is None for value in typed.values()):
        raise OwnerError("nothing to set: give --past, --ahead, --note or --ask")
    await configure(gateway.accesses, found, **typed)
    _show(gateway, gateway.accesses.named(name), as_json)


@access.command()
@click.argument("name")
@click.argument("ref", required=False)
@click.option("--word", "words", multiple=True, metavar="WORD", help="Events with it show as busy.")
@click.option("--hours", metavar="SPAN", help="Events not within 09:00-17:00 show as busy.")
@click.option("--weekdays", metavar="DAYS", help="Events not within mon-fri show as busy.")
@click.option(
    "--field", "fields", multiple=True, metavar="FIELD", help=f"Hide {', '.join(MASKABLE)}."
)
@click.option("--clear", is_flag=True, help="Remove this mask first.")
@json_option
@with_gateway
async def mask(
    gateway: Gateway,
    name: str,
    ref: str | None,
    words: tuple[str, ...],
    hours: str | None,
    weekdays: str | None,
    fields: tuple[str, ...],
    clear: bool,
    as_json: bool,
) -> None:
    """Hide some events or fields, in one calendar or without REF in all, later ones too.

    Words and fields are added to those that the mask has. Repeat the option for each.
    """
    found = gateway.accesses.named(name)
    if not (words or fields or clear) and hours is None and weekdays is None:
        raise OwnerError("nothing to mask: give --word, --hours, --weekdays, --field or --clear")
    if not all(text.strip() for text in (*words, *fields)):
        raise OwnerError("a word or field is empty, and would mask nothing")
    keys = [EVERY] if ref is None else [c.id for c in _named_by(gateway.accounts.directory, ref)]
    masks = {}
    for key in keys:
        old = Mask() if clear else found.masks.get(key, Mask())
        masks[key] = parse_mask(
            words=(*old.words, *words),
            hours=old.hours_text if hours is None else hours,
            weekdays=old.weekdays_text if weekdays is None else weekdays,
            fields=(*old.fields, *fields),
        )
    await gateway.accesses.set_masks(found, masks)
    _show(gateway, gateway.accesses.named(name), as_json)


@access.command()
@click.argument("name")
@json_option
@with_gateway
async def show(gateway: Gateway, name: str, as_json: bool) -> None:
    """Show all that holds for one access: shares, window and masks."""
    found, zone = gateway.accesses.named(name), gateway.settings.time_zone
    window = AccessWindow(found, _now(gateway).replace(microsecond=0))
    if as_json:
        edges = {"from": window.first, "to": window.last}
        shown = {edge: at.isoformat() for edge, at in edges.items() if at}
        print_json(_described(gateway, found) | {"window": shown})
        return
    _show(gateway, found, as_json)
    until = f"until {window.last:%Y-%m-%d %H:%M}" if window.last else "on"
    say(f"Just now it sees from {window.first:%Y-%m-%d %H:%M} {until}.")
    expired = gateway.accesses.active(found.id) is None
    say(
        f"{'It has expired' if expired else 'It expires'}: {output.short_time(found.expires, zone)}"
    )
    _note_names(found.shares.values())


@access.command("list")
@json_option
@with_gateway
async def list_(gateway: Gateway, as_json: bool) -> None:
    """List the accesses and their shares."""
    zone, accesses = gateway.settings.time_zone, gateway.accesses.all()
    if as_json:
        print_json([_described(gateway, each) for each in accesses])
        return
    rows: list[list[str | Styled]] = []
    for each in accesses:
        first, *others = [format_share(share) for share in each.shares.values()] or ["nothing"]
        expires = output.short_time(each.expires, zone)
        ends = expires if gateway.accesses.active(each.id) else Styled(f"expired {expires}", "red")
        rows += [[each.name, first, ends, output.short_time(each.last_used, zone)]]
        rows += [["", other] for other in others]
    headers = ("Access", "Shares", "Expires", "Last used")
    output.table(headers, rows, "There is no access yet: make one with `kalender access create`.")


@access.command()
@click.argument("name")
@click.argument("when")
@json_option
@with_gateway
async def expire(gateway: Gateway, name: str, when: str, as_json: bool) -> None:
    """Set when an access ends: 12h, 30d, 4w, a date or never."""
    found, expires = gateway.accesses.named(name), parse_expiry(when, _now(gateway))
    await gateway.accesses.set_expiry(found, expires)
    if as_json:
        print_json(_described(gateway, gateway.accesses.named(name)))
        return
    say(f"{found.name} expires: {output.short_time(expires, gateway.settings.time_zone)}")


@access.command()
@click.argument("name")
@json_option
@_unasked
@with_gateway
async def rotate(gateway: Gateway, name: str, as_json: bool) -> None:
    """Replace all of an access's tokens with a new one."""
    found = gateway.accesses.named(name)
    token = await gateway.accesses.issue_token(found, only=True)
    if as_json:
        print_json({"name": found.name, "token": token})
        return
    say(f"The earlier tokens of {found.name} no longer work. The new one, shown only this once:")
    say("", f"  {token}")


@access.command()
@click.argument("name")
@click.option(
    "--syncs",
    "fate",
    type=click.Choice(FATES, case_sensitive=False),
    help="What becomes of the syncs that it asked for. Unless you answer, they stop.",
)
@click.option("--yes", "-y", is_flag=True, hidden=True)
@json_option
@with_gateway
async def revoke(gateway: Gateway, name: str, fate: Fate | None, yes: bool, as_json: bool) -> None:
    """End an access at once, over HTTP and stdio."""
    found = gateway.accesses.named(name)
    syncs = manage.of_access(gateway.accounts, found.id)
    await gateway.accesses.revoke(found)
    tell = note if as_json else say
    tell(f"{found.name} is revoked. Its log stays, and you can still undo its changes.")
    for sync in syncs:
        chosen = fate or (_ask_fate(sync) if at_terminal() and not yes else "stop")
        tell(await settle(gateway.accounts, sync, chosen))
    if as_json:
        print_json({"name": found.name, "revoked": True})


def _ask_fate(sync: manage.Sync) -> Fate:
    if agrees(f"It asked for the sync {sync.name}. Keep that as your own?"):
        return "keep"
    return "remove" if agrees("Remove it, and delete its copies?") else "stop"


def _now(gateway: Gateway) -> datetime:
    return datetime.fromtimestamp(gateway.clock(), gateway.settings.time_zone)


def _named_by(directory: Directory, ref: str) -> list[KnownCalendar]:
    """An account's name takes in calendars that are gone for now, as they may come back."""
    whole = None if "/" in ref else directory.account(ref)
    return [c for c in directory.calendars() if c.account == whole] or directory.resolve(ref)


def _masks(gateway: Gateway, access: Access) -> list[tuple[str | None, Mask]]:
    """Each with its `calendar_id`, or None for the mask of every calendar."""
    ids = {EVERY: None} | {c.id: c.calendar_id for c in gateway.accounts.directory.calendars()}
    return [(ids[key], access.masks[key]) for key in ids if key in access.masks]


def _described(gateway: Gateway, access: Access) -> dict[str, object]:
    zone = gateway.settings.time_zone
    masks = [
        {
            "calendar_id": calendar_id,
            "words": mask.words,
            "hours": mask.hours_text or None,
            "weekdays": weekday_names(mask.weekdays) if mask.weekdays_text else None,
            "fields": mask.fields,
        }
        for calendar_id, mask in _masks(gateway, access)
    ]
    return {
        "name": access.name,
        "shares": [
            {"calendar_id": each.calendar_id, "level": each.level, "permissions": permissions(each)}
            for each in access.shares.values()
        ],
        "expires": output.iso_time(access.expires, zone),
        "expired": gateway.accesses.active(access.id) is None,
        "last_used": output.iso_time(access.last_used, zone),
        **({} if access.past_days is None else {"past_days": access.past_days}),
        **({} if access.ahead_days is None else {"ahead_days": access.ahead_days}),
        **({"masks": masks} if masks else {}),
        **({"link": True} if access.link_created else {}),
        **({} if access.ask == "never" else {"ask": access.ask}),
        **({"note": access.note} if access.note else {}),
    }


def _show(gateway: Gateway, access: Access, as_json: bool) -> None:
    if as_json:
        print_json(_described(gateway, access))
        return
    if not access.shares:
        say(f"{access.name} sees no calendar: `kalender access share` gives it one.")
    else:
        say(
            f"{access.name} has:", *(f"  {format_share(share)}" for share in access.shares.values())
        )
    if access.past_days is not None:
        say(f"It looks back {output.counted(access.past_days, 'day')}.")
    if access.ahead_days is not None:
        say(f"It looks {output.counted(access.ahead_days, 'day')} ahead.")
    for calendar_id, mask in _masks(gateway, access):
        say(f"In {calendar_id or 'every calendar'}, {describe_mask(mask)}.")
    if access.link_created:
        say("It has a link for people.")
    if access.ask != "never":
        say(f"Its {'writes' if access.ask == 'always' else _RISKY} wait for your approval.")
    if access.note:
        say(f"It is told: {access.note}")


def _note_names(shares: Iterable[Share]) -> None:
    """Even `busy` shows a calendar's name and id, which may say more than the owner thinks."""
    calendars = [share.calendar for share in shares if share.level == "busy"]
    if calendars:
        ref = shlex.quote(calendars[0].calendar_id) if len(calendars) == 1 else "REF"
        note(
            "At busy, the assistant still sees each calendar's name and id:",
            *(f"  “{calendar.name}”, {calendar.calendar_id}" for calendar in calendars),
            f"To change them: kalender calendar set {ref} --name NAME --slug SLUG",
        )


def _note_read_only(shares: Iterable[Share]) -> None:
    for line in read_only_notes(shares):
        note(line)
