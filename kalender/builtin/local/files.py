"""What reading and writing agree on: which files are events, and what their version is."""

import os
from contextlib import suppress
from hashlib import blake2b
from pathlib import Path
from stat import S_ISREG

from kalender.ical.limits import MAX_BYTES
from kalender.provider import ProviderError

EVENT_SUFFIXES = (".ics", ".ical", ".icalendar", ".ifb")
_EXPORT_SUFFIXES = (
    *(".zip", ".gz", ".tgz", ".tar", ".bz2", ".xz", ".zst", ".7z", ".rar"),
    *(".icbu", ".vcs", ".pst", ".ost", ".olm", ".csv", ".xcs", ".jscal"),
)
_HARMLESS_SUFFIXES = ("~", ".bak", ".old", ".orig", ".tmp", ".vcf")


def is_event_file(name: str) -> bool:
    return name.lower().endswith(EVENT_SUFFIXES) and not name.startswith(".")


def is_unread_export(folder: Path | str, name: str) -> bool:
    """Whether a file that is no event file may hold events all the same. Backups do not count."""
    if name.startswith(".") or name.lower().endswith(_HARMLESS_SUFFIXES + EVENT_SUFFIXES):
        return False
    return name.lower().endswith(_EXPORT_SUFFIXES) or begins_as_calendar(Path(folder, name))


def begins_as_calendar(path: Path) -> bool:
    with suppress(OSError), open(path, "rb", opener=_open_at_once) as file:
        return b"BEGIN:VCALENDAR" in (file.read(200) or b"").upper()
    return False


def read_file(path: Path | str) -> bytes:
    # Opening a pipe would wait for a writer.
    with open(path, "rb", opener=_open_at_once) as file:
        if not S_ISREG((status := os.fstat(file.fileno())).st_mode):
            raise ProviderError("it is not a plain file")
        if status.st_size > MAX_BYTES:
            raise ProviderError(f"it is larger than the limit of {MAX_BYTES // 10**6} MB")
        return file.read()


def version_of(data: bytes) -> str:
    """By content, since file times can miss a quick edit that keeps the size."""
    return blake2b(data, digest_size=16).hexdigest()


def unreadable(what: object, error: OSError | ProviderError) -> ProviderError:
    return ProviderError(f"{what} cannot be read: {getattr(error, 'strerror', None) or error}")


def _open_at_once(path: str, flags: int) -> int:
    return os.open(path, flags | getattr(os, "O_NONBLOCK", 0))
