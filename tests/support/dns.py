"""The fixture `dns`: a DNS server on loopback, and https fronts for the names that it knows.

    dns.add("_caldavs._tcp.example.test", "SRV", "0 1 443 dav.example.test.")
    front = dns.host("dav.example.test", radicale.url)     # a `Proxy` at https://dav.example.test

During the test this process, and each Python that inherits its environment or is given `dns.env`,
asks only this server and trusts the fronts' certificates. All other names do not exist.
"""

import os
import socketserver
import ssl
import threading
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from pathlib import Path

import httpx
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from dns import message, rcode, rrset

from kalender.provider import http
from support.proxy import Proxy
from support.resolver import sitecustomize


class Dns(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.asked = []
        """Each question so far, as a name and a type."""
        self.silent = False
        """Whether questions go unanswered."""
        self._folder = folder
        self._records = []
        server = self.enter_context(socketserver.UDPServer(("127.0.0.1", 0), self._answer))
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        self.callback(server.shutdown)
        self.port = server.server_address[1]
        self.trusted = folder / "trusted.pem"
        self.trusted.write_bytes(self._certify("unused.test").read_bytes())
        paths = [str(Path(sitecustomize.__file__).parent), os.environ.get("PYTHONPATH")]
        self.env = {
            "PYTHONPATH": os.pathsep.join(filter(None, paths)),
            "KALENDER_TEST_DNS_PORT": str(self.port),
            "SSL_CERT_FILE": str(self.trusted),
            "no_proxy": "*",
        }

    def add(self, name, kind, *values):
        """Values are written as in a zone file."""
        self._records.append(rrset.from_text(f"{name}.", 60, "IN", kind, *values))

    def host(self, name, upstream, trusted=True):
        """Serve `upstream` over https under `name`, on every port. The proxy has `ca_file`."""
        certificate = self._certify(name)
        if trusted:
            self.trusted.write_bytes(self.trusted.read_bytes() + certificate.read_bytes())
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(certificate, certificate.with_suffix(".key"))
        front = self.enter_context(Proxy(upstream, tls=tls))
        front.ca_file = str(certificate)
        self.add(name, "A", f"{sitecustomize.ROUTED}{front.port >> 8}.{front.port & 255}")
        return front

    def _answer(self, request, client, _server):
        data, connection = request
        query = message.from_wire(data)
        [question] = query.question
        self.asked.append((question.name.to_text(omit_final_dot=True), question.rdtype.name))
        reply = message.make_response(query)
        named = [records for records in self._records if records.name == question.name]
        reply.answer = [records for records in named if records.rdtype == question.rdtype]
        reply.set_rcode(rcode.NOERROR if named else rcode.NXDOMAIN)
        if not self.silent:
            connection.sendto(reply.to_wire(), client)

    def _certify(self, name):
        key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
        subject = x509.Name.from_rfc4514_string(f"CN={name}")
        span = (now - timedelta(1), now + timedelta(1))
        certificate = (
            x509.CertificateBuilder(subject, subject, key.public_key(), 1, *span)
            .add_extension(x509.SubjectAlternativeName([x509.DNSName(name)]), critical=False)
            .sign(key, hashes.SHA256())
        )
        path, pem = self._folder / f"{name}.pem", serialization.Encoding.PEM
        path.write_bytes(certificate.public_bytes(pem))
        form = (serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        path.with_suffix(".key").write_bytes(key.private_bytes(pem, *form))
        return path


@pytest.fixture
def dns(tmp_path_factory, monkeypatch):
    with Dns(tmp_path_factory.mktemp("dns")) as server:
        sitecustomize.use_stand_in(server.port, monkeypatch.setattr)
        for name, value in server.env.items():
            monkeypatch.setenv(name, value)
        # The provider's client would keep the authorities that an earlier test loaded.
        monkeypatch.setattr(http, "_public_authorities", httpx.create_ssl_context)
        yield server
