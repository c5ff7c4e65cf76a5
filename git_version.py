"""The version of all five distributions, which their builds take from git.

A commit with a tag such as `v0.2.0` has that version. Any other has the last release's, with the
commit's time after it: unlike a count of commits, a shallow clone and an archive know that too.
"""

import sys
from pathlib import Path

from dunamai import Version
from packaging.version import parse

ROOT = Path(__file__).resolve().parent
LAST_RELEASE = "0.1.0"
"""Stands in where its tag is out of sight, as in a shallow clone. Raise it with each tag."""
RELEASE_TAG = r"^v(?P<base>\d+\.\d+\.\d+)((?P<stage>a|b|rc)(?P<revision>\d+))?$"


def version() -> str:
    commit = _commit()
    if not (commit and commit.timestamp):
        print("kalender: this source names no commit, and neither will --version", file=sys.stderr)
        return f"{LAST_RELEASE}.post0"
    tag = commit.serialize(format="{base}{stage}{revision}")
    release = max(tag, LAST_RELEASE, key=parse)
    if tag == release and not commit.distance:
        return release
    # The count orders commits of the same second, as a rebase makes them.
    return f"{release}.post{commit.timestamp:%Y%m%d%H%M%S}+{commit.distance}.g{commit.commit}"


def _commit() -> Version | None:
    """From the source's own repository or from `git archive`, never from a repository around it."""
    archival = ROOT / ".git_archival.json"
    archived = archival.exists() and "$Format:" not in archival.read_text()
    if not (archived or (ROOT / ".git").exists()):
        return None
    try:
        return Version.from_git(RELEASE_TAG, path=ROOT, commit_length=7, ignore_untracked=True)
    except RuntimeError:  # git is missing, or refuses the repository.
        return None
