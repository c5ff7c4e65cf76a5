"""One server's entry in a client's own file."""

import codecs
import os
import stat
from pathlib import Path
from typing import Any

from kalender.actions.owner.machine.files import back_up, replace_file
from kalender.errors import OwnerError

Entry = dict[str, Any]


class ClientFile:
    """The file as it was read. Raises `OwnerError` for one that kalender must leave alone."""

    def __init__(self, path: Path, key: str, name: str) -> None:
        from kalender.actions.owner.machine import json_file, toml_file

        self.path, self._key, self._name = path, key, name
        self._format = toml_file if path.suffix == ".toml" else json_file
        self._content = self._read()
        try:
            self._text = (self._content or b"").decode("utf-8-sig")
            self._document = self._format.loads(self._text)
        except (ValueError, RecursionError) as error:
            kind = path.suffix[1:].upper()
            raise self._left_alone(f"it is not valid {kind} in UTF-8 ({error})") from None
        if not isinstance(self._document, dict):
            raise self._left_alone("it holds no object of settings")
        self._servers = self._document.get(key, {})
        if not isinstance(self._servers, dict):
            raise self._left_alone(f"its {key} does not hold servers by name")
        if not isinstance(self._servers.get(name, {}), dict):
            raise self._left_alone(f"its {key}.{name} is not a server's entry")
        self.entry: Entry | None = self._servers.get(name)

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
        """Write the file with this entry, or with none. Returns the backup, if there was a file."""
        content = self.content_with(entry)
        try:
            backup = None if self._content is None else back_up(self.path, self._content)
            if self._read() != self._content:
                raise self._left_alone("another program has just changed it, so try again")
            replace_file(self.path, content, private=private)
        except OSError as error:
            raise self._left_alone(f"it cannot be written ({error.strerror})") from None
        return backup

    def _read(self) -> bytes | None:
        try:
            return self.path.read_bytes()
        except FileNotFoundError:
            return None
        except OSError as error:
            raise self._left_alone(f"it cannot be read ({error.strerror})") from None

    def _left_alone(self, why: str) -> OwnerError:
        return OwnerError(
            f"{self.path} is left alone: {why}. Without --write, `kalender connect` prints the "
            "entry to add by hand"
        )
