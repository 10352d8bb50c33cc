"""Running a kubeconfig's credential plugin."""

import math
import os
import subprocess
from collections import deque
from collections.abc import Iterator
from concurrent.futures import wait
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any

import msgspec

from host.kube.kubeconfig import Cluster, Exec
from host.logs import log
from host.net.http import bearer
from host.net.tls import Pem
from host.text import printable
from host.threads import in_daemon_thread

TIMEOUT_SECONDS = 120

_VERSIONS = ("client.authentication.k8s.io/v1", "client.authentication.k8s.io/v1beta1")
_EXTENSION = "client.authentication.k8s.io/exec"


@dataclass(frozen=True)
class Issued:
    authorization: str | None = field(repr=False)
    certificate: Pem | None
    key: Pem | None
    expires_at: float


class _Status(msgspec.Struct, rename="camel"):
    token: str | None = None
    client_certificate_data: str | None = None
    client_key_data: str | None = None
    expiration_timestamp: Annotated[datetime, msgspec.Meta(tz=True)] | None = None


class _ExecCredential(msgspec.Struct, rename="camel"):
    api_version: str
    status: _Status


@dataclass(frozen=True)
class ExecPlugin:
    settings: Exec = field(repr=False)
    folder: Path
    cluster: Cluster = field(repr=False)
    authorities: Pem | None

    def run(self) -> Issued:
        """Runs the plugin for a credential.

        Blocks. Raises ValueError, which never shows the plugin's output.
        """
        try:
            if self.settings.api_version not in _VERSIONS:
                raise ValueError(f"its apiVersion must be {' or '.join(_VERSIONS)}")
            return _issued(self._output(), self.settings.api_version)
        except ValueError as error:
            raise ValueError(
                f"the credential plugin {self.settings.command} failed: {error}"
            ) from None

    def _output(self) -> bytes:
        settings, interactive = self.settings, self._interactive()
        # A bare name is looked up on PATH.
        program = self.folder / settings.command if os.sep in settings.command else settings.command
        variables = {variable.name: variable.value for variable in settings.env}
        variables["KUBERNETES_EXEC_INFO"] = self._request(interactive)
        try:
            with _logged_pipe() as (pipe, last_line):
                done = subprocess.run(
                    [program, *settings.args],
                    env=os.environ | variables,
                    stdin=None if interactive else subprocess.DEVNULL,
                    stdout=subprocess.PIPE,
                    stderr=None if interactive else pipe,
                    timeout=TIMEOUT_SECONDS,
                )
        except subprocess.TimeoutExpired:
            raise ValueError(f"it did not finish within {TIMEOUT_SECONDS} s") from None
        except OSError as error:
            hint = " ".join(settings.install_hint.split())
            raise ValueError(f"it cannot be run: {error.strerror}. {hint}".rstrip(". ")) from None
        if done.returncode:
            raise ValueError(": ".join([f"it exited with status {done.returncode}", *last_line]))
        return done.stdout

    def _interactive(self) -> bool:
        mode = self.settings.interactive_mode
        if mode not in ("", "Never", "IfAvailable", "Always"):
            raise ValueError("its interactiveMode must be Never, IfAvailable or Always")
        if mode == "Always" and not os.isatty(0):
            raise ValueError("its interactiveMode is Always, and standard input is not a terminal")
        return mode != "Never" and os.isatty(0)

    def _request(self, interactive: bool) -> str:
        spec: dict[str, Any] = {"interactive": interactive}
        if self.settings.provide_cluster_info:
            cluster = self.cluster
            optional = {
                "tls-server-name": cluster.tls_server_name,
                "insecure-skip-tls-verify": cluster.insecure_skip_tls_verify,
                "certificate-authority-data": self.authorities and self.authorities.content,
                "proxy-url": cluster.proxy_url,
                "disable-compression": cluster.disable_compression,
            }
            spec["cluster"] = {
                "server": cluster.server,
                "config": {e.name: e.extension for e in cluster.extensions}.get(_EXTENSION),
                **{key: value for key, value in optional.items() if value},
            }
        request = {"kind": "ExecCredential", "apiVersion": self.settings.api_version, "spec": spec}
        return msgspec.json.encode(request).decode()


@contextmanager
def _logged_pipe() -> Iterator[tuple[int, deque[str]]]:
    """Lines are logged as they come, since a plugin may print a login address and then wait."""
    reading, writing = os.pipe()
    last_line = deque[str](maxlen=1)

    def relay() -> None:
        with os.fdopen(reading, errors="replace") as lines:
            for line in filter(None, map(str.strip, lines)):
                last_line.append(printable(line))
                log.warning("the credential plugin says: %s", last_line[0])

    relaying = in_daemon_thread(relay)
    try:
        yield writing, last_line
    finally:
        os.close(writing)
        wait([relaying], 1)  # A browser that the plugin started may hold the pipe open.


def _issued(output: bytes, version: str) -> Issued:
    try:
        credential = msgspec.json.decode(output, type=_ExecCredential)
    except (msgspec.DecodeError, RecursionError) as error:
        raise ValueError(f"its output is not an ExecCredential in JSON: {error}") from None
    if credential.api_version != version:
        raise ValueError(f"its output does not have the kubeconfig's apiVersion, {version}")
    status = credential.status
    certificate, key = status.client_certificate_data, status.client_key_data
    if bool(certificate) != bool(key) or not (status.token or certificate):
        raise ValueError("it must give a token, or a certificate with its key, or both")
    return Issued(
        bearer(status.token, "its token") if status.token else None,
        Pem("plugin's certificate", certificate.encode()) if certificate else None,
        Pem("key", key.encode()) if key else None,
        status.expiration_timestamp.timestamp() if status.expiration_timestamp else math.inf,
    )
