"""The calendars at one path: a file, a vdir, or a folder of vdirs."""

import asyncio
import os
import re
import shutil
import unicodedata
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field

from kalender.builtin.local.cache import FileCache
from kalender.builtin.local.files import (
    EVENT_SUFFIXES,
    is_event_file,
    is_unread_export,
    read_file,
    unreadable,
)
from kalender.builtin.local.storage import Vdir
from kalender.builtin.local.threads import Threads
from kalender.builtin.settings import UTF8, Encoding, OptionalPath
from kalender.ical import Document
from kalender.ical.edit import FIELDS, FORMAT, Collection
from kalender.provider import (
    AccountContext,
    Calendar,
    Capabilities,
    Event,
    EventRef,
    Forbidden,
    Listing,
    ProviderError,
    Unsupported,
    Window,
)

WRITABLE = Capabilities(
    write=True,
    fields=FIELDS,
    notify=frozenset({"all", "external", "none"}),
    silent_response=True,
    own_reminders=True,
    edit_recurrence=True,
    version_check=True,
    idempotent_create=True,
    restore=True,
    exports=True,
    imports=True,
    native_format=FORMAT,
    unattended=True,
)

# A vdir's key is its folder's name, which neither of these can be.
_FILE, _ROOT = "/", "."
_FIRST = "calendar"
"""The slug of the calendar that an account without a path begins with."""
_FOLDERS_TO_SEARCH = 200
_SHARED_FILE = re.compile(rf"(?is).*?(?:{'|'.join(map(re.escape, EVENT_SUFFIXES))})(?=#)")
STALLED_SECONDS = 4
"""How long the other vdirs of a folder wait for one that may lie on a stalled mount."""


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid")

    path: OptionalPath = Field(
        default=None,
        description="An .ics file, a vdir or a folder of vdirs. Left out: a new calendar",
    )
    encoding: Encoding = Field(default="", description="The files' character set, if not UTF-8")


class Account:
    """Only its own threads touch the files."""

    def __init__(self, settings: Settings, context: AccountContext) -> None:
        self._root = settings.path or context.folder
        self._is_own = settings.path is None
        self._encoding = settings.encoding or UTF8
        self._context = context
        self._cache = FileCache(context.addresses, self._encoding)
        self._threads = Threads()
        self._described: dict[str, Calendar | None] = {}

    async def calendars(self) -> list[Calendar]:
        root = self._root
        found = await self._threads.run(root, self._look_at_root)
        if isinstance(found, Calendar):
            return [found]
        has_events, names = found
        calendars = list(filter(None, await asyncio.gather(*map(self._inner_vdir, names))))
        if self._is_own:
            name = self._context.name
            first = await self._threads.run(root, lambda: self._vdir(_ROOT, name, _FIRST))
            calendars.insert(0, first)
        elif has_events or not calendars:
            slug = "" if any(each.key == root.name for each in calendars) else root.name
            own = await self._threads.run(root, lambda: self._vdir(_ROOT, root.name, slug))
            calendars.insert(0, own)
        return calendars

    async def create_calendar(self, name: str, key: str) -> Calendar:
        calendars = await self.calendars()
        if made := next((each for each in calendars if each.name == name), None):
            return made
        if not self._is_own and all(each.key in (_FILE, _ROOT) for each in calendars):
            raise Unsupported(
                "This account's path is a single calendar. For a new one, add an account: "
                "`kalender account add local NAME`."
            )

        def make() -> Calendar:
            folder = _make_vdir(self._root, name, key)
            return self._vdir(folder, folder, folder)

        return await self._threads.run(self._root, make)

    async def listing(self, calendar: Calendar, window: Window) -> Listing:
        def read() -> Listing:
            if calendar.key == _FILE:
                return self._cache.file(self._root)[0].listing(window)
            return self._cache.vdir(self._place(calendar), window)

        return await self._threads.run(self._place(calendar), read)

    async def event(self, calendar: Calendar, ref: EventRef) -> Event:
        return await self._threads.run(
            self._place(calendar),
            lambda: self._document(calendar, ref).event(ref, self._context.zone),
        )

    async def exceptions(self, calendar: Calendar, ref: EventRef) -> list[Event]:
        return await self._threads.run(
            self._place(calendar),
            lambda: self._document(calendar, ref).exceptions(ref.series, self._context.zone),
        )

    def collection(self, calendar: Calendar) -> Collection:
        if not calendar.capabilities.write:
            raise Forbidden("the calendar is read-only")
        storage = Vdir(self._place(calendar), self._encoding, self._threads)
        zone, addresses = self._context.zone, self._context.addresses
        return Collection(storage, zone=zone, addresses=addresses, silent=True)

    def _place(self, calendar: Calendar) -> Path:
        return self._root if calendar.key == _FILE else self._root / calendar.key

    def _look_at_root(self) -> Calendar | tuple[bool, list[str]]:
        """The only calendar, or else whether events lie in the root and what may be vdirs in it."""
        root = self._root
        try:
            if root.is_file():
                document, version = self._cache.file(root)
                name = document.name or root.stem
                return Calendar(key=_FILE, name=name, slug=root.stem, version=version)
            with os.scandir(root) as entries:
                visible = [each for each in entries if not each.name.startswith(".")]
            # This follows no link, which may lead to a stalled mount.
            inner = {e.name for e in visible if not e.is_file(follow_symlinks=False)}
        except OSError as error:
            raise unreadable(root, error) from None
        has_events = any(
            is_event_file(each.name)
            or (each.name not in inner and is_unread_export(root, each.name))
            for each in visible
        )
        return has_events, sorted(name for name in inner if not is_event_file(name))

    async def _inner_vdir(self, name: str) -> Calendar | None:
        folder = self._root / name
        try:
            async with asyncio.timeout(STALLED_SECONDS):
                self._described[name] = await self._threads.run(
                    folder / "displayname",  # so that it does not queue behind long listings
                    lambda: self._vdir(name, name, name) if os.path.isdir(folder) else None,  # noqa: PTH112
                )
        except TimeoutError:
            known = self._described.get(name) or Calendar(key=name, name=name, slug=name)
            return replace(known, problem=f"{folder} does not answer: its mount may have stalled")
        return self._described[name]

    def _document(self, calendar: Calendar, ref: EventRef) -> Document:
        if calendar.key == _FILE:
            return self._cache.file(self._root)[0]
        # An event that shares its file with others has the id FILE#UID.
        name = match[0] if (match := _SHARED_FILE.match(ref.id)) else ref.id
        file = Vdir(self._place(calendar)).read_raw(name)
        return self._cache.document(file.data, name, file.version)

    def _vdir(self, key: str, name: str, slug: str) -> Calendar:
        folder = self._root / key
        with suppress(OSError, ProviderError):
            text = read_file(folder / "displayname").decode("utf-8-sig", errors="replace")
            name = " ".join(text.split()) or name
        problem = ""
        if key != _ROOT and _has_only_deeper_events(folder):
            problem = f"its events are in folders within it: add {folder} as an account of its own"
        writable = os.access(folder, os.W_OK) and not problem
        return Calendar(
            key=key,
            name=name,
            slug=slug,
            capabilities=WRITABLE if writable else Capabilities(),
            default=key == _ROOT,
            problem=problem,
        )


def _make_vdir(root: Path, name: str, key: str) -> str:
    """Returns the new folder's name. It appears with its `displayname`, or not at all."""
    plain = unicodedata.normalize("NFKD", name.casefold()).encode("ascii", "ignore").decode()
    word = "-".join(re.findall(r"[a-z0-9]+", plain))[:32].strip("-") or _FIRST
    if word == _FIRST or os.path.lexists(root / word):
        word += f"-{key[:6]}"
    aside = root / f".kalender-{key}"
    try:
        aside.mkdir(0o700, exist_ok=True)
        (aside / "displayname").write_text(name, encoding=UTF8)
        aside.rename(root / word)
    except OSError as error:
        shutil.rmtree(aside, ignore_errors=True)
        raise ProviderError(f"no folder can be made in {root}: {error.strerror}") from None
    return word


def _has_only_deeper_events(folder: Path) -> bool:
    """Read as a vdir, such a folder would look free."""
    with suppress(OSError), os.scandir(folder) as entries:
        if any(is_event_file(each.name) for each in entries):
            return False
    for inner, (place, folders, files) in enumerate(islice(os.walk(folder), _FOLDERS_TO_SEARCH)):
        if inner and any(is_event_file(name) or is_unread_export(place, name) for name in files):
            return True
        folders[:] = (name for name in folders if not name.startswith("."))
    return False
