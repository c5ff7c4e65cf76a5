"""The templates, and how values are worded in them."""

import re
import shlex
from collections.abc import Iterable
from datetime import date, datetime

from jinja2 import Environment, PackageLoader, StrictUndefined, pass_context
from jinja2.runtime import Context
from markupsafe import Markup, escape

from kalender.accounts.records import KnownCalendar
from kalender.actions.owner import wording
from kalender.actions.owner.accesses import describe_mask
from kalender.gate.access import PERMISSIONS
from kalender.gate.entry import Entry
from kalender.gate.masks import MASKABLE
from kalender.levels import LEVELS
from kalender.text import plain_text
from kalender.times import in_zone
from kalender.web.console.layout import STEPS_PER_HOUR

# What the console has in place of a command. The first that matches counts.
_PAGES_FOR_COMMANDS = {
    r"account login ([\w.-]+).*": ("Settings and login", r"/accounts/\1/login"),
    r"account login.*": ("Settings and login", "/accounts"),
    r"calendar set ([\w.-]+)/.*": ("the account's page", r"/accounts/\1"),
    r"(account|calendars|providers|doctor)\b.*": ("Accounts", "/accounts"),
    r"access expire.*": ("a later last day", "/accesses"),
    r"access .*": ("Accesses", "/accesses"),
    r"sync resume.*": ("Resume", ""),
    r"sync run.*--force.*": ("Run it anyway", ""),
    r"sync run.*": ("Run now", ""),
    r"sync keep.*": ("Make it mine", ""),
    r"sync remove.*": ("Remove", ""),
    r"sync clean.*": ("Leftover copies", "/syncs#leftover"),
    r"sync .*": ("Syncs", "/syncs"),
    r"(changes|undo|retry|dismiss)\b.*": ("Changes", "/changes"),
    r"(pending|approve|reject)\b.*": ("Pending", "/pending"),
    r"notify .*": ("Notices", "/notices"),
}
_WORDS_FOR_ADVICE = {
    r"\b(?:The owner (?:can|must) run|Run) (?=`kalender )": "Use ",
    r"\b(?:the owner (?:can|must) )?run (?=`kalender )": "use ",
    r"(?<=, or with )--keep-copies": "“Keep the copies”",
    r"(?<=this sync, or use )--force": "“Run it anyway”",
    r"give (another|one) with --port": r"start kalender on \1",
    r"(?<=without that), or --http": "",
    r"`kalender connect CLIENT [^`]*`": "The command under “By hand” on the access's page",
}
_CONTEXT = 40


def worded(message: object) -> Markup:
    """A message meant for a terminal as a sentence, with pages and buttons for its commands.

    What it has in “quotation marks” is someone else's text, and stays as it is.
    """
    text = str(message).strip().rstrip(".")
    pieces = re.split("(“[^”]*”)", text)
    pieces[::2] = map(_reworded, pieces[::2])
    if re.match(r"(?!kalender\b)[a-z]+:? ", pieces[0]):
        pieces[0] = pieces[0][0].upper() + pieces[0][1:]
    return Markup().join(p if n % 2 else _linked(p) for n, p in enumerate(pieces)) + "."


def _reworded(text: str) -> str:
    for advice, words in _WORDS_FOR_ADVICE.items():
        text = re.sub(advice, words, text)
    return text


def _linked(text: str) -> Markup:
    pieces = re.split(r"`(kalender [^`]+)`", text)
    return Markup().join(_command(p) if n % 2 else p for n, p in enumerate(pieces))


def _command(command: str) -> Markup:
    for pattern, (label, path) in _PAGES_FOR_COMMANDS.items():
        if found := re.fullmatch(f"kalender {pattern}", command):
            link = Markup('<a href="{}">{}</a>').format(found.expand(path), label)
            return link if path else escape(f"“{label}”")
    return Markup("<code>{}</code>").format(command)


def as_options(calendars: Iterable[KnownCalendar], none: str) -> dict[str, str]:
    return {"": none} | {c.calendar_id: f"{c.name} ({c.calendar_id})" for c in calendars}


def differing(texts: tuple[str, str]) -> list[str]:
    """Two texts without the long start and end that they share."""
    start = max(_shared(*texts) - _CONTEXT, 0)
    end = max(_shared(*(text[start:][::-1] for text in texts)) - _CONTEXT, 0)
    if start + end < 2 * _CONTEXT:
        return list(texts)
    return ["…" * bool(start) + text[start : len(text) - end] + "…" * bool(end) for text in texts]


def _shared(one: str, other: str) -> int:
    """The length of their common start."""
    differ = (n for n, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differ, min(len(one), len(other)))


@pass_context
def local(context: Context, seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, context["now"].tzinfo)


@pass_context
def when(context: Context, seconds: float) -> str:
    """A stored time, such as `yesterday, 09:30`."""
    moment = local(context, seconds)
    near = {0: "today", 1: "yesterday"}.get((context["now"].date() - moment.date()).days)
    return f"{near or wording.format_day(moment)}, {moment:%H:%M}"


@pass_context
def span(context: Context, timed: Entry | tuple[date, date]) -> str:
    """The time of an entry or a slot, in the owner's zone."""
    start, end = timed if isinstance(timed, tuple) else (timed.start, timed.end)
    return wording.format_span(start, end, context["now"].tzinfo)


TEMPLATES = Environment(
    loader=PackageLoader("kalender.web"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.filters |= {
    f.__name__: f
    for f in (worded, as_options, differing, local, when, span, plain_text, in_zone, shlex.quote)
}
TEMPLATES.filters |= {
    "counted": wording.counted,
    "describe_mask": describe_mask,
    "day": wording.format_day,
    "minutes": wording.format_minutes,
    "person": wording.format_person,
    "reminder": wording.format_reminder,
}
TEMPLATES.globals |= {
    "LEVELS": LEVELS,
    "MASKABLE": MASKABLE,
    "PERMISSIONS": PERMISSIONS,
    "STEPS_PER_HOUR": STEPS_PER_HOUR,
}
