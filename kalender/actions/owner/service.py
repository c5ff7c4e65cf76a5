"""Running `serve` at login, as the user: one service for each home."""

import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx

from kalender.actions.owner.machine import launch, managers
from kalender.actions.owner.machine.files import replace_file
from kalender.actions.owner.machine.leftovers import delete_unused_secrets
from kalender.actions.owner.machine.managers import Manager
from kalender.errors import OwnerError
from kalender.settings import Settings, local_address

_NAME = "kalender"
_START_SECONDS = 20


@dataclass(frozen=True)
class Status:
    name: str
    kind: str
    file: Path
    log: str
    address: str
    installed: bool
    enabled: bool
    """False if it is not installed, or is switched off in the system's own settings."""
    running: bool
    healthy: bool
    """Whether it runs and its /healthz says that it can serve."""
    unavailable: str | None
    """Why it cannot be installed here."""

    @property
    def summary(self) -> str:
        if not self.installed:
            return "kalender does not start at login."
        login = "starts at login" if self.enabled else "is installed but switched off"
        now = "is running but cannot serve" if self.running else "is not running"
        if self.healthy:
            now = f"is serving on {self.address}"
        return f"kalender {login}, as {self.kind}, and {now}."


def status(settings: Settings) -> Status:
    manager = _manager(settings.home)
    variables = manager.variables()
    host, port = _place(variables or {launch.variable("home"): str(settings.home)})
    running = manager.running()
    return Status(
        name=manager.name,
        kind=manager.title,
        file=manager.file,
        log=manager.log(settings.home),
        address=local_address(host, port),
        installed=bool(variables),
        enabled=bool(variables) and manager.enabled(),
        running=running,
        healthy=running and _health(host, port) == httpx.codes.OK,
        unavailable=manager.unavailable(),
    )


def address(settings: Settings, port: int | None) -> str:
    """Where links lead. While no server runs, that is where the installed service would be."""
    if port is None and not (settings.public_url or settings.running_address()):
        own = _manager(settings.home).variables()
        if url := own.get(launch.variable("public_url")):
            return url.rstrip("/")
        if own.get(launch.variable("port")):
            return local_address(*_place(own))
    return settings.address(port)


def install(settings: Settings, port: int | None = None, *, start: bool = True) -> list[str]:
    """Install or renew the service, whole or not at all. Returns sentences for the owner.

    The server itself must not `start` it: it holds the port, and may be that very service.
    """
    settings, manager = settings.with_system_zone(), _manager(settings.home)
    if why := manager.unavailable():
        raise OwnerError(why)
    environment = launch.environment(settings, http=True)
    variables, earlier = environment.with_secret_files(), manager.variables()
    kept = launch.carried_over(earlier, variables, settings.home)
    if port is not None:
        kept.pop(launch.variable("port"), None)
        if port != _place(variables)[1]:
            variables[launch.variable("port")] = str(port)
    variables |= kept
    host, port = _place(variables)
    _refuse_claimed(manager, port)
    if start and _listens(host, port):
        if not _is_served(settings, port):
            raise OwnerError(f"port {port} is in use by another program: give another with --port")
        start = manager.running() and _place(earlier)[1] == port  # Else it was started by hand.
    settings.home.mkdir(mode=0o700, parents=True, exist_ok=True)
    with _undone_on_failure(manager), environment.saving_secrets() as said:
        replace_file(manager.file, manager.definition(variables))
        manager.enable()
        if start:
            _restart(manager, host, port, settings.home)
    said += launch.program_note()
    if kept:
        said.append(f"It keeps {', '.join(kept)} from before. Uninstalling forgets that.")
    if start:
        return [status(settings).summary, *said]
    return [
        f"kalender starts at your next login, as {manager.title}, on {local_address(host, port)}.",
        "Until then, the server that is running now goes on.",
        *said,
    ]


def uninstall(settings: Settings, *, stop: bool = True) -> list[str]:
    """Remove the service. The home stays. The server itself must not `stop` it."""
    manager = _manager(settings.home)
    if not manager.variables():
        return [f"kalender is not installed to start at login for {settings.home}."]
    if stop:
        manager.stop()
    goes_on = ["The server goes on until you log out."] if manager.running() else []
    manager.remove()
    done = "kalender no longer starts at login. Its home stays as it is."
    return [done, *goes_on, *delete_unused_secrets(settings)]


def _manager(home: Path) -> Manager:
    """The first home's service is named kalender, and any further one after its home too."""
    kind = managers.of_this_system()
    first, own = kind(_NAME), kind(f"{_NAME}-{launch.home_id(home)}")
    if os.path.lexists(own.file):
        return own
    if not os.path.lexists(first.file):
        return first
    held_by = first.variables().get(launch.variable("home"))
    return first if held_by and Path(held_by).resolve() == home.resolve() else own


def _restart(manager: Manager, host: str, port: int, home: Path) -> None:
    """Wait until it answers. One that fails is stopped, or the system would keep retrying it."""
    manager.stop()
    try:
        manager.start()
        managers.wait_until(
            lambda: bool(_health(host, port)) or not manager.running(), _START_SECONDS
        )
        if not manager.running():
            raise OwnerError(
                "the server stopped at once, so nothing has changed. `kalender serve` shows "
                f"why, and so does its log: {manager.log(home)}"
            )
    except BaseException:
        with suppress(OwnerError):
            manager.stop()
        raise


@contextmanager
def _undone_on_failure(manager: Manager) -> Iterator[None]:
    before = manager.file.read_bytes() if manager.file.exists() else None
    was_running = manager.running()
    try:
        yield
    except BaseException as error:
        if before is None:
            manager.remove()
        else:
            if manager.file.read_bytes() != before:
                replace_file(manager.file, before)
            with suppress(OwnerError):
                manager.enable()
                if was_running and not manager.running():
                    manager.start()
        if isinstance(error, OSError):
            raise OwnerError(
                f"{manager.file} cannot be installed ({error.strerror}), so nothing has changed"
            ) from None
        raise


def _place(variables: dict[str, str]) -> tuple[str, int]:
    """The host and port at which a server with these variables is reached on this machine."""
    home = variables.get(launch.variable("home"))
    saved = launch.saved_settings(Path(home)) if home else {}
    host, port = (
        variables.get(launch.variable(name)) or saved.get(name, Settings.model_fields[name].default)
        for name in ("host", "port")
    )
    return {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host.strip("[] ")), int(port)


def _refuse_claimed(manager: Manager, port: int) -> None:
    if not port:
        raise OwnerError("a service needs a port that stays the same: give one with --port")
    for file in manager.folder().glob(f"{_NAME}*{manager.suffix}"):
        variables = type(manager)(file.stem).variables()
        home = variables.get(launch.variable("home"))
        if home and file != manager.file and _place(variables)[1] == port:
            raise OwnerError(
                f"port {port} belongs to the service of {home}: give another with --port, or "
                "run `kalender service uninstall` with that path as KALENDER_HOME"
            )


def _is_served(settings: Settings, port: int) -> bool:
    """Whether it is this home's own server that has the port."""
    running = settings.running_address()
    return bool(running and (settings.public_url or running.endswith(f":{port}")))


def _listens(host: str, port: int) -> bool:
    try:
        socket.create_connection((host, port), timeout=2).close()
    except OSError:
        return False
    return True


def _health(host: str, port: int) -> int | None:
    """The status of /healthz, if there is an answer."""
    if not _listens(host, port):  # Cheap, where a client first loads all certificates.
        return None
    try:
        url = f"{local_address(host, port)}/healthz"
        return httpx.get(url, timeout=2, trust_env=False).status_code
    except httpx.HTTPError:
        return None
