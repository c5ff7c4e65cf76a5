"""Writing a file whole or not at all."""

import os
import shutil
import tempfile
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path


def replace_file(
    path: Path,
    content: bytes,
    *,
    private: bool = False,
    guard: AbstractContextManager[None] | None = None,
) -> None:
    """Write atomically, through a symlink, and keep the owner and mode. A new file gets 0600.

    With `private`, others lose their rights before the content is there. `guard` is entered for
    the last step alone, after all that is slow.
    """
    target = path.resolve()
    target.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    handle, name = tempfile.mkstemp(dir=target.parent, prefix=f".{target.name}.")
    draft = Path(name)
    try:
        with os.fdopen(handle, "wb") as file:
            if target.exists():
                old, new = target.stat(), draft.stat()
                if (old.st_uid, old.st_gid) != (new.st_uid, new.st_gid):
                    os.chown(draft, old.st_uid, old.st_gid)
                if private:
                    draft.chmod(old.st_mode & 0o700)
                else:
                    shutil.copystat(target, draft)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        with guard or nullcontext():
            draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def backup_place(path: Path, content: bytes) -> Path:
    """A name beside `path` that is free, or whose file has `content` already."""
    backup, number = path.with_name(f"{path.name}.kalender.bak"), 1
    while os.path.lexists(backup) and not (backup.is_file() and backup.read_bytes() == content):
        number += 1
        backup = path.with_name(f"{path.name}.kalender-{number}.bak")
    return backup
