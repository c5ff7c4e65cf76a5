"""Running installers, and the environments that they make."""

import os
import subprocess
import sysconfig
from contextlib import suppress
from pathlib import Path

PACKAGES = Path(sysconfig.get_path("purelib"))


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def lend_bytecode(environment):
    """Spare a new environment the compiling of its libraries, which takes most of a first start.

    Python uses it only if it fits the source, as it does where uv linked both to its cache.
    """
    theirs = environment / PACKAGES.relative_to(sysconfig.get_config_var("base"))
    for folder, folders, _ in os.walk(theirs):
        folders[:] = set(folders) - {"generated"}  # Microsoft's, of which little is imported.
        ours = PACKAGES / Path(folder).relative_to(theirs) / "__pycache__"
        with suppress(OSError):
            files = list(ours.iterdir())
            Path(folder, ours.name).mkdir()
            for file in files:
                os.link(file, Path(folder, ours.name, file.name))
