"""Where this server is reached, and so which Host, Origin and proxies are its own."""

import re
from collections.abc import Sequence
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address
from urllib.parse import urlsplit

from starlette.requests import HTTPConnection

from kalender.errors import OwnerError

_LOOPBACK = re.compile(r"(localhost|127\.0\.0\.1|\[::1\])(:[0-9]{1,5})?")
# Their calls can name these as Origin. No form of the console is taken from them.
_HOSTED_ASSISTANTS = ("https://claude.ai", "https://chatgpt.com")


def is_loopback(host: str) -> bool:
    """Whether it names this machine, with any port: a forwarded one is not the server's own."""
    return bool(_LOOPBACK.fullmatch(host.lower()))


def _parsed(hop: str) -> IPv4Address | IPv6Address | None:
    """Some proxies add a port. A zone after `%` could be any text."""
    bare = re.sub(r"^\[(.*)\](:\d+)?$|^([\d.]+):\d+$", r"\1\3", hop.strip())
    try:
        address = ip_address(bare.partition("%")[0])
    except ValueError:
        return None
    return (address.version == 6 and address.ipv4_mapped) or address


class Address:
    """The public URL, or else the loopback one."""

    def __init__(
        self, url: str, proxies: Sequence[IPv4Network | IPv6Network] | None = None
    ) -> None:
        parts = urlsplit(url)
        if parts.path.strip("/") or parts.query or parts.username:
            raise OwnerError(
                "KALENDER_PUBLIC_URL must be a bare address such as https://kalender.example.com: "
                "OAuth clients look for kalender at the root of its host"
            )
        self.secure = parts.scheme == "https"
        self._default_port = ":443" if self.secure else ":80"
        self._host = parts.netloc.lower().removesuffix(self._default_port)
        self._local = is_loopback(self._host) and not self.secure
        self._url = f"{parts.scheme}://{self._host}"
        self._proxies = proxies
        self.port = parts.port

    def has_host(self, host: str) -> bool:
        return is_loopback(host) or host.lower().removesuffix(self._default_port) == self._host

    def has_origin(self, origin: str) -> bool:
        if origin in _HOSTED_ASSISTANTS:
            return self.secure
        return origin == self._url or is_loopback(re.sub("^https?://", "", origin))

    def client(self, request: HTTPConnection) -> str:
        """The client's IP address: the last one on the request's way that is no trusted proxy.

        Unless the owner names the proxies, one on this machine is trusted if it keeps the public
        Host. One that does not even do that, as nginx by default, passes a stranger's header on.
        """
        by_public_host = not is_loopback(request.headers.get("host", ""))
        client = _parsed(request.client.host) if request.client else None
        hops = ",".join(request.headers.getlist("x-forwarded-for")).split(",")
        for position, hop in enumerate(reversed(hops)):
            if client is None:
                break
            if self._proxies is None:  # A second local hop may be a plain tunnel.
                trusted = position == 0 and client.is_loopback and by_public_host
            else:
                trusted = any(client in network for network in self._proxies)
            if not (trusted and (forwarded := _parsed(hop))):
                break
            client = forwarded
        return str(client or "unknown")

    def seen_by(self, request: HTTPConnection) -> str:
        """The public URL, or without one the loopback name that the client chose.

        OAuth clients insist that the metadata names the very address that they were given.
        """
        return f"http://{request.headers['host'].lower()}" if self._local else self._url

    def sent_from_own_page(self, request: HTTPConnection) -> bool:
        own = (None, self._url, f"http://{request.headers['host'].lower()}")
        return request.headers.get("origin") in own
