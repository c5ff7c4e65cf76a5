"""`kalender console` beside a demo."""

import re
import tempfile

import httpx

from kalender.settings.address import ADDRESS_FILE
from support.command import Command

PASSWORD = "a long enough password"


def test_the_command_acts_on_the_server_that_runs_and_says_so(tmp_path, monkeypatch, quick_hashing):
    def logs_in(**given):
        return httpx.post(f"{demo.url}/login", data=given, trust_env=False).status_code == 303

    kalender = Command(tmp_path / "real")
    kalender.variables["TMPDIR"] = str(tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with kalender.serving("--demo") as demo:
        told = kalender("console", "--set-password", input=PASSWORD)
        assert f"the demo at {demo.url}" in told
        assert logs_in(password=PASSWORD)
        assert logs_in(key=kalender.json("console")["url"])
        assert not kalender.home.exists()
        assert "the home" in Command(tmp_path / "another")("console")

        kalender.home.mkdir()
        (kalender.home / ADDRESS_FILE).write_text("http://127.0.0.1:9000")  # Its server runs too.
        assert f"the home {kalender.home}" in kalender("console", "--remove-password")
        assert kalender.json("console")["url"].startswith("http://127.0.0.1:9000/")
        page = httpx.get(f"{demo.url}/login", trust_env=False).text
        advised = re.search(">kalender ([^<]*)</pre>", page)[1]
        assert logs_in(key=kalender.json(*advised.split())["url"])
        assert logs_in(key=kalender.json("console", "--port", httpx.URL(demo.url).port)["url"])

        demo.process.kill()
        demo.process.wait()
        assert "no such demo" in kalender.fails("console", "--demo")
