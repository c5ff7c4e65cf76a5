"""One server's entry in a client's own file."""

import codecs
import os
import stat
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from kalender.actions.owner.machine.files import backup_place, replace_file
from kalender.errors import OwnerError

Entry = dict[str, Any]

_ATTEMPTS = 10
_LOCK_SECONDS = 3
"""A lock that is held longer was left by a crash."""


class _Overtaken(Exception):
    """The client has written its file since it was read."""


class ClientFile:
    """The file as it was read. Raises `OwnerError` for one that kalender must leave alone.

    With `locks`, its client keeps a folder FILE.lock while it reads and rewrites the file.
    """

    def __init__(self, path: Path, key: str, name: str, *, locks: bool = False) -> None:
        from kalender.actions.owner.machine import json_file, toml_file

        self.path, self._key, self._name, self._locks = path, key, name, locks
        self._format = toml_file if path.suffix == ".toml" else json_file
        self.entry = self._load()

    @property
    def others_may_read(self) -> bool:
        """On Windows the folder decides, and those in a profile are private."""
        return os.name != "nt" and self.path.exists() and bool(self.path.stat().st_mode & 0o077)

    def content_with(self, entry: Entry | None) -> bytes:
        """The file with this entry, or with none, after checking that it says just that."""
        if self.path.exists() and not (
            self.path.stat().st_mode & stat.S_IWUSR and os.access(self.path, os.W_OK)
        ):
            raise self._left_alone("it is read-only")
        servers = {name: each for name, each in self._servers.items() if name != self._name}
        wanted = self._document | {self._key: servers | ({self._name: entry} if entry else {})}
        try:
            text: str = self._format.change(self._text, [self._key, self._name], self.entry, entry)
            if {self._key: {}} | self._format.loads(text) != wanted:
                raise ValueError("the change would reach further than the entry")
            marked = (self._content or b"").startswith(codecs.BOM_UTF8)
            return text.encode("utf-8-sig" if marked else "utf-8")
        except ValueError as error:
            raise self._left_alone(str(error)) from None

    def save(self, entry: Entry | None, *, private: bool) -> Path | None:
        """Write the file with this entry, or with none. Returns the backup, if there was a file.

        What a running client writes meanwhile is kept: the change is made anew on top of it.
        """
        for _ in range(_ATTEMPTS):
            try:
                return self._save_once(self.content_with(entry), private)
            except OSError as error:
                raise self._left_alone(f"it cannot be written ({error.strerror})") from None
            except _Overtaken:
                if self._load() != self.entry:
                    raise self._left_alone("another program has just changed that entry") from None
        raise self._left_alone("another program keeps changing it, so quit that and try again")

    def _save_once(self, content: bytes, private: bool) -> Path | None:
        backup = None
        with ExitStack() as undo:
            if self._content is not None:
                backup = backup_place(self.path, self._content)
                if not backup.exists():
                    replace_file(backup, self._content)
                    undo.callback(backup.unlink)
            replace_file(self.path, content, private=private, guard=self._unchanged())
            undo.pop_all()
        return backup

    @contextmanager
    def _unchanged(self) -> Iterator[None]:
        with ExitStack() as held:
            lock = self.path.with_name(f"{self.path.name}.lock")
            deadline = time.monotonic() + _LOCK_SECONDS
            while self._locks and time.monotonic() < deadline:
                try:
                    lock.mkdir()
                except FileExistsError:
                    time.sleep(0.02)
                else:
                    held.callback(lock.rmdir)
                    break
            if self._read() != self._content:
                raise _Overtaken
            yield

    def _load(self) -> Entry | None:
        """Read and check the file, and return the entry."""
        self._content = self._read()
        try:
            self._text = (self._content or b"").decode("utf-8-sig")
            self._document = self._format.loads(self._text)
        except UnicodeDecodeError:
            raise self._left_alone("it is not saved as UTF-8, which clients expect") from None
        except (ValueError, RecursionError) as error:
            kind = self.path.suffix[1:].upper()
            raise self._left_alone(f"it is not valid {kind} ({error})") from None
        if not isinstance(self._document, dict):
            raise self._left_alone("it holds no object of settings")
        servers = self._document.get(self._key)
        self._servers = {} if servers is None else servers
        if not isinstance(self._servers, dict):
            raise self._left_alone(f"its {self._key} does not hold servers by name")
        if not isinstance(self._servers.get(self._name, {}), dict):
            raise self._left_alone(f"its {self._key}.{self._name} is not a server's entry")
        return self._servers.get(self._name)

    def _read(self) -> bytes | None:
        try:
            return self.path.read_bytes()
        except FileNotFoundError:
            return None
        except OSError as error:
            raise self._left_alone(f"it cannot be read ({error.strerror})") from None

    def _left_alone(self, why: str) -> OwnerError:
        return OwnerError(
            f"{self.path} is left alone: {why}. `kalender connect CLIENT --access NAME` "
            "prints the entry to add by hand"
        )
