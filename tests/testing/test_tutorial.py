import subprocess
import sys
from pathlib import Path

from support import reference

ROOT = Path(__file__).parents[2]
PLANNER = ROOT / "examples/kalender-planner"


def test_the_writable_provider_passes_the_contract():
    command = [sys.executable, "-m", "pytest", "-qc", "pyproject.toml", "-pno:cacheprovider"]
    done = subprocess.run(command, cwd=PLANNER, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert int(done.stdout.splitlines()[-1].split()[0]) >= 66, "checks are skipped"


def test_the_tutorial_shows_that_provider_whole_and_short():
    tutorial = (ROOT / "docs/writing-a-provider.md").read_text()
    source = (PLANNER / "kalender_planner.py").read_text()
    assert len(source.splitlines()) <= 120
    assert source in tutorial
    assert (PLANNER / "tests/test_planner.py").read_text() in tutorial


def test_the_reference_is_that_of_the_code():
    assert reference.PAGE.read_text() == reference.page(), "run tests/support/reference.py"
