"""What Windows starts at login: `pythonw -m kalender.cli.background NAME`.

The Run key passes on no variables, keeps no log and cannot stop a program, so this does all three.
"""

import os
import signal
import sys
import threading
import time
from pathlib import Path

from kalender.actions.owner.machine.managers import RunKey
from kalender.cli import main


def serve(service: RunKey) -> None:
    variables = service.variables()
    for name in [name for name in os.environ if name.startswith("KALENDER_")]:
        del os.environ[name]
    os.environ.update(variables)
    log = Path(service.log(Path(variables["KALENDER_HOME"])))
    # Under pythonw all three are None. They stay open to the end, for a last traceback.
    sys.stdin = Path(os.devnull).open()  # noqa: SIM115
    sys.stdout = sys.stderr = log.open("a", buffering=1, encoding="utf-8")
    service.stop_file.unlink(missing_ok=True)
    with service.lock.acquire(timeout=5):
        threading.Thread(target=_stop_when_asked, args=[service.stop_file], daemon=True).start()
        main(["service", "serve"], prog_name="kalender")


def _stop_when_asked(stop_file: Path) -> None:
    while not stop_file.exists():
        time.sleep(0.5)
    stop_file.unlink(missing_ok=True)
    signal.raise_signal(signal.SIGTERM)


if __name__ == "__main__":
    serve(RunKey(sys.argv[1]))
