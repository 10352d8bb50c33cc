"""The HTTPS port's certificate: the user's, or one made in memory."""

import os
import ssl
import tempfile
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from host.errors import InputError
from host.service.options import Serving
from webhook_sdk.server_tls import renewing_tls


class Certificate:
    def __init__(self, serving: Serving) -> None:
        """Loads or makes the certificate. Raises InputError if its files cannot be used."""
        self._file, self._fingerprint = serving.cert_file, ""
        if serving.cert_file and serving.key_file:
            try:
                self.context = renewing_tls(serving.cert_file, serving.key_file)
            except OSError as error:
                raise InputError(
                    f"--tls-cert-file and --tls-private-key-file cannot be used: {error}"
                ) from None
        else:
            pem = _self_signed()
            self.context, self._fingerprint = _context_from(pem), _fingerprint(pem)
        if serving.tls13_only:
            self.context.minimum_version = ssl.TLSVersion.TLSv1_3

    def fingerprint(self) -> str:
        """SHA-256 of the certificate that is served now."""
        # If the file cannot be read, the old certificate is still being served.
        with suppress(OSError, ValueError):
            if self._file:
                self._fingerprint = _fingerprint(Path(self._file).read_bytes())
        return self._fingerprint


def _fingerprint(pem: bytes) -> str:
    return x509.load_pem_x509_certificate(pem).fingerprint(hashes.SHA256()).hex()


def _self_signed() -> bytes:
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "descheduler-host")])
    hosts = [x509.DNSName("localhost"), x509.IPAddress(ip_address("127.0.0.1"))]
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number())
        .not_valid_before(now - timedelta(hours=1))
        .not_valid_after(now + timedelta(days=3650))
        .add_extension(x509.SubjectAlternativeName(hosts), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem, form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    return certificate.public_bytes(pem) + key.private_bytes(
        pem, form, serialization.NoEncryption()
    )


def _context_from(pem: bytes) -> ssl.SSLContext:
    """`ssl` loads only from a path, and the container has nowhere to write but memory."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    in_memory = hasattr(os, "memfd_create")
    with (
        os.fdopen(os.memfd_create("tls"), "wb")
        if in_memory
        else tempfile.NamedTemporaryFile() as file
    ):
        file.write(pem)
        file.flush()
        context.load_cert_chain(f"/proc/self/fd/{file.fileno()}" if in_memory else file.name)
    return context
