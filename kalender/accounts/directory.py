"""Looking up accounts and calendars by name, and giving new calendars their ids."""

import hashlib
import re
import unicodedata
from collections.abc import Sequence
from typing import Any, Literal

from sqlalchemy import Connection, insert, select, update
from sqlalchemy.exc import IntegrityError

from kalender.accounts.records import ACCOUNTS, CALENDARS, Account, Blocks, KnownCalendar
from kalender.errors import OwnerError
from kalender.provider import Calendar, EventRef
from kalender.store import Store, new_id
from kalender.store.tables.core import accounts, calendars
from kalender.store.tables.sync import noting_write

WORD = re.compile(r"\w[\w.-]{0,47}")
"""What an account's name and a slug look like, so that they need no quoting in a share."""


class Directory:
    def __init__(self, store: Store) -> None:
        self._store = store

    def accounts(self) -> list[Account]:
        return sorted(map(Account.from_row, self._store.read(ACCOUNTS)), key=lambda a: a.name)

    def account(self, name: str) -> Account:
        known = {account.name: account for account in self.accounts()}
        if account := known.get(tidied(name)):
            return account
        hint = f"there are {', '.join(known)}" if known else "add one with `kalender account add`"
        raise OwnerError(f"there is no account {name}: {hint}")

    def calendars(self) -> list[KnownCalendar]:
        found = map(KnownCalendar.from_row, self._store.read(CALENDARS))
        return sorted(found, key=lambda calendar: calendar.calendar_id)

    def resolve(self, ref: str) -> list[KnownCalendar]:
        """The calendar with this id, or all that the account with this name has now."""
        ref = tidied(ref)
        found = [
            calendar
            for calendar in self.calendars()
            if ref == tidied(calendar.calendar_id)
            or (ref == calendar.account.name and calendar.present)
        ]
        if not found:
            raise OwnerError(f"{ref} names no calendar: `kalender calendars` lists them")
        return found

    def one(self, ref: str) -> KnownCalendar:
        found = self.resolve(ref)
        if len(found) > 1:
            choices = ", ".join(calendar.calendar_id for calendar in found)
            raise OwnerError(f"{ref} has several calendars: name one of {choices}")
        return found[0]

    async def customise(
        self,
        calendar: KnownCalendar,
        *,
        name: str | None = None,
        slug: str | None = None,
        blocks: Blocks | Literal["default"] | None = None,
        of: str | None = None,
    ) -> None:
        """Set what is given. An empty name, or `default`, goes back to the provider's.

        `of` names whose calendar it is, and is empty for the owner's own.
        """
        if (of := of and tidied(of)) and (len(of) > 100 or not of.isprintable() or of == "primary"):
            raise OwnerError(
                "a person's name has up to 100 printable characters, and is not primary"
            )
        if slug is not None and not WORD.fullmatch(slug := tidied(slug)):
            raise OwnerError("a slug has up to 48 letters, digits, dots, hyphens and underscores")
        given = {"custom_name": name and name.strip(), "slug": slug, "blocks": blocks, "person": of}
        values: dict[str, Any] = {
            column: value for column, value in given.items() if value is not None
        }
        if not values:
            raise OwnerError("nothing to set: give a name, a slug, what blocks time or whose it is")
        if blocks == "default":
            values["blocks"] = None
        try:
            await self._store.write(
                update(calendars).where(calendars.c.id == calendar.id).values(values)
            )
        except IntegrityError:
            taken = f"{calendar.account.name}/{slug}"
            raise OwnerError(f"{taken} is another calendar's id: choose another") from None

    async def count_write(self, calendar: KnownCalendar, changed: EventRef | None) -> None:
        """Count an attempt to write, and tell the calendar's syncs of an event that it changed."""
        this = update(calendars).where(calendars.c.id == calendar.id)
        noted = [noting_write(calendar.id, self._store.vault.seal(changed.id))] if changed else []
        await self._store.write(this.values(generation=calendars.c.generation + 1), *noted)

    async def register(self, account: Account, listed: Sequence[Calendar]) -> None:
        """Bring the stored calendars in line with what the provider lists."""
        mine = select(calendars).where(calendars.c.account == account.id)
        wanted = {calendar.key: _columns(calendar) for calendar in listed}
        stored = {
            row.key: {column: getattr(row, column) for column in _LISTED_COLUMNS}
            for row in self._store.read(mine)
            if row.present
        }
        if stored == wanted:
            return

        def write(db: Connection) -> None:
            locked = select(accounts.c.id).where(accounts.c.id == account.id).with_for_update()
            if not db.execute(locked).first():
                return
            slugs = {row.key: row.slug for row in db.execute(mine)}
            of_account = update(calendars).where(calendars.c.account == account.id)
            db.execute(of_account.values(present=False))
            for calendar in listed:
                values = wanted[calendar.key]
                if calendar.key in slugs:
                    db.execute(of_account.where(calendars.c.key == calendar.key).values(values))
                    continue
                slug = next(s for s in _slugs(calendar) if s not in slugs.values())
                slugs[calendar.key] = slug
                new = {"id": new_id(), "account": account.id, "key": calendar.key, "slug": slug}
                db.execute(insert(calendars).values(generation=0, **new, **values))

        await self._store.transact(write)


_LISTED_COLUMNS = ("name", "writable", "is_default", "own_addresses", "present")


def _columns(calendar: Calendar) -> dict[str, Any]:
    addresses = " ".join(sorted(calendar.addresses))
    values = (calendar.name, calendar.capabilities.write, calendar.default, addresses, True)
    return dict(zip(_LISTED_COLUMNS, values, strict=True))


def _slugs(calendar: Calendar) -> list[str]:
    """Candidates, best first. Each depends on this calendar alone, so none tells of another."""
    words = "-".join(re.findall(r"\w+", tidied(calendar.name).casefold()))[:24].strip("-")
    digest = hashlib.sha256(calendar.key.encode()).hexdigest()
    own = [calendar.slug] if WORD.fullmatch(calendar.slug) else []
    return [*own, *(f"{words or 'calendar'}-{digest[:length]}" for length in (4, 20))]


def tidied(typed: str) -> str:
    """A name as it is stored and compared, however a keyboard composed it."""
    return unicodedata.normalize("NFC", typed).strip()
