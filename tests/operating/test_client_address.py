import pytest
from starlette.requests import HTTPConnection

from kalender.settings import Settings
from kalender.web.address import Address

PUBLIC = "kalender.example"


@pytest.mark.parametrize(
    ("proxies", "peer", "host", "forwarded", "client"),
    [
        (None, "127.0.0.1", PUBLIC, ["192.0.2.66, 203.0.113.7"], "203.0.113.7"),
        (None, "::1", PUBLIC, ["192.0.2.66", "[2001:db8::1]:443"], "2001:db8::1"),
        (None, "::ffff:127.0.0.1", PUBLIC, ["203.0.113.7:5000"], "203.0.113.7"),
        (None, "127.0.0.1", PUBLIC, ["192.0.2.66, 'text'"], "127.0.0.1"),
        (None, "127.0.0.1", PUBLIC, ["fe80::1%' client='192.0.2.66"], "fe80::1"),
        (None, "127.0.0.1", "127.0.0.1:8765", ["192.0.2.66"], "127.0.0.1"),
        (None, "127.0.0.1", PUBLIC, ["192.0.2.66, 127.0.0.1"], "127.0.0.1"),
        (None, "203.0.113.7", PUBLIC, ["192.0.2.66"], "203.0.113.7"),
        ("none", "127.0.0.1", PUBLIC, ["192.0.2.66"], "127.0.0.1"),
        ("10.0.0.0/8, ::1", "::1", "localhost", ["192.0.2.66, 192.0.2.1, 10.1.1.1"], "192.0.2.1"),
        (["10.0.0.1"], "10.0.0.2", PUBLIC, ["192.0.2.66"], "10.0.0.2"),
    ],
)
def test_only_a_trusted_proxy_names_the_client(tmp_path, proxies, peer, host, forwarded, client):
    settings = Settings(home=tmp_path, trusted_proxies=proxies)
    headers = [(b"host", host.encode()), *((b"x-forwarded-for", f.encode()) for f in forwarded)]
    request = HTTPConnection({"type": "http", "client": (peer, 1), "headers": headers})
    assert Address(f"https://{PUBLIC}", settings.trusted_proxies).client(request) == client
