"""Accesses as the owner types, reads and changes them."""

import math
import re
import shlex
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date, datetime

from kalender.accounts.directory import Directory
from kalender.actions.call import Call
from kalender.actions.ranges import range_end
from kalender.errors import OwnerError
from kalender.gate.access import ASKS, PERMISSIONS, Access, Ask, Permission, Share
from kalender.gate.accesses import Accesses
from kalender.gate.entry import Entry
from kalender.gate.gate import position
from kalender.gate.masks import MASKABLE, Mask
from kalender.hours import WHOLE_DAY, WHOLE_WEEK, parse_hours, parse_weekdays
from kalender.provider import Window
from kalender.text import fold

_SPAN = re.compile(r"([0-9]{1,5}) ?(h|d|w|y|hours?|days?|weeks?|years?)")
_BRING_TOOLS: tuple[Permission, ...] = ("create", "change", "sync")
_HOURS = {"h": 1, "d": 24, "w": 7 * 24, "y": 365.25 * 24}
_MOST_WORDS, _LONGEST_WORD = 200, 200

LINK_PATH = "/link/{secret}.ics"


@dataclass(frozen=True, slots=True)
class Hidden:
    """An event of which an access sees less than its level shows, or nothing."""

    entry: Entry
    """As the owner sees it."""
    why: str


def parse_shares(directory: Directory, typed: Iterable[str]) -> list[Share]:
    """Shares from REF=LEVEL[,PERMISSION…]. A calendar's beats its account's, in any order."""
    wide: dict[str, Share] = {}
    narrow: dict[str, Share] = {}
    for text in typed:
        ref, equals, words = text.partition("=")
        if not equals:
            raise OwnerError(
                f"{text} is no share: write REF=LEVEL[,PERMISSION…] without spaces, as in "
                "work=busy or work/team=details,change"
            )
        for calendar in directory.resolve(ref):
            share = Share.parse(calendar, words.split(","))
            if (narrow if "/" in ref else wide).setdefault(calendar.id, share) != share:
                raise OwnerError(f"{ref} is given two different shares: keep one")
    return list((wide | narrow).values())


def permissions(share: Share) -> list[str]:
    """In the order in which they are always shown."""
    return [permission for permission in PERMISSIONS if share.may(permission)]


def format_share(share: Share) -> str:
    return f"{share.calendar_id}={','.join([share.level, *permissions(share)])}"


def read_only_notes(shares: Iterable[Share]) -> list[str]:
    """A sentence for each share that allows writes which its calendar cannot take."""
    return [
        f"{share.calendar_id} is {'read-only at' if share.calendar.present else 'gone from'} its "
        "provider, so nothing can be written there."
        for share in shares
        if share.may("create") and not share.calendar.writable
    ]


def parse_expiry(typed: str, now: datetime) -> float | None:
    """When an access ends, from a span or its last day in `now`'s zone. None for never."""
    typed = typed.strip().lower()
    if typed == "never":
        return None
    assert now.tzinfo
    try:
        if span := _SPAN.fullmatch(typed):
            ends = now.timestamp() + int(span[1]) * _HOURS[span[2][0]] * 3600
        else:
            ends = range_end(date.fromisoformat(typed), now.tzinfo).timestamp()
        datetime.fromtimestamp(ends, now.tzinfo)  # It has to be shown as a date again.
    except (ValueError, OverflowError):
        raise OwnerError(
            f"{typed} is no expiry: give hours, days or weeks (12h, 30d, 4w), the last day "
            "(YYYY-MM-DD), or never"
        ) from None
    if ends <= now.timestamp():
        raise OwnerError(f"{typed} is not in the future: choose a later end, or revoke the access")
    return ends


async def configure(
    accesses: Accesses,
    access: Access,
    *,
    past: str | None = None,
    ahead: str | None = None,
    note: str | None = None,
    ask: str | None = None,
) -> None:
    """Set what is given, as the owner types it. None leaves a setting as it is."""
    asked = None if ask is None else parse_ask(ask)
    await accesses.configure(
        access,
        past_days=access.past_days if past is None else parse_days(past, "back"),
        ahead_days=access.ahead_days if ahead is None else parse_days(ahead, "ahead"),
        note=access.note if note is None else note.replace("\r\n", "\n"),
    )
    if asked:
        await accesses.set_ask(access, asked)


def parse_mask(
    *, words: Iterable[str] = (), hours: str = "", weekdays: str = "", fields: Iterable[str] = ()
) -> Mask:
    """A mask as the owner types it. What is empty masks nothing."""
    unique = {fold(word): " ".join(word.split()) for word in words if fold(word)}
    if len(unique) > _MOST_WORDS or any(len(word) > _LONGEST_WORD for word in unique):
        raise OwnerError(f"a mask has up to {_MOST_WORDS} words of {_LONGEST_WORD} characters each")
    # Taken as one phrase, such a list would mask nothing.
    if listed := [word for word in unique.values() if re.search("[,;]", word)]:
        raise OwnerError(f"{listed[0]} looks like a list: give each word or phrase on its own")
    span = parse_hours(hours) if hours.strip() else WHOLE_DAY
    if not span:
        raise OwnerError(f"{hours} is no span of hours: use the 24-hour clock, as in 09:00-17:00")
    days = parse_weekdays(weekdays) if weekdays.strip() else WHOLE_WEEK
    if not days:
        raise OwnerError(f"{weekdays} names no weekdays: write mon-fri, or mon,wed,sat")
    named = {name.replace("-", "_") for text in fields for name in re.split("[, ]+", fold(text))}
    if unknown := sorted(named - {"", *MASKABLE}):
        raise OwnerError(f"{unknown[0]} cannot be masked: the fields are {', '.join(MASKABLE)}")
    return Mask(
        words=tuple(unique.values()),
        hours=span,
        weekdays=tuple(sorted(days)),
        fields=tuple(name for name in MASKABLE if name in named),
    )


def describe_mask(mask: Mask) -> str:
    words = " or ".join(f"“{word}”" for word in mask.words)
    parts = (
        words and f"events with {words} show as busy",
        mask.time_text and f"events not within {mask.time_text} show as busy",
        mask.fields and f"no event shows {', '.join(mask.fields)}",
    )
    return "; ".join(part for part in parts if part)


async def hidden_events(call: Call, window: Window) -> list[Hidden]:
    """The events in the calendars of `call`'s access that some rule hides from it, in order."""
    found = [
        Hidden(call.gate.for_owner(reading.calendar, event), why)
        for reading in await call.readings(list(call.access.shares.values()), window)
        if reading.calendar
        for event in reading.listing.events
        if (why := call.gate.why_hidden(call.access.shares[reading.known.id], event))
    ]
    return sorted(found, key=lambda hidden: position(hidden.entry, window))


async def create_link(accesses: Accesses, access: Access, address: str) -> str:
    """The URL of a new link for people, which replaces the access's earlier one."""
    return address.rstrip("/") + LINK_PATH.format(secret=await accesses.issue_link(access))


def parse_ask(typed: str) -> Ask:
    for ask in ASKS:
        if ask == typed.strip().lower():
            return ask
    raise OwnerError(f"{typed} does not say which writes wait for you: give {', '.join(ASKS)}")


def is_risky(shares: Iterable[Share]) -> bool:
    """Whether they allow writes for which the owner may want to be asked first."""
    return any(share.may("change") or share.may("invite") for share in shares)


def usable_access(accesses: Accesses, name: str) -> Access:
    """The access of this name, unless it has expired."""
    access = accesses.named(name)
    if accesses.active(access.id) is None:
        raise OwnerError(f"the access {access.name} has expired: {how_to_renew(access)}")
    return access


def how_to_renew(access: Access) -> str:
    return f"renew it with `kalender access expire {shlex.quote(access.name)} 30d`"


@contextmanager
def watching_tool_lists(accesses: Accesses, tell: Callable[[str], None]) -> Iterator[None]:
    """Say whose tools the block has changed, since clients keep the list that they first got."""

    def lists() -> dict[str, list[bool]]:
        return {
            access.name: [access.may_anywhere(each) for each in _BRING_TOOLS]
            for access in accesses.all()
        }

    before = lists()
    yield
    for name, tools in lists().items():
        if before.get(name, tools) != tools:
            tell(f"The tools of {name} have changed: reload the tool list in its client.")


def parse_days(typed: str, direction: str) -> int | None:
    """How far to look back or ahead in days, with a year's leap days. None for the default."""
    typed = typed.strip().lower()
    if typed in ("", "default"):
        return None
    span = _SPAN.fullmatch(typed)
    if span is None or span[2].startswith("h"):
        raise OwnerError(
            f"{typed} is no time to look {direction}: give days, weeks or years (30d, 8w, 3y), or "
            "default"
        )
    return math.ceil(int(span[1]) * _HOURS[span[2][0]] / 24)
