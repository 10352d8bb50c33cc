"""Kubeconfig, in-cluster and exec credentials. The only module that imports `kubernetes`."""

import asyncio
import logging
import os
import ssl
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from urllib.request import getproxies_environment

import yaml
from kubernetes.client import Configuration
from kubernetes.config.incluster_config import InClusterConfigLoader
from kubernetes.config.kube_config import KubeConfigLoader, KubeConfigMerger

from host.errors import ClusterError
from host.kube.options import ClusterOptions
from host.net.http import client_tls
from host.net.service_account import SERVICE_ACCOUNT
from host.net.urls import bypasses_proxy, url_problem
from host.threads import in_daemon_thread

REFRESH_SECONDS = 60
LOAD_TIMEOUT_SECONDS = 120


@dataclass(frozen=True)
class Connection:
    server: str
    tls: ssl.SSLContext
    server_name: str | None
    proxy: str | None
    headers: tuple[tuple[str, str], ...]


class Credentials:
    """Looks at the token again every minute, and loads everything anew after a 401."""

    def __init__(self, options: ClusterOptions) -> None:
        self._paths, self._context = _kubeconfig_paths(options), options.context
        self._lock = asyncio.Lock()
        self._current: Connection | None = None
        self._checked_at = 0.0
        self._configuration: Any = None
        self._user: Mapping[str, Any] = {}

    async def connection(self, rejected: Connection | None = None) -> Connection:
        """Raises ClusterError."""
        async with self._lock:
            current = self._current
            if current is None or current is rejected:
                work = in_daemon_thread(self._load)
            elif time.monotonic() - self._checked_at >= REFRESH_SECONDS:
                work = in_daemon_thread(lambda: self._refresh(current))
            else:
                return current
            try:
                self._current = await asyncio.wait_for(
                    asyncio.wrap_future(work), LOAD_TIMEOUT_SECONDS
                )
            except TimeoutError:
                raise ClusterError("the kubeconfig's credential plugin did not finish") from None
            self._checked_at = time.monotonic()
            return self._current

    def _load(self) -> Connection:
        with self._explaining_failures():
            configuration = Configuration()
            configuration.host, configuration.proxy = "", None
            if self._paths:
                self._load_kubeconfig(configuration)
            else:
                token, ca = SERVICE_ACCOUNT / "token", SERVICE_ACCOUNT / "ca.crt"
                InClusterConfigLoader(str(token), str(ca)).load_and_set(configuration)
            server = configuration.host
            if problem := url_problem(server):
                raise ValueError(f"server: {problem}")
            if self._current and server != self._current.server:
                raise ValueError(f"it now names another server, {server}; restart to switch")
            tls = client_tls(
                configuration.ssl_ca_cert, configuration.cert_file, configuration.key_file
            )
            if not configuration.verify_ssl:
                tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
            self._configuration = configuration
            proxy = configuration.proxy or _environment_proxy(server)
            return Connection(server, tls, configuration.tls_server_name, proxy, self._headers())

    def _load_kubeconfig(self, configuration: Any) -> None:
        try:
            merged = KubeConfigMerger(os.pathsep.join(self._paths))
        except (TypeError, AttributeError):
            raise ValueError("it is not a kubeconfig, with clusters, contexts and users") from None
        # kubectl takes the first file's current context; the library would take the last one's.
        contexts = (config.get("current-context") for config in merged.config_files.values())
        context = self._context or next(filter(None, contexts), None)
        if context is None:
            raise ValueError("it has no current context; pass --context")
        loader = KubeConfigLoader(merged.config, active_context=context, config_base_path=None)
        # Pinned, so that `kubectl config use-context` cannot redirect a running host.
        self._context = context
        name = loader.current_context["context"].get("user")
        users = (user.value for user in merged.config.value["users"])
        self._user = next((user.get("user") or {} for user in users if user["name"] == name), {})
        loader.load_and_set(configuration)

    def _refresh(self, current: Connection) -> Connection:
        if "tokenFile" in self._user:  # the library reads that file only once
            return replace(current, headers=self._load().headers)
        with self._explaining_failures():
            return replace(current, headers=self._headers())

    def _headers(self) -> tuple[tuple[str, str], ...]:
        # The library ignores impersonation, which would act with more rights than were meant.
        headers = [
            ("Authorization", self._configuration.get_api_key_with_prefix("BearerToken")),
            ("Impersonate-User", self._user.get("as")),
            ("Impersonate-Uid", self._user.get("as-uid")),
            *(("Impersonate-Group", group) for group in self._user.get("as-groups") or ()),
        ]
        for key, values in (self._user.get("as-user-extra") or {}).items():
            headers += [(f"Impersonate-Extra-{key.replace('/', '%2F')}", value) for value in values]
        found = tuple((name, value.strip()) for name, value in headers if value)
        if not all(value.isprintable() for _, value in found):
            raise ValueError("its token or user name is not one line of text")
        return found

    @contextmanager
    def _explaining_failures(self) -> Iterator[None]:
        source = (
            f"the kubeconfig {os.pathsep.join(self._paths)}"
            if self._paths
            else "the service account"
        )
        swallowed = _SwallowedErrors()
        logging.getLogger().addFilter(swallowed)
        try:
            yield
        except yaml.MarkedYAMLError as error:  # its full text quotes the file, which holds secrets
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            raise ClusterError(f"cannot use {source}: line {line} is not valid YAML") from None
        except Exception as error:  # noqa: BLE001 - the library raises whatever a bad file causes
            raise ClusterError(f"cannot use {source}: {error}") from None
        finally:
            logging.getLogger().removeFilter(swallowed)
        if swallowed.messages:
            raise ClusterError(f"the credential plugin of {source} failed: {swallowed.messages[0]}")


class _SwallowedErrors(logging.Filter):
    """The library logs a failed exec plugin on the root logger and goes on without a token."""

    def __init__(self) -> None:
        super().__init__()
        self.messages: list[str] = []

    def filter(self, record: logging.LogRecord) -> bool:
        if record.module != "kube_config":
            return True
        self.messages.append(record.getMessage())
        return False


def _kubeconfig_paths(options: ClusterOptions) -> list[str]:
    """The files to merge, or none for the pod's service account."""
    listed = (
        [options.kubeconfig]
        if options.kubeconfig
        else os.environ.get("KUBECONFIG", "").split(os.pathsep)
    )
    named = [os.path.expanduser(path) for path in listed if path]  # noqa: PTH111 - never raises
    if existing := [path for path in named if Path(path).exists()]:
        return existing
    if named:
        raise ClusterError(f"the kubeconfig {named[0]} does not exist")
    home = os.path.expanduser("~/.kube/config")  # noqa: PTH111
    if options.allow_home_config and os.access(home, os.F_OK):
        return [home]
    if os.environ.get("KUBERNETES_SERVICE_HOST") and not options.context:
        return []
    note = (
        ""
        if options.allow_home_config
        else "; a run that evicts never reads ~/.kube/config unasked"
    )
    raise ClusterError(f"no cluster is configured: pass --kubeconfig or set KUBECONFIG{note}")


def _environment_proxy(server: str) -> str | None:
    proxies = getproxies_environment()
    return (
        None
        if bypasses_proxy(server, proxies.get("no", ""))
        else proxies.get(urlsplit(server).scheme)
    )
