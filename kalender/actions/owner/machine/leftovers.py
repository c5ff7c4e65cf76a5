"""Clearing away saved secrets once no client's entry and no service leads to them."""

import re
from contextlib import suppress
from pathlib import Path

from kalender.actions.owner.machine import launch, managers
from kalender.actions.owner.machine.known_clients import CLIENTS
from kalender.settings import Settings


def delete_unused_secrets(settings: Settings) -> list[str]:
    """Delete those that this environment has too, and name the rest: it may be a key's last copy.

    Returns sentences for the owner.
    """
    environment, manager = launch.environment(settings, http=True), managers.of_this_system()
    folder = environment.secrets_folder
    users = [*(client.file() for client in CLIENTS), *manager.folder().glob("kalender*")]
    said = []
    for file in sorted(folder.glob("*")):
        if any(_leads_to(user, file) for user in users):
            continue
        secret = environment.secrets.get(file.name)
        if secret and file.read_bytes() == secret.encode():
            file.unlink()
            said.append(f"The saved copy of {launch.variable(file.name)} is deleted.")
        else:
            said.append(f"Nothing uses {file} now. Delete it if you have that secret elsewhere.")
    with suppress(OSError):  # Unless they are empty, they stay.
        folder.rmdir()
        folder.parent.rmdir()
    return said


def _leads_to(user: Path, file: Path) -> bool:
    """Judged by the path's end, which no format escapes but for its slash."""
    end = rf"{file.parent.name}[\\/]+{re.escape(file.name)}"
    try:
        return bool(re.search(end.encode(), user.read_bytes()))
    except PermissionError:
        return True
    except OSError:
        return False
