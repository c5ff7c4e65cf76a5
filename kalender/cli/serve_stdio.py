"""Serving one access over stdio. Nothing but the protocol may reach stdout."""

import asyncio
import signal
from contextlib import suppress
from importlib import import_module

from sqlalchemy import select

from kalender.actions.owner.accesses import usable_access
from kalender.app import Gateway
from kalender.cli.asking import handling
from kalender.mcp import stdio
from kalender.store import StoreError
from kalender.store.tables.sync import syncs

_LOOK_FOR_SYNCS_SECONDS = 2


async def serve_stdio(gateway: Gateway, name: str | None, demo: bool) -> None:
    if demo:
        from kalender.cli.demo import fill_demo

        sample = await fill_demo(gateway)
        name = name or sample.name
    access = usable_access(gateway.accesses, name or "")
    syncing = asyncio.create_task(run_syncs(gateway))
    try:
        # The thread that reads stdin cannot be cancelled, so Ctrl-C would hang.
        with handling(signal.SIGINT, signal.SIG_DFL):
            await stdio.serve_stdio(gateway, access)
    except* BrokenPipeError:
        pass  # The client has gone.
    finally:
        syncing.cancel()
        with suppress(asyncio.CancelledError):
            await syncing


async def run_syncs(gateway: Gateway) -> None:
    """The scheduler is loaded after the first answers, and only once there is a sync."""
    while True:
        await asyncio.sleep(_LOOK_FOR_SYNCS_SECONDS)
        with suppress(StoreError):
            if gateway.store.read(select(syncs.c.id).limit(1)):
                break
    scheduler = await asyncio.to_thread(import_module, "kalender.sync.scheduler")
    async with scheduler.running(gateway.accounts):
        await asyncio.Future()
