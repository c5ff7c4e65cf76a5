"""The running server's address, which it leaves in the home for other processes' links."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

ADDRESS_FILE = "server.url"
_LOCK_FILE = "server.lock"
"""Held by the server whose address that is, since a killed one leaves its files behind."""


def local_address(host: str, port: int) -> str:
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


@contextmanager
def announcing(home: Path, address: str) -> Iterator[None]:
    """Keep the address where other processes look for it, so that their links lead here.

    Of several servers the first counts, and once that has gone another takes its place.
    """
    from filelock import FileLock

    file, lock = home / ADDRESS_FILE, FileLock(home / _LOCK_FILE, timeout=0, mode=0o600)

    def announce() -> None:
        with suppress(OSError):  # Another server has the lock, or the disk is full.
            if not lock.is_locked:
                lock.acquire()
            if not (file.exists() and file.read_bytes() == address.encode()):
                file.write_text(address)

    async def keep_announcing() -> None:
        while True:
            await asyncio.sleep(2)
            announce()

    announce()
    task = asyncio.create_task(keep_announcing())
    try:
        yield
    finally:
        task.cancel()
        if lock.is_locked:
            with suppress(OSError):
                file.unlink()
            lock.release()


def announced_address(home: Path) -> str:
    """Empty unless a server runs."""
    with suppress(OSError, ValueError):
        address = (home / ADDRESS_FILE).read_text().strip()
        if not _is_abandoned(home / _LOCK_FILE):
            return address
    return ""


def _is_abandoned(lock: Path) -> bool:
    """Whether the file is there and no process holds it."""
    from filelock import FileLock, Timeout  # Slow to import, and only links need it.

    if not lock.exists():
        return False
    try:
        with FileLock(lock, timeout=0, preserve_lock_file=True):
            return True
    except Timeout:
        return False
