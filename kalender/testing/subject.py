"""What a provider's tests hand to the contract, and a host to lend it."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from pydantic import BaseModel

from kalender.provider import AccountContext, ApprovalNeeded, Credentials, Fields, Question

Ask = Callable[[Question], Awaitable[Mapping[str, Any] | None]]


async def _nobody_to_ask(question: Question) -> None:
    raise ApprovalNeeded("there is nobody to ask")


@dataclass(frozen=True, kw_only=True)
class Subject:
    """One calendar of one account. A read-only one needs `seed` or `known`."""

    plugin: object
    """What the entry point names."""
    settings: BaseModel | Mapping[str, Any] = field(default_factory=dict)
    credentials: Credentials = field(default_factory=dict)
    calendar: str = ""
    """Its key, slug or name. Left out: the account's only calendar, or else its default one."""
    other_calendar: str = ""
    """Another of the account's calendars, to which events may be moved."""
    new_calendars: bool = False
    """Whether the suite may make a calendar in the account. It cannot remove one."""
    addresses: Iterable[str] = ()
    """The owner's mail addresses, where the service does not know them."""
    ask: Ask = _nobody_to_ask
    seed: Callable[[bytes], object] | None = None
    """Makes an iCalendar file the whole content of a read-only calendar. It may be async."""
    known: Sequence[Fields] = ()
    """Events that are there already: `start`, `end` and any further fields to check."""
    guest: str = ""
    """An address that may be sent invitations."""
    invite: Callable[[Fields], object] | None = None
    """Has someone else invite the owner, so that the event is in the calendar. It may be async.

    It gets `title`, `start`, `end`, `time_zone`, and for a series `recurrence`.
    """
    sent: Callable[[], object] | None = None
    """Returns a value that changes whenever the service tells a guest or organiser anything."""
    busy_person: tuple[str, datetime, datetime] | None = None
    """Someone else's address, and a time at which `free_busy` should find them busy."""
    page_size: int = 250
    """The most events in one reply of the service. The suite lists one more than that.

    Lower it where the service can be told to send smaller pages, or has no pages.
    """
    samples: Mapping[str, tuple[Any, Any]] = field(default_factory=dict)
    """For a field that takes only some values: two of them, in place of the suite's own."""


def account_context(
    folder: Path,
    credentials: Credentials | None = None,
    *,
    name: str = "test",
    zone: str = "UTC",
    addresses: Iterable[str] = (),
    ask: Ask = _nobody_to_ask,
) -> AccountContext:
    """What the host lends an account, kept in memory.

    To see the credentials as last saved, `renew` them with a function that returns its argument.
    """
    saved: Credentials = dict(credentials or {})
    lock = asyncio.Lock()

    async def renew(refresh: Callable[[Credentials], Awaitable[Credentials]]) -> Credentials:
        nonlocal saved
        async with lock:
            saved = dict(await refresh(saved))
            return saved

    return AccountContext(
        name=name,
        zone=ZoneInfo(zone),
        addresses=frozenset(address.lower() for address in addresses),
        folder=folder,
        credentials=saved,
        renew=renew,
        ask=ask,
    )
