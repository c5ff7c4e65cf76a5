"""Makes a Python process ask the stand-in of `support.dns` for every name, and no other server."""

import os
import socket
from ipaddress import ip_address

import dns.asyncresolver
import dns.exception
import dns.resolver

ROUTED = "127.83."
"""The rest of such an address is a port of 127.0.0.1, since a test cannot listen on 443."""


def use_stand_in(port, patch=setattr):
    for module in (dns.resolver, dns.asyncresolver):
        resolver = module.Resolver(configure=False)
        resolver.port, resolver.nameservers = port, ["127.0.0.1"]
        patch(module, "default_resolver", resolver)
    getaddrinfo, connect = socket.getaddrinfo, socket.socket.connect

    def look_up(host, *arguments, **options):
        name = host.decode() if isinstance(host, bytes) else host
        if name and name != "localhost" and not _is_address(name):
            try:
                name = dns.resolver.resolve(name, "A")[0].address
            except dns.exception.DNSException:
                raise socket.gaierror(socket.EAI_NONAME, "Name or service not known") from None
        return getaddrinfo(name, *arguments, **options)

    def route(self, address):
        if self.family == socket.AF_INET and address[0].startswith(ROUTED):
            address = ("127.0.0.1", int(ip_address(address[0])) & 0xFFFF)
        return connect(self, address)

    patch(socket, "getaddrinfo", look_up)
    patch(socket.socket, "connect", route)


def _is_address(name):
    try:
        return bool(ip_address(name))
    except ValueError:
        return False


if __name__ == "sitecustomize":
    use_stand_in(int(os.environ["KALENDER_TEST_DNS_PORT"]))
