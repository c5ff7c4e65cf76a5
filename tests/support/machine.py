"""The fixture `machine`: an empty user's folder, in which no assistant's client is installed."""

import pytest

_FOLDERS = (
    "XDG_CONFIG_HOME",
    "CODEX_HOME",
    "CLAUDE_CONFIG_DIR",
    "GEMINI_CLI_HOME",
    "VSCODE_PORTABLE",
    "APPDATA",
    "LOCALAPPDATA",
)


@pytest.fixture
def machine(tmp_path, monkeypatch):
    (folder := tmp_path / "user").mkdir()
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(folder))
    for name in _FOLDERS:
        monkeypatch.delenv(name, raising=False)
    return folder
