"""TLS for a server whose certificate files are replaced while it runs."""

import logging
import ssl
from pathlib import Path

log = logging.getLogger("webhook_sdk")


def renewing_tls(
    cert_file: str, key_file: str, client_ca_file: str | None = None
) -> ssl.SSLContext:
    """Returns a context that gives each connection the certificate now in the files.

    Raises OSError if the files cannot be used at first.
    """

    def load() -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        try:
            context.load_cert_chain(cert_file, key_file, password="")
        except ssl.SSLError:
            raise OSError(
                f"{cert_file} and {key_file} are not a PEM certificate and its unencrypted key"
            ) from None
        if client_ca_file:
            # Optional here and required per route, because a kubelet's probe has no certificate.
            context.verify_mode = ssl.CERT_OPTIONAL
            try:
                context.load_verify_locations(client_ca_file)
            except ssl.SSLError:
                raise OSError(f"{client_ca_file} holds no PEM certificate") from None
        return context

    def contents() -> list[bytes]:
        return [Path(name).read_bytes() for name in (cert_file, key_file, client_ca_file) if name]

    seen, current = contents(), load()

    def use_latest(connection: ssl.SSLObject, name: str | None, context: ssl.SSLContext) -> None:
        nonlocal seen, current
        try:
            if (latest := contents()) != seen:
                seen, current = latest, load()
        except OSError as error:
            log.warning("keeping the old certificate, since the new one cannot be used: %s", error)
        connection.context = current

    current.sni_callback = use_latest
    return current
