"""Notices as the owner sets them up, and what they say of a change."""

from collections.abc import Iterable
from datetime import tzinfo

from kalender.accounts.directory import Directory
from kalender.actions.owner.changes import ChangeRecord
from kalender.actions.owner.pending import pending_record
from kalender.actions.owner.wording import counted, format_span
from kalender.changes.plan import Plan
from kalender.errors import OwnerError
from kalender.notices.outbox import DEFAULT_KINDS, KINDS, Notice, Outbox, Receiver
from kalender.notices.sending import NotSent

__all__ = ["DEFAULT_KINDS", "KINDS", "Receiver", "add", "find", "notice_of", "send_test"]

_MOST_NAMED = 10
_LONGEST_TITLE = 80
_DEEDS = {
    "create": "A new event",
    "update": "An edit",
    "delete": "A deletion",
    "respond": "An answer to an invitation",
    "undo": "An undo",
    "move": "A move",
}


async def add(
    outbox: Outbox, url: str, on: Iterable[str] = DEFAULT_KINDS, *, content: bool = False
) -> Receiver:
    """Add a receiver, or set the options of the one with this URL. `on` is as typed."""
    words = " ".join(on).replace(",", " ").lower().split()
    if not words or not set(words) <= set(KINDS):
        raise OwnerError(f"notices are sent on one or more of {', '.join(KINDS)}")
    return await outbox.add(_tidied(url), [k for k in KINDS if k in words], content=content)


def find(outbox: Outbox, ref: str) -> Receiver:
    """The receiver with this id or URL. The error does not repeat `ref`, which may be a secret."""
    by_id = (each for each in outbox.receivers() if each.id == ref.strip().lower())
    if found := next(by_id, None) or outbox.with_url(_tidied(ref)):
        return found
    raise OwnerError("there is no such receiver: `kalender notify list` shows their ids")


async def send_test(outbox: Outbox, receiver: Receiver) -> None:
    body = f"Notices arrive here on: {', '.join(receiver.on)}.\n{outbox.console()}"
    try:
        await outbox.send(receiver, "A test from kalender", body)
    except NotSent as error:
        raise OwnerError(f"no notice was sent to {receiver.name}: {error}") from None


def notice_of(plan: Plan, link: str, directory: Directory, zone: tzinfo) -> Notice:
    """Of a request that waits, or that has been made. Only `content` has anything of an event."""
    record = pending_record(plan, directory)
    calendars = ", ".join(dict.fromkeys(part.calendar.calendar_id for part in record.parts))
    deed = _DEEDS.get(plan.kind) or f"A plan of {counted(record.size, 'change')}"
    content = [_line(part, zone) for part in record.parts[:_MOST_NAMED]]
    if more := record.parts[_MOST_NAMED:]:
        content.append(f"and {len(more)} more")
    if record.mails:
        content.append(f"Mail to: {', '.join(record.mails)}")
    text = f"{plan.text or f'{deed} in {calendars}'}."
    if plan.state == "pending":
        return Notice("pending", f"{plan.access_name} asks for your approval", text, content, link)
    return Notice("write", f"{plan.access_name} has changed your calendar", text, content, link)


def _line(part: ChangeRecord, zone: tzinfo) -> str:
    """A change's kind and title, with its time before and after."""
    spans = (format_span(e.start, e.end, zone) for e in (part.before, part.after) if e)
    title = part.event.title[:_LONGEST_TITLE] if part.event else ""
    return f"{part.change.kind}: {title or 'an event'} ({' → '.join(dict.fromkeys(spans))})"


def _tidied(url: str) -> str:
    return url.removeprefix("\ufeff").strip()
