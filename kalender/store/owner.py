"""Files that root makes in another user's home."""

import os
from contextlib import suppress
from pathlib import Path


def copy_owner(source: Path, made: Path) -> None:
    """After `sudo kalender …`, the user that runs the server must still be able to use `made`."""
    if os.name == "posix" and os.geteuid() == 0:
        with suppress(OSError):  # Not every file system has owners.
            owner = source.stat()
            os.chown(made, owner.st_uid, owner.st_gid, follow_symlinks=False)
