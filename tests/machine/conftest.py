import pytest

from support.command import Command


@pytest.fixture(autouse=True)
def user(tmp_path, monkeypatch):
    """A user's home folder, with no variable that leads out of it."""
    (folder := tmp_path / "user").mkdir()
    monkeypatch.setenv("HOME", str(folder))
    for name in (
        *("XDG_CONFIG_HOME", "XDG_DATA_HOME", "APPDATA", "LOCALAPPDATA", "TZ", "CODEX_HOME"),
        *("CLAUDE_CONFIG_DIR", "GEMINI_CLI_HOME", "VSCODE_PORTABLE", "VSCODE_APPDATA"),
    ):
        monkeypatch.delenv(name, raising=False)
    return folder


@pytest.fixture
def kalender(tmp_path):
    return Command(tmp_path / "home")
