"""What starts a program at login on each system: systemd, launchd, and Windows' Run key."""

import json
import os
import plistlib
import re
import shutil
import subprocess
import sys
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any, ClassVar
from xml.parsers.expat import ExpatError

import platformdirs
from filelock import FileLock, Timeout

from kalender.actions.owner.machine.launch import program
from kalender.errors import OwnerError

LOG_FILE = "service.log"
"""In the home, where the system keeps no journal."""
_LONGEST_LOG = 5_000_000
_PATIENCE_SECONDS = 60


class Manager(ABC):
    """The service of one name. A file defines it, and that file holds no secret."""

    title: ClassVar[str]
    suffix: ClassVar[str]

    def __init__(self, name: str) -> None:
        self.name = name
        self.file = self.folder() / f"{name}{self.suffix}"

    @staticmethod
    @abstractmethod
    def folder() -> Path: ...

    @abstractmethod
    def definition(self, variables: dict[str, str]) -> bytes:
        """The file that runs `kalender serve` with these environment variables."""

    @abstractmethod
    def _variables(self, definition: bytes) -> dict[str, str]: ...

    def variables(self) -> dict[str, str]:
        """Those in the file. Empty if there is none, or it is not one of kalender's."""
        try:
            return dict(self._variables(self.file.read_bytes()))
        except (OSError, ValueError, LookupError, TypeError, ExpatError):
            return {}

    @abstractmethod
    def unavailable(self) -> str | None:
        """Why nothing can be installed here and now."""

    @abstractmethod
    def enable(self) -> None: ...

    @abstractmethod
    def enabled(self) -> bool: ...

    @abstractmethod
    def remove(self) -> None:
        """Undo `enable` and delete the file. A running server goes on."""

    @abstractmethod
    def start(self) -> None: ...

    @abstractmethod
    def stop(self) -> None: ...

    @abstractmethod
    def running(self) -> bool: ...

    def log(self, home: Path) -> str:
        """Where the server's output is to be read."""
        return str(home / LOG_FILE)


class Systemd(Manager):
    title, suffix = "a systemd user unit", ".service"
    _HEADING = "# Written by `kalender service install`. Add to it with `systemctl --user edit`."

    @staticmethod
    def folder() -> Path:
        return platformdirs.user_config_path() / "systemd/user"

    def definition(self, variables: dict[str, str]) -> bytes:
        words = [*program(), "serve"]
        if re.search(r"""["'\\$]""", words[0]):  # systemd allows these only in arguments.
            words[:0] = ["/bin/sh", "-c", 'exec "$0" "$@"']
        lines = [
            self._HEADING,
            "[Unit]",
            "Description=kalender, a gateway between calendars and AI assistants",
            "",
            "[Service]",
            "Type=exec",
            f"ExecStart={' '.join(self._quoted(word).replace('$', '$$') for word in words)}",
            *(f"Environment={self._quoted(f'{name}={text}')}" for name, text in variables.items()),
            "Restart=on-failure",
            "RestartSec=10",
            "UMask=0077",
            "",
            "[Install]",
            "WantedBy=default.target\n",
        ]
        return "\n".join(lines).encode()

    @staticmethod
    def _quoted(text: str) -> str:
        return json.dumps(text, ensure_ascii=False).replace("%", "%%")

    def _variables(self, definition: bytes) -> dict[str, str]:
        text = definition.decode()
        lines = re.findall(r'^Environment=(".*")$', text, re.MULTILINE)
        pairs = (json.loads(line.replace("%%", "%")).split("=", 1) for line in lines)
        return dict(pairs) if text.startswith(self._HEADING) else {}

    def unavailable(self) -> str | None:
        try:
            _run("systemctl", "--user", "show-environment")
        except OwnerError as error:
            return (
                f"there is no systemd user session here ({error}). Log in as this user directly, "
                "without su or sudo; on a server or in a container, see docs/service.md"
            )
        return None

    def enable(self) -> None:
        _run("systemctl", "--user", "daemon-reload")
        # By path, since systemd may have been started with another XDG_CONFIG_HOME.
        _run("systemctl", "--user", "enable", str(self.file))

    def enabled(self) -> bool:
        return _answer("systemctl", "--user", "is-enabled", self.file.name) is not None

    def remove(self) -> None:
        _answer("systemctl", "--user", "disable", self.file.name)
        (self.folder() / "default.target.wants" / self.file.name).unlink(missing_ok=True)
        self.file.unlink(missing_ok=True)
        _answer("systemctl", "--user", "daemon-reload")

    def start(self) -> None:
        _run("systemctl", "--user", "start", self.file.name)

    def stop(self) -> None:
        # This also ends a wait for a restart, and fails for a unit that is not loaded.
        (_run if self.running() else _answer)("systemctl", "--user", "stop", self.file.name)

    def running(self) -> bool:
        return _answer("systemctl", "--user", "is-active", self.file.name) is not None

    def log(self, home: Path) -> str:
        return f"journalctl --user --unit {self.name}"


class Launchd(Manager):
    title, suffix = "a launchd agent", ".plist"

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._domain = f"gui/{os.getuid()}"
        self._target = f"{self._domain}/{name}"

    @staticmethod
    def folder() -> Path:
        return Path.home() / "Library/LaunchAgents"

    def definition(self, variables: dict[str, str]) -> bytes:
        log = self.log(Path(variables["KALENDER_HOME"]))
        return plistlib.dumps(
            {
                "Label": self.name,
                "ProgramArguments": [*program(), "service", "serve"],
                "EnvironmentVariables": variables,
                "RunAtLoad": True,
                "KeepAlive": {"SuccessfulExit": False},
                "StandardOutPath": log,
                "StandardErrorPath": log,
                "Umask": 0o077,
            }
        )

    def _variables(self, definition: bytes) -> dict[str, str]:
        return dict(plistlib.loads(definition)["EnvironmentVariables"])

    def unavailable(self) -> str | None:
        if _answer("launchctl", "print", self._domain) is None:
            return "this user is not logged in at the Mac's screen: do that, and run this again"
        return None

    def enable(self) -> None:
        _run("launchctl", "enable", self._target)

    def enabled(self) -> bool:
        listed = _answer("launchctl", "print-disabled", self._domain) or ""
        return not re.search(rf'"{self.name}" => (true|disabled)', listed)

    def remove(self) -> None:
        self.file.unlink(missing_ok=True)

    def start(self) -> None:
        _run("launchctl", "bootstrap", self._domain, str(self.file))
        wait_until(self.running, 5)

    def stop(self) -> None:
        # bootout may return before the job is gone, and until then bootstrap fails.
        _answer("launchctl", "bootout", self._target)
        if not wait_until(lambda: _answer("launchctl", "print", self._target) is None):
            raise OwnerError(f"launchd has not stopped {self._target}")

    def running(self) -> bool:
        return "state = running" in (_answer("launchctl", "print", self._target) or "")


class RunKey(Manager):
    """Windows only starts a command line. `kalender.cli.background` does the rest."""

    title, suffix = "an entry of Windows' Run key", ".json"
    _RUN = r"Software\Microsoft\Windows\CurrentVersion\Run"
    _APPROVED = r"Software\Microsoft\Windows\CurrentVersion\Explorer\StartupApproved\Run"
    """Task Manager switches an entry off here, with an odd first byte."""
    _LONGEST_COMMAND = 260

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.lock = FileLock(self.file.with_suffix(".lock"))
        """Held by the running server."""
        self.stop_file = self.file.with_suffix(".stop")
        """Asks it to stop. A process without a console can otherwise only be killed."""
        windowless = Path(sys.executable).with_name("pythonw.exe")
        self._command = [str(windowless), "-P", "-m", "kalender.cli.background", name]
        self._command_line = f'"{windowless}" {" ".join(self._command[1:])}'

    @staticmethod
    def folder() -> Path:
        return platformdirs.user_config_path("kalender-service", False)

    def definition(self, variables: dict[str, str]) -> bytes:
        return json.dumps(variables, indent=2).encode()

    def _variables(self, definition: bytes) -> dict[str, str]:
        return dict(json.loads(definition))

    def unavailable(self) -> str | None:
        if not Path(self._command[0]).exists():
            return f"{self._command[0]} is missing: install kalender with a Python that has it"
        if len(self._command_line) > self._LONGEST_COMMAND:
            return f"Windows starts no command as long as {self._command_line}: install elsewhere"
        return None

    def enable(self) -> None:
        registry = _registry()
        with registry.CreateKey(registry.HKEY_CURRENT_USER, self._RUN) as key:
            registry.SetValueEx(key, self.name, 0, registry.REG_SZ, self._command_line)
        self._delete(self._APPROVED)

    def enabled(self) -> bool:
        return bool(self._value(self._RUN)) and not (self._value(self._APPROVED) or b"\2")[0] % 2

    def remove(self) -> None:
        self._delete(self._RUN)
        self._delete(self._APPROVED)
        self.file.unlink(missing_ok=True)

    def start(self) -> None:
        process = subprocess.Popen(
            self._command,
            cwd=Path.home(),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        wait_until(lambda: process.poll() is not None or self.running())

    def stop(self) -> None:
        if self.running():
            self.stop_file.touch()
            if not wait_until(lambda: not self.running()):
                raise OwnerError("the server has not stopped: end pythonw.exe in Task Manager")

    def running(self) -> bool:
        if not self.folder().exists():
            return False
        try:
            with self.lock.acquire(timeout=0):
                return False
        except Timeout:
            return True

    def _value(self, path: str) -> Any:
        registry = _registry()
        with suppress(FileNotFoundError), registry.OpenKey(registry.HKEY_CURRENT_USER, path) as key:
            return registry.QueryValueEx(key, self.name)[0]

    def _delete(self, path: str) -> None:
        registry = _registry()
        with (
            suppress(FileNotFoundError),
            registry.OpenKey(registry.HKEY_CURRENT_USER, path, 0, registry.KEY_SET_VALUE) as key,
        ):
            registry.DeleteValue(key, self.name)


def of_this_system() -> type[Manager]:
    special: dict[str, type[Manager]] = {"darwin": Launchd, "win32": RunKey}
    return special.get(sys.platform, Systemd)


def rotate_log(home: Path) -> None:
    """Move a long log's text to service.log.1. The file itself stays, since launchd holds it."""
    log = home / LOG_FILE
    with suppress(OSError):
        if log.stat().st_size > _LONGEST_LOG:
            try:
                shutil.copy(log, f"{log}.1")
            finally:  # On a full disk the room matters more.
                os.truncate(log, 0)


def wait_until(condition: Callable[[], bool], seconds: float = _PATIENCE_SECONDS) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.1)
    return True


def _registry() -> Any:
    return import_module("winreg")


def _run(*command: str) -> str:
    """The command's output. Raises `OwnerError` with its own words if it fails."""
    try:
        done = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=2 * _PATIENCE_SECONDS,
        )
    except FileNotFoundError:
        raise OwnerError(f"{command[0]} is not installed") from None
    except subprocess.TimeoutExpired:
        raise OwnerError(f"`{' '.join(command)}` does not answer") from None
    if done.returncode:
        raise OwnerError(f"{command[0]}: {' '.join(done.stderr.split()) or 'it failed'}")
    return done.stdout


def _answer(*command: str) -> str | None:
    """The command's output, or None if it fails."""
    try:
        return _run(*command)
    except OwnerError:
        return None
