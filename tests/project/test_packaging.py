"""Build every distribution, install it outside the checkout, and use it there."""

import json
import os
import runpy
import shutil
import subprocess
import sys
import tarfile
import tomllib
import zipfile
from datetime import timedelta
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters

from support.dav import NOON, ics
from support.home import Assistant
from support.programs import missing

ROOT = Path(__file__).parents[2]
PLUGINS = [f"kalender-{name}" for name in ("caldav", "google", "icloud", "microsoft")]
EXAMPLE = "examples/kalender-birthdays"
DAYS = {"from_": str(NOON.date() - timedelta(1)), "to": str(NOON.date() + timedelta(1))}


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def uv(*arguments, **options):
    return run(sys.executable, "-m", "uv", *arguments, **options)


class Installation:
    def __init__(self, folder):
        self.folder = folder
        self.python = folder / "venv/bin/python"
        self.program = folder / "venv/bin/kalender"
        self.variables = {"KALENDER_HOME": str(folder / "home"), "KALENDER_TIME_ZONE": "UTC"}
        uv("venv", "--python", sys.executable, folder / "venv")

    def install(self, *requirements):
        pins = ["--constraint", "constraints.txt"]
        uv("pip", "install", "--python", self.python, *pins, *requirements, cwd=ROOT)

    def packages(self):
        listed = uv("pip", "list", "--python", self.python, "--format", "json")
        return {package["name"] for package in json.loads(listed)}

    def kalender(self, *arguments):
        return run(self.program, *arguments, cwd=self.folder, env=os.environ | self.variables)

    def providers(self):
        listed = json.loads(self.kalender("providers", "--json"))
        return {each["name"] for each in listed if "flags" in each}

    def assistant(self, name, *shares):
        self.kalender("access", "create", name, *(f"--share={share}" for share in shares))
        server = StdioServerParameters(
            command=str(self.program),
            args=["serve", "--stdio", "--access", name],
            env=self.variables,
            cwd=self.folder,
        )
        return Assistant(name, lambda: Client(server))

    async def books_and_reads(self, account):
        times = {"start": NOON.isoformat(), "end": (NOON + timedelta(hours=1)).isoformat()}
        assistant = self.assistant(account, f"{account}=title,create")
        await assistant.create_event(title="Booked", **times)
        return sorted(e["title"] for e in (await assistant.get_availability(**DAYS))["events"])

    def add_caldav(self, radicale):
        alice = radicale.user()
        alice.calendar().put("a.ics", ics("Theirs"))
        self.kalender("account", "add", "caldav", "dav", *map("=".join, alice.settings.items()))


@pytest.fixture
def source(tmp_path):
    """What a clone has, with this checkout's uncommitted changes."""
    left_out = shutil.ignore_patterns(".*", "__pycache__", "node_modules", "dist", "build")
    return Path(shutil.copytree(ROOT, tmp_path / "source", ignore=left_out))


async def test_the_wheels_work_alone_with_plugins_and_with_a_third_party_provider(
    source, tmp_path, radicale
):
    dist = tmp_path / "dist"
    for project in (".", *(f"plugins/{name}" for name in PLUGINS)):
        uv("build", "--out-dir", dist, source / project)  # The wheel is built from the sdist.
    wheels = {wheel.name.split("-")[0].replace("_", "-"): wheel for wheel in dist.glob("*.whl")}
    assert sorted(wheels) == sorted([*PLUGINS, "kalender-mcp"])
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

    installed = Installation(tmp_path)
    installed.install(wheels["kalender-mcp"])
    sdks = ("google", "msal", "msgraph", "microsoft", "caldav", "psycopg", "pytest")
    assert [name for name in installed.packages() if name.startswith(sdks)] == []
    assert installed.providers() == {"local", "feed"}
    installed.kalender("account", "add", "local", "mine")
    assert await installed.books_and_reads("mine") == ["Booked"]

    installed.install(*wheels.values(), source / EXAMPLE, "pytest")
    others = {"caldav", "google", "icloud", "microsoft", "birthdays"}
    assert installed.providers() == {"local", "feed", *others}
    installed.add_caldav(radicale)
    assert await installed.books_and_reads("dav") == ["Booked", "Theirs"]

    contract = shutil.copytree(source / EXAMPLE / "tests", tmp_path / "contract")
    assert " passed" in run(installed.python, "-m", "pytest", "-q", cwd=contract)
    card = f"BEGIN:VCARD\nVERSION:4.0\nFN:Alice\nBDAY:--{NOON:%m%d}\nEND:VCARD\n"
    (contract / "alice.vcf").write_text(card)
    installed.kalender("account", "add", "birthdays", "people", f"path={contract}")
    for level, title in ("title", "Birthday: Alice"), ("busy", None):
        answer = await installed.assistant(level, f"people={level}").get_availability(**DAYS)
        assert [(e.get("title"), e["blocks_time"]) for e in answer["events"]] == [(title, False)]


async def test_a_git_url_installs_the_host_alone_and_with_plugins(source, tmp_path, radicale):
    if not shutil.which("git"):
        missing("git")
    git = ["git", "-C", source, "-c", "user.name=test", "-c", "user.email=test@example.test"]
    for step in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "--message", "All"]):
        run(*git, *step)
    url, installed = f"git+{source.as_uri()}", Installation(tmp_path)
    installed.install(url)
    installed.kalender("account", "add", "local", "mine")
    assert await installed.books_and_reads("mine") == ["Booked"]
    installed.install(
        url, *(f"{url}#subdirectory=plugins/kalender-{n}" for n in ("caldav", "icloud"))
    )
    assert installed.providers() == {"local", "feed", "caldav", "icloud"}
    installed.add_caldav(radicale)
    assert await installed.books_and_reads("dav") == ["Booked", "Theirs"]


def test_server_json_describes_this_release():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    server = json.loads((ROOT / "server.json").read_text())
    git_version = runpy.run_path(str(ROOT / "git_version.py"))
    (package,) = server["packages"]
    assert server["version"] == package["version"] == git_version["LAST_RELEASE"]
    assert package["identifier"] == project["name"] in project["scripts"]
    assert len(server["description"]) <= 100
