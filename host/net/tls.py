"""Whom a client trusts, and the certificate that it shows."""

import base64
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Self


@dataclass(frozen=True)
class Pem:
    """Certificates or a key. `label` names the setting that gave them, for messages."""

    label: str
    content: bytes = field(repr=False)
    path: Path | None = None

    @classmethod
    def read(cls, label: str, path: Path) -> Self:
        """Reads the PEM from a file. Raises ValueError."""
        return cls(label, read_setting(label, path), path)

    @classmethod
    def inline(cls, label: str, text: str) -> Self:
        """The text is PEM, or base64 of PEM as in Kubernetes. Raises ValueError."""
        if "-----BEGIN" in text:
            return cls(label, text.encode())
        try:
            return cls(label, base64.b64decode("".join(text.split()), validate=True))
        except ValueError:
            raise ValueError(f"its {label} is neither PEM nor base64") from None

    @contextmanager
    def as_file(self) -> Iterator[str]:
        """The ssl module takes a key only from a file."""
        if self.path:
            yield str(self.path)
            return
        with NamedTemporaryFile() as file:
            file.write(self.content)
            file.flush()
            yield file.name


@dataclass(frozen=True)
class TlsSettings:
    """Settings that stay equal until a file's content changes, so their context can be reused."""

    authorities: Pem | None = None  # None means the system's authorities.
    certificate: Pem | None = None
    key: Pem | None = None
    verify: bool = True
    check_name: bool = True

    def context(self) -> ssl.SSLContext:
        """Builds the SSL context. Raises ValueError for an unusable certificate or key."""
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        # Go trusts every certificate that it is given, be it a root or not. The strict checks
        # of `create_default_context` would reject some that Go accepts, such as older EKS ones.
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
        context.check_hostname = self.verify and self.check_name
        if not self.verify:
            context.verify_mode = ssl.CERT_NONE
        elif self.authorities:
            _trust(context, self.authorities)
        else:
            context.load_default_certs()
        if self.certificate:
            _identify(context, self.certificate, self.key or self.certificate)
        return context


def read_setting(label: str, path: Path) -> bytes:
    """The content of a file that a setting names. Raises ValueError."""
    try:
        return path.read_bytes()
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", error)
        raise ValueError(f"its {label} {path} cannot be read: {cause}") from None


def _trust(context: ssl.SSLContext, authorities: Pem) -> None:
    try:
        if authorities.path:
            context.load_verify_locations(authorities.path)
        else:  # the pod has no folder for a temporary file
            context.load_verify_locations(cadata=authorities.content.decode("ascii", "ignore"))
    except (OSError, ValueError) as error:
        raise ValueError(f"its {authorities.label} is not usable PEM: {error}") from None


def _identify(context: ssl.SSLContext, certificate: Pem, key: Pem) -> None:
    try:
        with certificate.as_file() as certificate_file, key.as_file() as key_file:
            # With no password given, an encrypted key would prompt on the terminal.
            context.load_cert_chain(certificate_file, key_file, password="")
    except OSError as error:
        raise ValueError(
            f"its {certificate.label} and {key.label} are not a usable PEM pair: {error}"
        ) from None
