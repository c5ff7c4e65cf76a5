from zoneinfo import ZoneInfo

import pytest

from kalender.errors import OwnerError
from kalender.settings import SECRETS, load_settings, parse_time_zone, save_time_zone
from kalender.store import Store


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.setenv("KALENDER_HOME", str(tmp_path))
    return tmp_path / "settings.toml"


def test_the_environment_wins_over_the_file(file, monkeypatch):
    file.write_text('\ufefftime_zone = "Asia/Tokyo"\r\nKALENDER_READ_DEADLINE = 3\r\n', "utf-8")
    monkeypatch.setenv("KALENDER_TIME_ZONE", "Europe/Paris")
    settings = load_settings()
    assert (settings.time_zone.key, settings.read_deadline) == ("Europe/Paris", 3)


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ('time_zone = "Mars/Olympus"', "KALENDER_TIME_ZONE"),
        ('timezone = "UTC"', "unknown setting timezone"),
        ("read_deadline = -1", "KALENDER_READ_DEADLINE"),
        ('secret_key = "short"', "KALENDER_SECRET_KEY"),
        ("time_zone = UTC", "TOML"),
        ('database_url = "mysql://user:hunter2@host/db"', "KALENDER_DATABASE_URL"),
    ],
)
def test_a_bad_setting_is_named(file, text, named):
    file.write_text(text)
    with pytest.raises(OwnerError, match=named) as caught:
        Store(load_settings())
    assert "hunter2" not in str(caught.value)


def test_a_file_with_a_retired_setting_opens(file):
    file.write_text("refresh_grace = 30\nread_deadline = 3")
    assert load_settings().read_deadline == 3


@pytest.mark.parametrize(
    ("system", "variable", "zone"),
    [
        ("Asia/Tokyo", "", "Asia/Tokyo"),
        ("UTC", "UTC", "UTC"),
        ("Etc/UTC", "", None),
        (None, "", None),
        ("Mars/Olympus", "", None),
    ],
)
def test_utc_is_taken_only_where_it_was_chosen(file, monkeypatch, system, variable, zone):
    monkeypatch.setattr("tzlocal.get_localzone_name", lambda: system)
    monkeypatch.setenv("TZ", variable)
    if zone:
        assert load_settings().with_system_zone().time_zone.key == zone
        return
    with pytest.raises(OwnerError, match="set KALENDER_TIME_ZONE"):
        load_settings().with_system_zone()


@pytest.mark.parametrize("host", ["localhost:9000", "http://localhost", "[::1]:9000"])
def test_a_host_with_a_port_or_scheme_is_refused(file, host):
    file.write_text(f'host = "{host}"')
    with pytest.raises(OwnerError, match=r"KALENDER_HOST.*only a name or address"):
        load_settings()


def test_the_port_that_kubernetes_sets_is_passed_over(file, monkeypatch):
    file.write_text('port = 9000\nhost = "[::1]"')
    monkeypatch.setenv("KALENDER_PORT", "tcp://10.0.0.11:8765")
    assert load_settings().address() == "http://[::1]:9000"
    monkeypatch.setenv("KALENDER_PORT", "9001")
    assert load_settings().port == 9001


@pytest.mark.parametrize("name", [name for name in SECRETS if name != "feedback_url"])
def test_a_secret_comes_from_a_file(file, monkeypatch, name):
    secret, variable = file.with_name("secret"), f"KALENDER_{name.upper()}"
    secret.write_bytes("\ufeffa long and secret value\r\n".encode())
    file.write_text(f'{name}_file = "secret"')
    assert getattr(load_settings(), name).get_secret_value() == "a long and secret value"
    assert getattr(load_settings(), f"{name}_file") == secret
    monkeypatch.setenv(f"{variable}_FILE", str(secret.with_name("absent")))
    with pytest.raises(OwnerError, match=f"{variable}_FILE: .*absent cannot be read"):
        load_settings()
    monkeypatch.setenv(variable, "another long and secret value")
    with pytest.raises(OwnerError, match=f"both {variable} and {variable}_FILE"):
        load_settings()


@pytest.mark.parametrize(
    ("content", "named"),
    [
        (b"\n", "is empty"),
        (b"hunter2", "KALENDER_SECRET_KEY_FILE.* at least 16"),
        ("hunter2".encode("utf-16"), "UTF-8"),
        (b"hunter2" * 10_000, "64 KB"),
    ],
    ids=["empty", "short", "UTF-16", "large"],
)
def test_a_bad_secret_file_is_named_and_not_quoted(file, content, named):
    file.with_name("key").write_bytes(content)
    file.write_text('secret_key_file = "key"')
    with pytest.raises(OwnerError, match=named) as caught:
        load_settings()
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    ("before", "kept"),
    [
        ("port = 1 # no line break", "port = 1 # no line break"),
        ("\ufeff# Mine\r\n[table]\r\n", "# Mine\r\n[table]\r\n"),
        ("port = 1\nKALENDER_TIME_ZONE = 'UTC'\n# Mine", "port = 1\n# Mine"),
    ],
)
def test_a_saved_zone_keeps_the_rest_of_the_file(file, before, kept):
    file.write_bytes(before.encode())
    file.chmod(0o640)
    save_time_zone(file.parent, ZoneInfo("Asia/Tokyo"))
    first, _, rest = file.read_bytes().decode().partition("\n")
    assert (first.strip(), rest) == ('time_zone = "Asia/Tokyo"', kept)
    assert file.stat().st_mode & 0o777 == 0o640
    assert list(file.parent.iterdir()) == [file]


def test_a_zone_is_found_by_its_name_or_city():
    typed = ["utc", " america/new york", "Berlin", "istanbul"]
    zones = ["UTC", "America/New_York", "Europe/Berlin", "Europe/Istanbul"]
    assert [parse_time_zone(each).key for each in typed] == zones
    for unclear in ("", "Eastern Time", "west"):
        with pytest.raises(OwnerError, match="no time zone"):
            parse_time_zone(unclear)
