"""A certificate authority that lives as long as its sandbox, and vouches for any host."""

import datetime
import ipaddress
import ssl
import tempfile

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

_AUTHORITY = x509.Name.from_rfc4514_string("CN=tfbisect emulated AWS")
_SERVER = x509.Name.from_rfc4514_string("CN=emulator")
_LIFETIME = datetime.timedelta(days=3650)


class Authority:
    """Makes the TLS settings for each host that is asked for. One key serves for everything."""

    def __init__(self) -> None:
        self._key = ec.generate_private_key(ec.SECP256R1())
        self._contexts: dict[str, ssl.SSLContext] = {}
        self.certificate = self._signed(_AUTHORITY, x509.BasicConstraints(ca=True, path_length=0))

    def context_for(self, host: str) -> ssl.SSLContext:
        """The settings of a server with this name. It also answers to the names of the loopback."""
        if host not in self._contexts:
            names = [
                x509.DNSName(host),
                x509.DNSName("localhost"),
                x509.IPAddress(ipaddress.ip_address("127.0.0.1")),
            ]
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            with tempfile.NamedTemporaryFile() as chain:
                chain.write(self._key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
                chain.write(self._signed(_SERVER, x509.SubjectAlternativeName(names)))
                chain.flush()
                context.load_cert_chain(chain.name)
            self._contexts[host] = context
        return self._contexts[host]

    def _signed(self, subject: x509.Name, extension: x509.ExtensionType) -> bytes:
        now = datetime.datetime.now(datetime.UTC)
        certificate = x509.CertificateBuilder(
            _AUTHORITY,
            subject,
            self._key.public_key(),
            x509.random_serial_number(),
            now - _LIFETIME,
            now + _LIFETIME,
        )
        signed = certificate.add_extension(extension, critical=False).sign(self._key, hashes.SHA256())
        return bytes(signed.public_bytes(Encoding.PEM))
