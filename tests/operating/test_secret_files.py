import pytest

from kalender.cli.keys import parse_pairs
from kalender.errors import OwnerError


@pytest.mark.parametrize("saved", ["{}", "{}\n", "{}\r\n", "\ufeff{}\r\n  \r\n"])
def test_a_value_comes_from_a_file_however_that_was_saved(tmp_path, saved):
    (file := tmp_path / "my secret").write_bytes(saved.format(" file:p\u00e4ss ").encode())
    for named in (f"file:{file}", f"file://{file}"):
        assert parse_pairs([f"password={named}"]) == {"password": " file:p\u00e4ss "}


def test_a_url_and_a_variable_stay_as_they_are(monkeypatch):
    monkeypatch.setenv("PASSWORD", "file:hunter2")
    values = parse_pairs(["url=file:///srv/a.ics", "password=env:PASSWORD"])
    assert values == {"url": "file:///srv/a.ics", "password": "file:hunter2"}


def test_a_missing_file_is_named_unless_it_may_be_a_password(tmp_path):
    with pytest.raises(OwnerError, match=r"no such file .*absent"):
        parse_pairs([f"password=file:{tmp_path}/absent"])
    with pytest.raises(OwnerError, match="password=env:VAR") as caught:
        parse_pairs(["password=file:hunter2"])
    assert "hunter2" not in str(caught.value)
