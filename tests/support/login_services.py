"""Strict stand-ins for systemctl, launchctl and winreg, after their manuals.

They read what kalender wrote, and start it for real with a login's bare environment.
"""

import os
import plistlib
import re
import shlex
import subprocess
from contextlib import nullcontext
from pathlib import Path


class Refused(Exception):
    """The tool exits with an error."""


class Tool:
    def __init__(self):
        self.processes, self.calls = {}, []
        self.session = True
        self.broken = None
        """A verb that fails."""

    def run(self, command, **_):
        self.calls.append(command)
        assert command[0] == self.program
        try:
            if self.broken in command:
                raise Refused("Input/output error")
            return subprocess.CompletedProcess(command, 0, self.answer(*command[1:]) or "", "")
        except Refused as error:
            return subprocess.CompletedProcess(command, 1, "", str(error))

    def spawn(self, name, words, variables, **options):
        bare = {"HOME": os.environ["HOME"], "PATH": "/usr/bin:/bin"}
        self.processes[name] = subprocess.Popen(words, env=bare | variables, cwd="/", **options)

    def alive(self, name):
        return name in self.processes and self.processes[name].poll() is None

    def end(self, name):
        if process := self.processes.pop(name, None):
            process.terminate()
            process.wait(30)

    def close(self):
        for name in list(self.processes):
            self.end(name)


class Systemctl(Tool):
    program = "systemctl"

    def __init__(self):
        super().__init__()
        self.folder = Path.home() / ".config/systemd/user"
        self.loaded = {}

    def answer(self, user, verb, unit=""):
        assert user == "--user"
        if not self.session:
            raise Refused("Failed to connect to bus: No medium found")
        name = Path(unit).name
        link = self.folder / "default.target.wants" / name
        match verb:
            case "show-environment":
                return "PATH=/usr/bin"
            case "daemon-reload":
                self.loaded = {f.name: f.read_text() for f in self.folder.glob("*.service")}
            case "enable" if "WantedBy=default.target\n" in self.loaded.get(name, ""):
                link.parent.mkdir(exist_ok=True)
                if not link.is_symlink():
                    link.symlink_to(self.folder / name)
            case "disable" if (self.folder / name).exists():
                link.unlink(missing_ok=True)
            case "start" if name in self.loaded:
                if not self.alive(name):
                    self.spawn(name, *parse_unit(self.loaded[name]))
            case "stop" if name in self.loaded or self.alive(name):
                self.end(name)
            case "is-active" if self.alive(name):
                return "active"
            case "is-enabled" if link.exists():
                return "enabled"
            case _:
                raise Refused(f"Failed to {verb} {unit}")
        return None


def parse_unit(text, **specifiers):
    """The command and the environment, after systemd.syntax(7) and systemd.service(5)."""

    def words(key):
        lines = " ".join(re.findall(rf"^{key}=(.*)", text, re.MULTILINE))
        return [re.sub("%(.)", lambda m: known[m[1]], word) for word in shlex.split(lines)]

    known = {"%": "%"} | specifiers
    program, *arguments = words("ExecStart")
    assert program.startswith("/")
    assert not re.search(r"""["'\\]""", program)
    assert not any("$" in word.replace("$$", "") for word in arguments)
    command = [program, *(word.replace("$$", "$") for word in arguments)]
    return command, dict(word.split("=", 1) for word in words("Environment"))


class Launchctl(Tool):
    program = "launchctl"

    def __init__(self):
        super().__init__()
        self.disabled, self.leaving = set(), set()

    def answer(self, verb, target, file=None):
        domain, _, label = re.fullmatch(r"(gui/\d+)(/(.+))?", target).groups()
        if not self.session or domain != f"gui/{os.getuid()}":
            raise Refused("Could not find domain")
        match verb:
            case "print" if label is None:
                return "type = gui"
            case "print" if label in self.leaving:  # bootout returns before the job is gone.
                self.leaving.remove(label)
                return "state = SIGTERMed"
            case "print" if label in self.processes:
                return f"\tstate = {'running' if self.alive(label) else 'not running'}\n"
            case "print-disabled":
                return "".join(f'\t"{each}" => disabled\n' for each in self.disabled)
            case "enable" if label:
                self.disabled.discard(label)
            case "bootout" if label in self.processes:
                self.end(label)
                self.leaving.add(label)
            case "bootstrap" if label is None:
                self._bootstrap(Path(file))
            case _:
                raise Refused("Could not find service")
        return None

    def _bootstrap(self, file):
        job = plistlib.loads(file.read_bytes())
        taken = {*self.processes, *self.leaving, *self.disabled}
        if job["Label"] in taken or file.stat().st_mode & 0o022:
            raise Refused("Bootstrap failed: 5: Input/output error")
        assert job["RunAtLoad"] is True
        with Path(job["StandardOutPath"]).open("a") as log:
            words, variables = job["ProgramArguments"], job["EnvironmentVariables"]
            self.spawn(job["Label"], words, variables, stdout=log, stderr=log)


class Winreg:
    """The module, for the current user's keys."""

    HKEY_CURRENT_USER, REG_SZ, KEY_SET_VALUE, KEY_READ = 0x80000001, 1, 0x2, 0x20019
    RUN = r"Software\Microsoft\Windows\CurrentVersion\Run"

    def __init__(self):
        self.keys = {}

    def CreateKey(self, root, path):
        self.keys.setdefault(path, {})
        return self.OpenKey(root, path, 0, self.KEY_READ | self.KEY_SET_VALUE)

    def OpenKey(self, root, path, reserved=0, access=KEY_READ):
        assert (root, reserved) == (self.HKEY_CURRENT_USER, 0)
        if path not in self.keys:
            raise FileNotFoundError(path)
        return nullcontext((self.keys[path], access))

    def SetValueEx(self, key, name, reserved, kind, value):
        assert (reserved, kind, type(value)) == (0, self.REG_SZ, str)
        self._values(key, self.KEY_SET_VALUE)[name] = value

    def QueryValueEx(self, key, name):
        return self._values(key, self.KEY_READ, name)[name], self.REG_SZ

    def DeleteValue(self, key, name):
        del self._values(key, self.KEY_SET_VALUE, name)[name]

    def _values(self, key, needed, name=None):
        values, access = key
        if access & needed != needed:
            raise PermissionError("Access is denied")
        if name and name not in values:
            raise FileNotFoundError(name)
        return values
