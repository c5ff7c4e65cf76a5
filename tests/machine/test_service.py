import os
import shlex
import shutil
import socket
import subprocess
import sys
from types import SimpleNamespace

import httpx
import pytest

from kalender.actions.owner import service
from kalender.actions.owner.machine import managers
from kalender.settings import load_settings
from support.command import PROGRAM, Command
from support.login_services import Launchctl, Systemctl, Winreg
from support.programs import free_port, listening, missing

KEY = "sixteen characters or more"
ODD = 'Bob\'s "100%h" $HOME ${x} \\ <ü>'


@pytest.fixture
def system(monkeypatch, tmp_path):
    """Makes this machine one with that stand-in, and kalender installed at an odd path."""
    tools = []

    def script(name, line):
        (path := tmp_path / name).parent.mkdir(exist_ok=True)
        path.write_text(f"#!/bin/sh\nexec {line}\n")
        path.chmod(0o700)
        return str(path)

    def become(platform):
        # With its streams closed, Python sets them to None as pythonw does.
        python = script("My Python/pythonw.exe", f'{shlex.quote(sys.executable)} "$@" <&- >&- 2>&-')
        monkeypatch.setattr(managers, "sys", SimpleNamespace(platform=platform, executable=python))
        if platform == "win32":
            monkeypatch.setitem(sys.modules, "winreg", registry := Winreg())
            return registry
        tools.append(tool := {"linux": Systemctl, "darwin": Launchctl}[platform]())
        program = script(f"{ODD} bin/kalender", f'{shlex.quote(PROGRAM)} "$@"')
        monkeypatch.setattr(managers, "program", lambda: [program])
        monkeypatch.setattr(
            managers, "subprocess", SimpleNamespace(**vars(subprocess) | {"run": tool.run})
        )
        return tool

    yield become
    for tool in tools:
        tool.close()


def files(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def register(home, port):
    """Install without starting, as the console does."""
    return service.install(load_settings(home=home, time_zone="UTC"), port, start=False)


@pytest.mark.parametrize("platform", ["linux", "darwin", "win32"])
def test_the_installed_service_serves_this_home_until_it_is_uninstalled(
    system, tmp_path, user, platform
):
    tool, port = system(platform), free_port()
    kalender = Command(tmp_path / ODD, secret_key=KEY)
    token = kalender.json("access", "create", "a")["token"]
    assert not kalender.json("service", "status")["installed"]
    (log := kalender.home / "service.log").write_bytes(years := b"old\n" * 1_300_000)
    try:
        done = kalender.json("service", "install", "--port", port)
        assert all(done[key] for key in ("installed", "enabled", "running", "healthy")), done
        answer = httpx.post(
            f"{done['address']}/mcp",
            headers={
                "Authorization": f"Bearer {token}",
                "Accept": "application/json, text/event-stream",
            },
            json={
                "jsonrpc": "2.0",
                "id": 1,
                "method": "tools/call",
                "params": {"name": "list_calendars"},
            },
        )
        assert "Europe/Berlin" in answer.text
        (key_file,) = (file for file, content in files(user).items() if KEY.encode() in content)
        assert (key_file.name, key_file.stat().st_mode & 0o077) == ("secret_key", 0)
        assert f"serving on http://127.0.0.1:{port}" in Command(kalender.home)("service", "status")
        if platform == "win32":
            words = ["-P", "-m", "kalender.cli.background", "kalender"]
            line = tool.keys[tool.RUN]["kalender"]
            assert shlex.split(line) == [f"{tmp_path}/My Python/pythonw.exe", *words]
        if platform == "darwin":  # Again: launchd takes a job only once the old one is gone.
            again = kalender.json("service", "install")
            assert (again["healthy"], again["address"]) == (True, done["address"])
        if platform != "linux":
            assert "is serving on" in log.read_text()[:500]
            assert log.with_name("service.log.1").read_bytes() == years
    finally:
        done = kalender.json("service", "uninstall")
    assert not any(done[key] for key in ("installed", "enabled", "running"))
    assert not (listening(port) or key_file.exists())
    assert not (kalender.home / "server.url").exists()  # It stopped in good order.
    assert platform != "win32" or tool.keys[tool.RUN] == {}
    assert "not installed" in kalender("service", "uninstall")


@pytest.mark.parametrize("folder", [ODD, "100% plain"])
def test_systemd_reads_the_unit_as_it_was_meant(system, tmp_path, monkeypatch, folder):
    analyze = shutil.which("systemd-analyze") or missing("systemd-analyze")
    tool = system("linux")
    (program := tmp_path / folder / "kalender").parent.mkdir()
    program.symlink_to(PROGRAM)
    monkeypatch.setattr(managers, "program", lambda: [str(program)])
    register(tmp_path / ODD, 9)
    command = [analyze, "--user", "--man=no", "verify", tool.folder / "kalender.service"]
    variables = os.environ | {"XDG_RUNTIME_DIR": str(tmp_path), "SYSTEMD_LOG_LEVEL": "debug"}
    done = subprocess.run(command, env=variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "kalender.service:" not in "".join(
        line for line in done.stderr.splitlines() if line.startswith("/")
    )
    assert f"Environment: KALENDER_HOME={tmp_path / ODD}\n" in done.stdout


@pytest.mark.parametrize(("platform", "told"), [("linux", "no systemd user"), ("darwin", "screen")])
def test_without_a_session_nothing_is_made(system, kalender, user, platform, told):
    system(platform).session = False
    assert told in kalender.fails("service", "install", env={"KALENDER_SECRET_KEY": KEY})
    assert told in kalender("service", "status")
    assert not list(user.iterdir())


@pytest.mark.parametrize(("platform", "verb"), [("linux", "start"), ("darwin", "bootstrap")])
def test_a_failure_puts_back_what_was_there(system, tmp_path, user, platform, verb):
    system(platform).broken = verb
    kalender = Command(tmp_path / "home", secret_key=KEY, port=free_port())
    assert "Input/output error" in kalender.fails("service", "install")
    assert not [path for path in user.rglob("*") if not path.is_dir()]
    register(kalender.home, 9)
    before = files(user)
    kalender.fails("service", "install")
    assert files(user) == before


def test_on_a_full_disk_the_running_service_goes_on(system, kalender, user, monkeypatch):
    def full(handle):
        raise OSError(28, "No space left on device")

    tool = system("linux")
    register(kalender.home, free_port())
    tool.spawn("kalender.service", ["sleep", "60"], {})
    before = files(user), dict(tool.processes)
    kalender("access", "list")
    monkeypatch.setattr(os, "fsync", full)
    assert "(No space left on device), so nothing" in kalender.fails("service", "install")
    assert (files(user), tool.processes) == before


def test_a_server_that_stops_at_once_is_not_left_installed(system, kalender, user, monkeypatch):
    system("linux")
    monkeypatch.setattr(managers, "program", lambda: [shutil.which("false")])
    assert "journalctl" in kalender.fails("service", "install", "--port", free_port())
    assert not files(user)


def test_a_saved_secret_goes_with_its_last_user_unless_it_may_be_the_last_copy(
    system, tmp_path, user, monkeypatch
):
    system("linux")
    kalender = Command(tmp_path / "home", secret_key=KEY)
    kalender("access", "create", "a")
    monkeypatch.setenv("KALENDER_SECRET_KEY", KEY)
    register(kalender.home, 9)
    (file,) = user.rglob("secret_key")
    for client in ("codex", "cursor"):
        kalender("connect", client, "--access", "a", "--write")
    for words in (("service", "uninstall"), ("connect", "cursor", "--remove")):
        kalender(*words)
        assert file.exists()
    assert "is deleted" in kalender("connect", "codex", "--remove")
    assert not (user / ".config/kalender-secrets").exists()
    register(kalender.home, 9)
    kalender("connect", "codex", "--access", "a", "--write")
    kalender("connect", "codex", "--remove")
    monkeypatch.delenv("KALENDER_SECRET_KEY")
    assert f"Nothing uses {file}" in Command(kalender.home)("service", "uninstall")
    assert file.read_text() == KEY


def test_homes_share_neither_a_name_nor_a_port(system, tmp_path):
    tool = system("linux")
    tool.folder.mkdir(parents=True)
    first, second = Command(tmp_path / "first"), Command(tmp_path / "second")
    first.home.mkdir()
    (first.home / "settings.toml").write_text("port = 9")
    register(first.home, None)
    assert f"service of {first.home}" in second.fails("service", "install", "--port", 9)
    with socket.create_server(("127.0.0.1", 0)) as other:
        assert "in use" in second.fails("service", "install", "--port", other.getsockname()[1])
    register(second.home, 10)
    name = second.json("service", "status")["name"]
    assert first.json("service", "uninstall")["name"] == "kalender" != name
    assert second.json("service", "status")["enabled"]
    (by_hand := tool.folder / "kalender.service").write_text("[Service]\n")
    register(first.home, None)
    first("service", "uninstall")
    assert by_hand.read_text() == "[Service]\n"


def test_links_lead_to_the_port_of_a_stopped_service(system, kalender, monkeypatch):
    system("linux")
    kalender("access", "create", "a")
    register(kalender.home, port := free_port())
    for command in "console", "link create a", "connect cursor --access a --http":
        assert f"127.0.0.1:{port}/" in kalender(*command.split())
    with monkeypatch.context() as installing:
        installing.setenv("KALENDER_PUBLIC_URL", "https://cal.example")
        register(kalender.home, None)
    assert kalender.json("link", "create", "a")["url"].startswith("https://cal.example/link/")


def test_a_server_that_runs_already_keeps_its_port(system, kalender):
    tool = system("linux")
    kalender.home.mkdir()
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        (kalender.home / "server.url").write_text(f"http://127.0.0.1:{port}")
        assert "next login" in kalender("service", "install", "--port", port)
    assert (tool.processes, kalender.json("service", "status")["enabled"]) == ({}, True)


def test_the_time_zone_is_settled_at_install(system, kalender, user, monkeypatch):
    tool = system("linux")
    monkeypatch.setattr("tzlocal.get_localzone_name", lambda: os.environ.get("TZ"))
    assert "time zone" in kalender.fails("service", "install", env={"KALENDER_TIME_ZONE": ""})
    assert not files(user)
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    service.install(load_settings(home=kalender.home), 9, start=False)
    assert '"KALENDER_TIME_ZONE=Asia/Tokyo"' in tool.loaded["kalender.service"]


def test_an_entry_that_was_switched_off_in_windows_is_told_and_switched_on(system, kalender):
    registry = system("win32")
    register(kalender.home, 9)
    approved = registry.RUN.replace("\\Run", "\\Explorer\\StartupApproved\\Run")
    registry.keys[approved] = {"kalender": b"\3" + bytes(11)}
    assert "switched off" in kalender("service", "status")
    register(kalender.home, 9)
    assert "starts at login" in kalender("service", "status")
