"""The receivers, and the notices that wait for each. Whoever has news only stores it."""

import asyncio
import re
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Literal, get_args

from sqlalchemy import Executable, delete, insert, literal, select, update

from kalender import logs
from kalender.errors import OwnerError
from kalender.notices import sending
from kalender.store import Store, new_id
from kalender.store.lease import LeaseTaken, lease
from kalender.store.tables.columns import Sealed
from kalender.store.tables.notices import notices, receivers

Kind = Literal["pending", "write", "failure"]

KINDS: tuple[Kind, ...] = get_args(Kind)
DEFAULT_KINDS: tuple[Kind, ...] = ("pending", "failure")

_LOOK_SECONDS = 5
"""How soon a notice that another process stored is sent."""
_PAUSES = (60, 240, 900, 3600, 4 * 3600)
"""Before the next try, by how many have failed in a row."""
_KEPT_SECONDS = 86_400
_LONGEST_LINE = 200
# Control characters, line separators, and the marks that reorder the text around them.
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]+")
# What chat services take for a mention or a labelled link even in plain text.
_CHAT_MARKUP = re.compile(r"@(?=(everyone|here|all|channel|room)\b)|<(?=[!@#]|\w+:)|\](?=\()", re.I)


@dataclass(frozen=True, slots=True)
class Notice:
    kind: Kind
    title: str
    text: str
    content: Sequence[str] = ()
    """Lines that may quote events, for the receivers that asked for them."""
    link: str = ""
    """Empty for the console's first page."""


@dataclass(frozen=True, slots=True)
class Receiver:
    id: str
    service: str
    on: tuple[Kind, ...]
    content: bool
    last_sent: float | None
    error: str
    """Why the last notice was not sent, or an empty string."""
    failures: int
    last_failed: float | None
    sealed_url: bytes = field(repr=False)

    @property
    def name(self) -> str:
        return f"{self.id} ({self.service})"

    def is_resting(self, now: float) -> bool:
        """Whether the pause after a failure still lasts."""
        if self.last_failed is None:
            return False
        return 0 <= now - self.last_failed < _PAUSES[min(self.failures, len(_PAUSES)) - 1]


class Outbox:
    def __init__(
        self, store: Store, clock: Callable[[], float], console: Callable[[], str]
    ) -> None:
        self.console = console
        """The console's address, which a server knows only once it listens."""
        self._store = store
        self._clock = clock
        self._stored = asyncio.Event()

    def receivers(self, kind: Kind | None = None) -> list[Receiver]:
        """All, or those that are told of this kind, oldest first."""
        found = (
            Receiver(
                id=row.id,
                service=row.service,
                on=tuple(row.kinds.split()),
                content=row.content,
                last_sent=row.last_sent,
                error=row.error,
                failures=row.failures,
                last_failed=row.last_failed,
                sealed_url=row.url,
            )
            for row in self._store.read(select(receivers).order_by(receivers.c.created))
        )
        return [each for each in found if kind is None or kind in each.on]

    def with_url(self, url: str) -> Receiver | None:
        return next((each for each in self.receivers() if self._url(each) == url), None)

    async def add(self, url: str, on: Collection[Kind], *, content: bool) -> Receiver:
        """Add a receiver, or give these options to the one that has this URL."""
        service, known = await sending.service_of(url), self.with_url(url)
        options = {"kinds": " ".join(kind for kind in KINDS if kind in on), "content": content}
        receiver_id = known.id if known else new_id()[:6]
        if known:
            # What waits may quote events.
            outdated = [delete(notices).where(notices.c.receiver == known.id)]
            changed = update(receivers).where(receivers.c.id == known.id).values(options)
            await self._store.write(*(outdated if known.content and not content else []), changed)
        else:
            row = {"id": receiver_id, "created": self._clock(), "service": service} | options
            sealed = self._store.vault.seal(url)
            await self._store.write(
                insert(receivers).values(**row, url=sealed, failures=0, error="")
            )
        return next(each for each in self.receivers() if each.id == receiver_id)

    async def remove(self, receiver: Receiver) -> None:
        await self._store.write(delete(receivers).where(receivers.c.id == receiver.id))

    async def post(self, notice: Notice, *together_with: Executable) -> None:
        """Store a notice for each receiver of its kind, in one transaction with the statements."""
        statements = list(together_with)
        for receiver in self.receivers(notice.kind):
            # The link comes early, since some services cut a long body.
            lines = [_as_text(notice.text), notice.link or self.console()]
            lines += map(_as_text, notice.content if receiver.content else ())
            message = self._store.vault.seal((_as_text(notice.title), "\n".join(lines)))
            values = literal(new_id()), literal(self._clock()), literal(message, Sealed)
            row = select(receivers.c.id, *values).where(receivers.c.id == receiver.id)
            statements.append(
                insert(notices).from_select(["receiver", "id", "time", "message"], row)
            )
        if statements:
            await self._store.write(*statements)
            self._stored.set()

    async def send(self, receiver: Receiver, title: str, body: str, *then: Executable) -> None:
        """Send at once and record how that went. Raises `NotSent`, or else runs the statements."""
        try:
            await sending.send(self._url(receiver), title, body)
        except sending.NotSent as error:
            failures, now = receivers.c.failures + 1, self._clock()
            await self._record(receiver, failures=failures, last_failed=now, error=str(error))
            raise
        sent = {"last_sent": self._clock(), "failures": 0, "last_failed": None, "error": ""}
        await self._record(receiver, *then, **sent)

    async def deliver(self, receiver_id: str) -> None:
        """Send what waits for a receiver, oldest first, unless another process is at it."""
        mine = notices.c.receiver == receiver_id
        oldest = select(notices).where(mine).order_by(notices.c.time).limit(1)
        with suppress(LeaseTaken):
            async with lease(self._store, f"notices {receiver_id}"):
                while (receiver := self._due().get(receiver_id)) and (
                    rows := self._store.read(oldest)
                ):
                    title, body = self._store.vault.unseal(rows[0].message)
                    done = delete(notices).where(notices.c.id == rows[0].id)
                    try:
                        await self.send(receiver, title, body, done)
                    except sending.NotSent as error:
                        logs.warn("a notice was not sent", subject=receiver.name, reason=str(error))
                        old = notices.c.time < self._clock() - _KEPT_SECONDS
                        await self._store.write(delete(notices).where(mine, old))

    async def deliver_forever(self) -> None:
        """Each receiver has a task of its own, so that one which hangs delays no other."""
        tasks: dict[str, asyncio.Task[None]] = {}
        async with asyncio.TaskGroup() as group:
            while True:
                self._stored.clear()
                with suppress(OwnerError):  # All other work reports a failing store.
                    for due in self._due():
                        if due not in tasks or tasks[due].done():
                            tasks[due] = group.create_task(self._deliver_or_log(due))
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._stored.wait(), _LOOK_SECONDS)

    async def _deliver_or_log(self, receiver_id: str) -> None:
        try:
            await self.deliver(receiver_id)
        except Exception as error:
            if isinstance(error, OwnerError):
                logs.warn("notices cannot be sent", subject=receiver_id, reason=str(error))
            else:
                logs.crashed("sending notices crashed", error)
            # With a full disk a notice is sent and not struck off, so it would come again at once.
            await asyncio.sleep(_PAUSES[-2])

    def _due(self) -> dict[str, Receiver]:
        """The receivers for which a notice waits, and that may be tried now."""
        waiting = {row.receiver for row in self._store.read(select(notices.c.receiver).distinct())}
        ready = (r for r in self.receivers() if r.id in waiting) if waiting else ()
        return {each.id: each for each in ready if not each.is_resting(self._clock())}

    def _url(self, receiver: Receiver) -> str:
        return str(self._store.vault.unseal(receiver.sealed_url))

    async def _record(self, receiver: Receiver, *also: Executable, **values: Any) -> None:
        await self._store.write(
            *also, update(receivers).where(receivers.c.id == receiver.id).values(values)
        )


def _as_text(text: str) -> str:
    """One line that passes for no other line, and in which a zero-width space breaks markup."""
    line = _CONTROLS.sub(" ", text)
    line = line if len(line) <= _LONGEST_LINE else f"{line[: _LONGEST_LINE - 1]}…"
    return _CHAT_MARKUP.sub("\\g<0>\u200b", line)
