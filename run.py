#!/usr/bin/env python3
"""Run kalender from this clone, setting up `.venv` first if it is missing or out of date.

python3 run.py serve    or any other kalender command
python3 run.py test     the tests; further arguments go to pytest
python3 run.py bundle   build dist/kalender.mcpb for Claude Desktop
"""

import hashlib
import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PROGRAMS = VENV / ("Scripts" if os.name == "nt" else "bin")
PYTHON = str(PROGRAMS / "python")
CONSTRAINTS = "constraints.txt"


def commit():
    if not ((ROOT / ".git").exists() and shutil.which("git")):
        return b""
    command = ["git", "describe", "--always", "--tags", "--long"]
    return subprocess.run(command, cwd=ROOT, stdin=subprocess.DEVNULL, capture_output=True).stdout


def set_up(testing):
    manifests = [ROOT / "pyproject.toml", *sorted(ROOT.glob("plugins/*/pyproject.toml"))]
    wanted = hashlib.sha256(os.fsencode(ROOT))
    for file in [*manifests, ROOT / CONSTRAINTS]:
        wanted.update(file.read_bytes())
    wanted.update(commit())  # The installed version names it.
    stamp = VENV / ("installed-for-tests" if testing else "installed")
    # Its python is a link, which leads nowhere once the system's Python has been replaced.
    runs = shutil.which("python", path=PROGRAMS)
    if runs and stamp.exists() and stamp.read_text() == wanted.hexdigest():
        return
    print("Setting up .venv; this happens once for each commit.", file=sys.stderr)
    # A first try that was interrupted, or lacked Debian's python3-venv, leaves no pip.
    if not (runs and shutil.which("pip", path=PROGRAMS)):
        venv.create(VENV, clear=not runs, with_pip=True, symlinks=os.name != "nt")
    install = ["install", "--quiet", "--constraint", CONSTRAINTS]
    packages = [f"--editable=./{file.parent.relative_to(ROOT).as_posix()}" for file in manifests]
    groups = ["--group", "dev"] if testing else []
    options = ["--no-build-isolation", "--compile-bytecode"]
    steps = (
        ["pip", *install, "uv"],
        # With the build tools in .venv, a new commit needs no network.
        ["uv", "pip", *install, "hatchling", "editables", "dunamai"],
        # Where Python may not write bytecode itself, each start would take seconds without it.
        ["uv", "pip", *install, *options, *packages, *groups],
        ["compileall", "-q", "kalender", "plugins"],
    )
    for command in steps:
        # Standard output may be an MCP client's, so nothing else goes there.
        if subprocess.call([PYTHON, "-m", *command], cwd=ROOT, stdout=sys.stderr):
            sys.exit("The installation failed; the lines above say why.")
    stamp.write_text(wanted.hexdigest())


def main(arguments):
    if sys.version_info < (3, 11):  # noqa: UP036 (this is what tells an older Python so)
        sys.exit("kalender needs Python 3.11 or newer.")
    testing = arguments[:1] == ["test"]
    set_up(testing)
    if testing:
        os.chdir(ROOT)
        command = [PYTHON, "-m", "pytest", "--numprocesses=auto", *arguments[1:]]
    elif arguments[:1] == ["bundle"]:
        command = [PYTHON, str(ROOT / "bundle/build.py"), *arguments[1:]]
    else:
        command = [str(PROGRAMS / "kalender"), *arguments]
    if os.name == "nt":  # Its exec does not wait.
        sys.exit(subprocess.call(command))
    os.execv(command[0], command)


if __name__ == "__main__":
    main(sys.argv[1:])
