"""The owner's time zone: as typed, as the system has it, and saving it."""

import os
import re
import shutil
import tempfile
import tomllib
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo, available_timezones

from kalender.errors import OwnerError
from kalender.settings.files import FILE_NAME

_ZONE_LINE = re.compile(r"""(?im)^[ \t]*["']?(kalender_)?time_zone["']?[ \t]*=.*\n?""")
_UTC_NAMES = {"UTC", "UCT", "Universal", "Zulu", "GMT", "GMT0", "Greenwich"}


def system_zone() -> ZoneInfo | None:
    """UTC counts only if TZ says so: containers and servers come set to it, wherever they serve."""
    import tzlocal

    try:
        name = tzlocal.get_localzone_name() or "UTC"
        unset = name.removeprefix("Etc/") in _UTC_NAMES and name not in os.environ.get("TZ", "")
        return None if unset else ZoneInfo(name)
    except (LookupError, ValueError):
        return None


def save_time_zone(home: Path, zone: ZoneInfo) -> None:
    """Put the zone into the settings file, whole or not at all, and keep the rest of that.

    It goes on the first line, which is outside every table and after nothing unfinished.
    """
    file = (home / FILE_NAME).resolve()
    try:
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        old = file.read_bytes().decode("utf-8-sig") if file.exists() else ""
        end = "\r\n" if "\r\n" in old else "\n"
        new = f'time_zone = "{zone.key}"{end}{_ZONE_LINE.sub("", old, count=1)}'
        tomllib.loads(new)
        with tempfile.TemporaryDirectory(dir=file.parent) as folder:
            draft = Path(folder) / FILE_NAME
            draft.touch(0o600)
            with draft.open("wb") as opened:
                opened.write(new.encode())
                opened.flush()
                os.fsync(opened.fileno())
            if old:
                shutil.copymode(file, draft)
            draft.replace(file)
    except (OSError, ValueError) as error:
        raise OwnerError(
            f"the time zone cannot be saved in {file} ({error}): set KALENDER_TIME_ZONE"
        ) from None


def parse_time_zone(typed: str) -> ZoneInfo:
    """The zone with that name or city, in any case. Raises `OwnerError`."""
    wanted, names = "_".join(typed.lower().split()), available_timezones() - {"localtime"}
    found = [name for name in names if name.lower() == wanted]
    found = found or sorted(name for name in names if name.lower().endswith(f"/{wanted}"))
    # Several zones of one city, such as Europe/Istanbul and Asia/Istanbul, are mostly the same.
    if len({datetime(2030, 1, 1, tzinfo=ZoneInfo(name)).utcoffset() for name in found}) != 1:
        raise OwnerError(
            f"{typed.strip()} is no time zone's name. Give the region and its largest city, such "
            "as Europe/Berlin, or UTC"
        )
    return ZoneInfo(found[-1])
