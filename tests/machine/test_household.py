"""The system units and the recipes of docs/service.md."""

import os
import re
import shlex
import shutil
import subprocess
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from pathlib import Path

from support.command import PROGRAM, Command
from support.dav import ics
from support.login_services import parse_unit
from support.programs import free_port, listening, missing, wait_until

ROOT = Path(__file__).parents[2]
MANUAL = (ROOT / "docs/service.md").read_text()


def unit(name, state):
    """That unit, for this installation and with `state` in place of /var/lib."""
    text = (ROOT / "deploy" / name).read_text()
    return text.replace("/opt/kalender/bin/kalender", PROGRAM).replace("/var/lib", str(state))


def test_systemd_accepts_the_units_and_the_credential(tmp_path):
    analyze = shutil.which("systemd-analyze") or missing("systemd-analyze")
    credential = re.search(r"```ini\n(.*?)```", MANUAL, re.DOTALL)[1]
    (tmp_path / "kalender.service").write_text(unit("kalender.service", "/var/lib") + credential)
    (tmp_path / "kalender@.service").write_text(unit("kalender@.service", "/var/lib"))
    names = [tmp_path / "kalender.service", tmp_path / "kalender@alex.service"]
    done = subprocess.run([analyze, "--man=no", "verify", *names], capture_output=True, text=True)
    assert (done.returncode, "kalender" in done.stderr) == (0, False), done.stderr


def test_a_key_that_is_moved_out_of_the_home_still_opens_it(kalender, tmp_path):
    kalender("account", "add", "local", "own")
    key = (kalender.home / "secret.key").rename(tmp_path / "secret_key")
    assert "own" in Command(kalender.home, secret_key_file=key)("calendars")
    assert not (kalender.home / "secret.key").exists()


def test_two_people_find_time_through_each_others_links(tmp_path):
    noon = datetime.now(UTC).replace(hour=12, minute=0, second=0, microsecond=0) + timedelta(2)
    busy = {"alex": noon, "sam": noon + timedelta(hours=2)}
    people, ports, servers = {}, {}, {}
    with ExitStack() as stack:
        for name, start in busy.items():
            command, variables = parse_unit(unit("kalender@.service", tmp_path), i=name)
            person = people[name] = Command(variables["KALENDER_HOME"], time_zone="")
            ports[name] = free_port()
            person.home.mkdir()
            (person.home / "settings.toml").write_text(f'time_zone = "UTC"\nport = {ports[name]}\n')
            (folder := tmp_path / name / "work").mkdir(parents=True)
            (folder / "one.ics").write_text(ics(f"Secret of {name}", start=start))
            person("account", "add", "local", "own", f"path={folder.parent}")
            servers[name] = stack.enter_context(
                subprocess.Popen(command, env=os.environ | variables)
            )
            stack.callback(servers[name].terminate)
        wait_until(lambda: all(map(listening, ports.values())))
        shown = ""
        for line in re.findall(r"^as (\w+ (?!console).*)", MANUAL, re.MULTILINE):
            name, *words = shlex.split(line)
            link = [f"url={re.search(r'http://[^ ]+ics', shown)[0]}"] if "feed" in words else []
            shown = people[name](*words, *link)

        def is_free(name, at, *options):
            found = people[name].json("free", "--minutes", 30, *options)["free_slots"]
            edges = ([datetime.fromisoformat(s[end]) for end in ("start", "end")] for s in found)
            return any(start <= at < end for start, end in edges)

        for name, other in (("alex", "sam"), ("sam", "alex")):
            both = ("--person", other.title())
            assert is_free(name, busy[other])
            assert not is_free(name, busy[other], *both)
            assert is_free(name, noon - timedelta(hours=1), *both)
            assert f"Secret of {other}" not in people[name]("agenda")
        servers["alex"].terminate()
        servers["alex"].wait()
        assert not is_free("sam", noon - timedelta(hours=1), "--person", "Alex")
