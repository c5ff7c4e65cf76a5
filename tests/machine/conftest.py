import pytest

from support.command import Command


@pytest.fixture(autouse=True)
def user(machine, monkeypatch):
    """A user's home folder, with no variable that leads out of it."""
    for name in ("XDG_DATA_HOME", "TZ", "VSCODE_APPDATA"):
        monkeypatch.delenv(name, raising=False)
    return machine


@pytest.fixture
def kalender(tmp_path):
    return Command(tmp_path / "home")
