"""`run.py` mends a `.venv` that it cannot use."""

import runpy
import shutil
import subprocess
import venv
from pathlib import Path
from types import SimpleNamespace

import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture
def clone(tmp_path, monkeypatch):
    """Environments are real, but pip is an empty program and the installing is only counted."""
    for name in ("run.py", "pyproject.toml", "constraints.txt"):
        shutil.copy(ROOT / name, tmp_path)
    programs, steps = tmp_path / ".venv/bin", []
    monkeypatch.setattr(venv.EnvBuilder, "_setup_pip", lambda *_: (programs / "pip").touch(0o755))
    monkeypatch.setattr(subprocess, "call", lambda command, **_: steps.append(command))
    set_up = runpy.run_path(str(tmp_path / "run.py"))["set_up"]
    return SimpleNamespace(programs=programs, steps=steps, set_up=lambda: set_up(testing=False))


def test_it_installs_once(clone):
    clone.set_up()
    assert clone.steps
    clone.steps.clear()
    clone.set_up()
    assert clone.steps == []


def test_it_installs_again_for_another_commit(clone, monkeypatch):
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.test"]
    monkeypatch.chdir(clone.programs.parents[1])
    subprocess.run([*git, "init"], check=True)
    for _ in range(2):
        subprocess.run([*git, "commit", "--allow-empty", "--no-gpg-sign", "-m", "More"], check=True)
        clone.steps.clear()
        clone.set_up()
        assert clone.steps


def test_a_first_try_that_left_no_pip_is_finished(clone):
    venv.create(clone.programs.parent, symlinks=True)
    clone.set_up()
    assert (clone.programs / "pip").exists()


def test_it_starts_anew_when_its_python_is_gone(clone):
    clone.set_up()
    clone.steps.clear()
    (clone.programs / "python").unlink()
    (clone.programs / "python").symlink_to(clone.programs / "uninstalled")
    clone.set_up()
    assert (clone.programs / "python").exists()
    assert clone.steps
