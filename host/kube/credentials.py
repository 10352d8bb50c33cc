"""Keeping the way into the API server current while tokens and certificates rotate."""

import asyncio
import math
import os
import ssl
import time
from concurrent.futures import Future
from dataclasses import dataclass, field, replace

from host.errors import ClusterError, InputError
from host.kube.access import Access, read_access
from host.kube.exec_plugin import Issued
from host.kube.kubeconfig import kubeconfig_paths, read_context, service_account_context
from host.kube.official_client import access_of
from host.kube.options import ClusterOptions
from host.logs import Complaint
from host.text import printable
from host.threads import in_daemon_thread

REFRESH_SECONDS = 60
LOAD_TIMEOUT_SECONDS = 130


@dataclass(frozen=True)
class Connection:
    """`access` includes what the plugin `issued`."""

    access: Access
    tls: ssl.SSLContext | None
    issued: Issued | None = field(default=None, repr=False)

    @property
    def expired(self) -> bool:
        return self.issued is not None and self.issued.expires_at <= time.time()


class Credentials:
    """Reads the files again every minute and after a failure. Use it from one event loop."""

    def __init__(self, options: ClusterOptions) -> None:
        self._api_client, self._context = options.api_client, options.context
        self._paths = () if self._api_client else kubeconfig_paths(options)
        self._lock = asyncio.Lock()
        self._current: Connection | None = None
        self._loading: Future[Connection] | None = None
        self._loaded_at = -math.inf
        self._complaint, self._plain_http = Complaint(), Complaint()

    async def connection(self, rejected: Connection | None = None) -> Connection:
        """Returns the current connection, or a new one if `rejected` got a 401.

        Raises ClusterError if the credentials cannot be loaded.
        """
        async with self._lock:
            usable = self._current
            if usable and rejected and usable.access == rejected.access:
                usable = None
            if rejected and rejected.tls is None:
                self._plain_http.make(
                    f"no credentials are sent to {rejected.access.server}, because it is not https"
                )
            due = time.monotonic() - self._loaded_at >= REFRESH_SECONDS
            if usable and not usable.expired and not due:
                return usable
            # A load whose caller gave up is awaited by the next, so a plugin never runs twice.
            loading = self._loading = self._loading or in_daemon_thread(lambda: self._load(usable))
            try:
                self._current = await asyncio.wait_for(
                    asyncio.wrap_future(loading), LOAD_TIMEOUT_SECONDS
                )
            except TimeoutError:
                raise ClusterError(f"cannot use {self._source}: it is still being read") from None
            finally:
                self._loading = None if loading.done() else loading
            self._loaded_at = time.monotonic()
            return self._current

    async def describe(self) -> str:
        """Names the context and the server, for messages. Raises ClusterError."""
        server = (await self.connection()).access.server
        return f"{self._context or 'in-cluster'} ({server})"

    def expire_files(self) -> None:
        """Makes the next request read the files again, as a replaced certificate gives no 401."""
        self._loaded_at = -math.inf

    @property
    def _source(self) -> str:
        if self._api_client:
            return "the ApiClient"
        paths = os.pathsep.join(self._paths)
        return f"the kubeconfig {paths}" if paths else "the service account"

    def _load(self, usable: Connection | None) -> Connection:
        try:
            connection = _connect(self._read(), usable)
        except (ValueError, InputError) as error:
            message = printable(f"cannot use {self._source}: {error}", 2000)
            if usable is None or usable.expired:
                raise ClusterError(message) from None
            # A certificate and its key are seldom replaced at the same instant.
            self._complaint.make(f"{message}; the earlier credentials stay in use")
            return usable
        self._complaint.clear()
        return connection

    def _read(self) -> Access:
        if self._api_client:
            self._context, access = "ApiClient", access_of(self._api_client)
        else:
            paths = self._paths
            context = read_context(paths, self._context) if paths else service_account_context()
            # The context is pinned, so that `kubectl config use-context` cannot redirect a running
            # host.
            self._context, access = context.name, read_access(context)
        if self._current and access.server != self._current.access.server:
            raise ValueError(f"it now names another server, {access.server}; restart to switch")
        return access


def _connect(access: Access, earlier: Connection | None) -> Connection:
    """Keeps what still holds of the earlier connection: the plugin's answer and the TLS context."""
    issued = None
    if access.plugin and access.tls:
        if earlier and earlier.access.plugin == access.plugin and not earlier.expired:
            issued = earlier.issued
        issued = issued or access.plugin.run()
        token = (("Authorization", issued.authorization),) if issued.authorization else ()
        tls = replace(access.tls, certificate=issued.certificate, key=issued.key)
        access = replace(access, headers=access.headers + token, tls=tls)
    if earlier and earlier.access.tls == access.tls:
        return Connection(access, earlier.tls, issued)
    return Connection(access, access.tls.context() if access.tls else None, issued)
