"""Build every distribution, install it outside the checkout, and use it there."""

import json
import os
import re
import runpy
import shutil
import subprocess
import sys
import tarfile
import tomllib
import zipfile
from contextlib import asynccontextmanager, nullcontext
from datetime import timedelta
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from kalender.installation import Source, plugin_hint
from support.dav import NOON, ics
from support.home import Assistant, open_home
from support.installing import PACKAGES, lend_bytecode, run
from support.programs import missing

ROOT = Path(__file__).parents[2]
RELEASE = "6eae2f0"
PLUGINS = [f"kalender-{name}" for name in ("caldav", "google", "icloud", "microsoft")]
EXAMPLE = "examples/kalender-birthdays"
PINS = ["--constraint", ROOT / "constraints.txt"]
DAYS = {"from_": str(NOON.date() - timedelta(1)), "to": str(NOON.date() + timedelta(1))}
HOUR = {"start": NOON.isoformat(), "end": (NOON + timedelta(hours=1)).isoformat()}
EXHAUSTIVE = os.environ.get("KALENDER_TEST_EXHAUSTIVE")
GIT_CONFIG = [
    *("-c", "user.name=test", "-c", "user.email=test@example.test"),
    *("-c", "commit.gpgSign=false", "-c", "tag.gpgSign=false"),
    *("-c", f"safe.directory={ROOT}"),  # The checkout may be another user's.
]
HINT = """
import sys
from kalender.accounts import plugins
try:
    plugins.import_plugin(sys.argv[1])
except plugins.PluginError as error:
    print(error)
"""


def uv(*arguments, **options):
    return run(sys.executable, "-m", "uv", *arguments, **options)


def git(folder, *arguments, **options):
    if not shutil.which("git"):
        missing("git")
    return run("git", "-C", folder, *GIT_CONFIG, *arguments, **options).strip()


def commit(folder, at=None):
    git(folder, "add", "--all")
    variables = os.environ | ({"GIT_COMMITTER_DATE": at} if at else {})
    git(folder, "commit", "--allow-empty", "--message", "More", env=variables)
    return git(folder, "rev-parse", "HEAD")[:7]


def documented(start):
    """The command in the manual that begins so."""
    manual = (ROOT / "docs/installing.md").read_text()
    return re.search(rf"(?m)^{re.escape(start)}.*", manual)[0]


async def titles(assistant):
    return sorted(e["title"] for e in (await assistant.get_availability(**DAYS))["events"])


class Installation:
    """An environment in `folder`, with a home and a shell of its own."""

    def __init__(self, folder, environment="venv"):
        self.folder = folder
        self.python = folder / environment / "bin/python"
        self.program = folder / environment / "bin/kalender"
        self.variables = {"KALENDER_HOME": str(folder / "home"), "KALENDER_TIME_ZONE": "UTC"}
        if environment == "venv":
            uv("venv", "--python", sys.executable, folder / "venv")

    def install(self, *requirements):
        uv("pip", "install", "--python", self.python, *PINS, *requirements)
        lend_bytecode(self.python.parents[1])

    def shell(self, line, **more):
        programs = [self.python.parent, Path(sys.executable).parent, os.environ["PATH"]]
        own = {
            "PATH": os.pathsep.join(map(str, programs)),
            "URL": (self.folder / "source").as_uri(),
            "UV_CONSTRAINT": str(ROOT / "constraints.txt"),
            "UV_TOOL_DIR": "uv",
            "UV_TOOL_BIN_DIR": "bin",
            "PIPX_HOME": str(self.folder / "pipx"),
            "PIPX_BIN_DIR": str(self.folder / "bin"),
            "PIPX_MAN_DIR": str(self.folder / "man"),
            "PIPX_COMPLETION_DIR": str(self.folder / "completion"),
        }
        run("bash", "-ec", line, cwd=self.folder, env=os.environ | own | more)

    def hint(self, provider):
        return run(self.python, "-c", HINT, provider, cwd=self.folder)

    def paste(self, hint, **more):
        self.shell(hint.split("`")[1], **more)

    def packages(self):
        listed = uv("pip", "list", "--python", self.python, "--format", "json")
        return {package["name"]: package["version"] for package in json.loads(listed)}

    def kalender(self, *arguments):
        return run(self.program, *arguments, cwd=self.folder, env=os.environ | self.variables)

    def providers(self):
        listed = json.loads(self.kalender("providers", "--json"))
        return {each["name"] for each in listed if "flags" in each}

    @asynccontextmanager
    async def assistant(self, name):
        """Connected for the whole block, as each start of the server takes a second."""
        server = StdioServerParameters(
            command=str(self.program),
            args=["serve", "--stdio", "--access", name],
            env=self.variables,
            cwd=self.folder,
        )
        async with Client(server) as client:
            yield Assistant(name, lambda: nullcontext(client))

    def add_caldav(self, radicale):
        alice = radicale.user()
        alice.calendar().put("a.ics", ics("Theirs"))
        self.kalender("account", "add", "caldav", "dav", *map("=".join, alice.settings.items()))


@pytest.fixture
def source(tmp_path):
    """A repository without tags that has this checkout's files, uncommitted changes included."""
    junk = shutil.ignore_patterns(".*", "__pycache__", "node_modules", "dist", "build")

    def left_out(parent, names):
        return junk(parent, names) | ({"tests", "benchmarks"} if Path(parent) == ROOT else set())

    folder = Path(shutil.copytree(ROOT, tmp_path / "source", ignore=left_out))
    git(folder, "init", "--initial-branch=main")
    commit(folder)
    return folder


async def test_the_wheels_work_alone_with_plugins_and_with_a_third_party_provider(source, tmp_path):
    dist = tmp_path / "dist"
    for project in (".", *(f"plugins/{name}" for name in PLUGINS)):
        # The wheel is built from the sdist.
        uv("build", "--no-build-isolation", "--out-dir", dist, source / project)
    wheels = {wheel.name.split("-")[0].replace("_", "-"): wheel for wheel in dist.glob("*.whl")}
    assert sorted(wheels) == sorted([*PLUGINS, "kalender-mcp"])
    assert {wheel.name.split("-")[1] for wheel in wheels.values()} == {str(version_of(source))}
    for name, wheel in wheels.items():
        package = name.removesuffix("-mcp").replace("-", "_")
        (folder,) = (
            (source / package,) if name == "kalender-mcp" else source.glob(f"*/{name}/{package}")
        )
        files = {f.relative_to(folder.parent).as_posix() for f in folder.rglob("*") if f.is_file()}
        with zipfile.ZipFile(wheel) as archive:
            assert {n for n in archive.namelist() if ".dist-info/" not in n} == files
        assert f"{package}/py.typed" in files
    for sdist in dist.glob("*.tar.gz"):
        with tarfile.open(sdist) as archive:
            metadata = archive.extractfile(sdist.name.removesuffix(".tar.gz") + "/PKG-INFO").read()
        assert b"License-Expression: MIT" in metadata
        if not sdist.name.startswith("kalender_mcp"):
            (hosts,) = re.findall(r"Requires-Dist: kalender-mcp(.*)", metadata.decode())
            assert "0.1.0" not in SpecifierSet(hosts)

    installed = Installation(tmp_path)
    installed.install(wheels["kalender-mcp"])
    sdks = ("google", "msal", "msgraph", "microsoft", "caldav", "psycopg", "pytest")
    assert [name for name in installed.packages() if name.startswith(sdks)] == []
    assert installed.providers() == {"local", "feed"}
    assert "install kalender-caldav from the same source" in installed.hint("caldav")
    installed.kalender("account", "add", "local", "mine")
    installed.kalender("access", "create", "claude", "--share=mine=title,create")
    async with installed.assistant("claude") as assistant:
        await assistant.create_event(title="Booked", **HOUR)
        assert await titles(assistant) == ["Booked"]

    uv("build", "--no-build-isolation", "--wheel", "--out-dir", dist, source / EXAMPLE)
    installed.install(*dist.glob("*.whl"), "pytest")
    others = {"caldav", "google", "icloud", "microsoft", "birthdays"}
    assert installed.providers() == {"local", "feed", *others}

    contract = shutil.copytree(source / EXAMPLE / "tests", tmp_path / "contract")
    assert " passed" in run(installed.python, "-m", "pytest", "-q", cwd=contract)
    card = f"BEGIN:VCARD\nVERSION:4.0\nFN:Alice\nBDAY:--{NOON:%m%d}\nEND:VCARD\n"
    (contract / "alice.vcf").write_text(card)
    installed.kalender("account", "add", "birthdays", "people", f"path={contract}")
    async with open_home(tmp_path / "home") as home, installed.assistant("claude") as assistant:
        for level, title in ("title", "Birthday: Alice"), ("busy", None):
            await home.reshare(assistant, f"people={level}")
            events = (await assistant.get_availability(**DAYS))["events"]
            assert [(e.get("title"), e["blocks_time"]) for e in events] == [(title, False)]


async def test_pip_upgrades_the_first_release_and_its_home_is_whole(source, tmp_path, radicale):
    if subprocess.call(["git", "-C", ROOT, *GIT_CONFIG, "cat-file", "-e", RELEASE]):
        missing(f"the commit {RELEASE}")
    present = git(source, "rev-parse", "HEAD")
    git(source, "rm", "-r", ".")
    archive(ROOT, source, RELEASE)
    commit(source)
    installed = Installation(tmp_path)
    # For speed, uv brings what kalender needs, and pip builds with that.
    needs = ["-r", source / "pyproject.toml", "-r", ROOT / "pyproject.toml", "defusedxml", "caldav"]
    installed.install("pip", "hatchling", "dunamai", *needs)
    quick = {"PIP_NO_BUILD_ISOLATION": "0", "PIP_NO_COMPILE": "0"}
    icloud = ' "git+$URL#subdirectory=plugins/kalender-icloud"'
    installed.shell(documented('pip install "git+') + icloud, **quick)
    assert installed.kalender("--version") == "kalender, version 0.1.0\n"
    installed.add_caldav(radicale)
    installed.kalender("access", "create", "claude", "--share=dav=title,create")
    async with installed.assistant("claude") as assistant:
        booked = await assistant.create_event(title="Booked", **HOUR)

    git(source, "reset", "--hard", present)
    installed.shell(documented('pip install --upgrade "git+'), **quick)
    assert installed.kalender("--version") == f"kalender, version {version_of(source)}\n"
    async with installed.assistant("claude") as assistant:
        assert await titles(assistant) == ["Booked", "Theirs"]
        await assistant.undo_change(change_id=booked["change_id"])
        assert await titles(assistant) == ["Theirs"]

    left_behind = installed.hint("icloud")
    assert "icloud is at 0.1.0 and kalender at 0.1.0.post" in left_behind
    commit(source)  # The hint keeps to the host's commit.
    installed.paste(left_behind, **quick)
    assert installed.hint("icloud") == ""


INSTALLERS = {
    "uv/kalender-mcp": (
        documented("uv tool install").replace("{caldav,icloud}", "caldav")
        + f' --with ./source/{EXAMPLE} --with "six>=1"',
        documented("uv tool upgrade"),
    ),
    "pipx/venvs/kalender-mcp": (
        f"{documented('pipx install')}; pipx inject kalender-mcp ./source/{EXAMPLE} six",
        documented("pipx upgrade"),
    ),
    "venv": (f"uv pip install --python venv -e ./source ./source/{EXAMPLE} six", ""),
}


@pytest.mark.parametrize("environment", list(INSTALLERS)[: None if EXHAUSTIVE else 1])
def test_a_pasted_hint_adds_what_is_missing_and_keeps_the_rest(source, tmp_path, environment):
    install, upgrade = INSTALLERS[environment]
    installed = Installation(tmp_path, environment)
    installed.shell(install)
    lend_bytecode(tmp_path / environment)
    # The first builds had tools of their own. The later ones save time with ours.
    our_tools = {"UV_NO_BUILD_ISOLATION": "1", "PYTHONPATH": str(PACKAGES)}
    quick = our_tools if environment.startswith("uv") else {}
    installed.paste(installed.hint("icloud"), **quick)
    assert installed.hint("icloud") == ""
    driver = "from kalender.installation import driver_hint; print(driver_hint())"
    installed.paste(run(installed.python, "-c", driver, cwd=tmp_path), **quick)
    if upgrade:
        commit(source)
        installed.shell(upgrade, **quick)
    packages = installed.packages()
    assert {"kalender-birthdays", "six", "psycopg-binary"} <= packages.keys()
    for name in ("kalender-mcp", "kalender-caldav", "kalender-icloud"):
        assert packages[name] == str(version_of(source))


def test_an_archive_on_the_disk_gets_no_command_that_would_fail(monkeypatch):
    monkeypatch.setattr(Source, "of", lambda _: Source("file:///downloads/kalender.tar.gz"))
    assert "from the same source" in plugin_hint(["kalender-caldav"])


def version_of(folder):
    return Version(runpy.run_path(str(folder / "git_version.py"))["version"]())


@pytest.fixture
def repository(tmp_path):
    """One with no more than what a version is made of."""
    folder = tmp_path / "repository"
    folder.mkdir()
    for name in ("git_version.py", ".git_archival.json", ".gitattributes"):
        shutil.copy(ROOT / name, folder)
    git(folder, "init")
    return folder


def archive(repository, target, revision="HEAD"):
    git(repository, "archive", "--output", f"{target}.zip", revision)
    shutil.unpack_archive(f"{target}.zip", target)
    return target


def test_the_version_rises_with_each_commit_and_tag(repository):
    versions = [Version("0.1.0")]
    for at in ("2030-01-01T12:00:00+05:00", *["2030-01-01T08:00:00Z"] * 4):
        commit(repository, at)
        versions.append(version_of(repository))
    for tag in ("v0.1.1rc1", "v0.1.1"):
        git(repository, "tag", tag)
        assert str(version_of(repository)) == tag[1:]
        commit(repository)
        versions += [Version(tag), version_of(repository)]
    assert versions == sorted(set(versions))


def test_other_tags_and_those_before_the_last_release_do_not_count(repository, tmp_path):
    commit(repository)
    untagged = version_of(repository).public
    for tag in ("nightly", "v2-old", "v1", "v2026.01.05-backup", "v0.0.1"):
        git(repository, "tag", tag)
        assert version_of(repository).public == untagged
        assert version_of(archive(repository, tmp_path / tag)).public == untagged
        git(repository, "tag", "--delete", tag)


def test_a_shallow_clone_and_an_archive_know_their_commit(repository, tmp_path):
    commit(repository, "2030-01-01T08:00:00Z")
    last = commit(repository, "2030-01-02T09:00:00+01:00")
    git(tmp_path, "clone", "--depth=1", repository.as_uri(), "shallow")
    for folder in (repository, tmp_path / "shallow", archive(repository, tmp_path / "archive")):
        assert version_of(folder).public == "0.1.0.post20300102080000"
        assert version_of(folder).local.endswith(f".g{last}")
    git(repository, "tag", "v0.3.0")
    assert str(version_of(archive(repository, tmp_path / "tagged"))) == "0.3.0"


def test_a_repository_around_the_source_does_not_count(repository, tmp_path, monkeypatch):
    commit(repository)
    copied = shutil.copytree(repository, tmp_path / "copied", ignore=lambda *_: [".git"])
    archived = archive(repository, tmp_path / "archived")
    git(tmp_path, "init")
    commit(tmp_path, "2031-01-01T00:00:00Z")
    git(tmp_path, "tag", "v9.0.0")
    assert version_of(archived).public == version_of(repository).public
    assert str(version_of(copied)) == "0.1.0.post0"
    monkeypatch.setenv("PATH", "")  # No git.
    assert str(version_of(repository)) == "0.1.0.post0"


def test_the_docker_context_builds(source, tmp_path):
    let_in = re.findall(r"(?m)^!(.*)", (ROOT / ".dockerignore").read_text())
    context = tmp_path / "context"
    context.mkdir()
    for name in {each.name for each in source.iterdir()} & set(let_in):
        (source / name).rename(context / name)
    for project in (context, context / "plugins/kalender-caldav"):
        run(sys.executable, "-m", "hatchling", "build", "-t", "wheel", cwd=project)
        assert list(project.glob("dist/*+1.g*.whl"))


def test_server_json_describes_this_release():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    server = json.loads((ROOT / "server.json").read_text())
    git_version = runpy.run_path(str(ROOT / "git_version.py"))
    (package,) = server["packages"]
    assert server["version"] == package["version"] == git_version["LAST_RELEASE"]
    assert package["identifier"] == project["name"] in project["scripts"]
    assert len(server["description"]) <= 100
