"""The bundle's entry point. kalender's packages lie beside it, and uv brings all others."""

import os
import sys
import sysconfig
from contextlib import suppress
from importlib import import_module
from pathlib import Path

from kalender.cli.serve import tune_process

HERE, VENV = Path(__file__).resolve().parent, Path(sys.prefix).resolve()

# The console can write `python -m kalender` into other clients' files, so that has to work too.
if VENV.parent == HERE.parent:
    with suppress(OSError):
        packages = Path(sysconfig.get_path("purelib")).resolve()
        (packages / "kalender.pth").write_text(os.path.relpath(HERE, packages))

tune_process()
import_module("kalender.cli.desktop").main()
