"""Backups and the key."""

from starlette.responses import Response

from kalender.errors import OwnerError
from kalender.store import rekey
from kalender.store.backup import make_backup
from kalender.web import sessions
from kalender.web.console.request import ConsoleRequest

_RECENT_MINUTES = 15


async def show(request: ConsoleRequest) -> Response:
    return request.page("maintenance", own_key=request.gateway.store.key.is_own)


async def download_backup(request: ConsoleRequest) -> Response:
    """No page shows an account's password, so a browser that was left open must not get this."""
    gateway, passphrase = request.gateway, request.value("passphrase")
    if not sessions.is_logged_in(gateway, request.session, within=_RECENT_MINUTES * 60):
        raise OwnerError(
            f"a backup holds your accounts' passwords, so it needs a login of the last "
            f"{_RECENT_MINUTES} minutes: log out, and in again"
        )
    if passphrase != request.value("again"):
        raise OwnerError("give the same passphrase twice")
    backup = await make_backup(gateway.settings, gateway.store, passphrase)
    disposition = f'attachment; filename="kalender-{request.now:%Y-%m-%d}.backup"'
    return Response(backup, 200, {"content-disposition": disposition}, "application/octet-stream")


async def rotate_key(request: ConsoleRequest) -> Response:
    await rekey.rotate_key(request.gateway.store)
    return request.redirect("/maintenance", "Everything is sealed under a new key.")
