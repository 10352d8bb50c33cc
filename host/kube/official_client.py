"""The objects of the `kubernetes` package. It is optional and slow, so it is imported on use."""

import re
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import msgspec

from host.cluster.grants import ObjectGrant
from host.cluster.objects import KINDS
from host.kube.access import Access, Headers
from host.net.proxies import proxy_for
from host.net.tls import Pem, TlsSettings
from host.net.urls import url_problem

_MODEL_NAME = re.compile(r"[A-Za-z]*?(V\d+(?:(?:alpha|beta)\d+)?)(\w+?)(List)?")
# The host sets these for each request.
_OWN_HEADERS = {"accept", "content-type", "user-agent"}


def check_api_client(client: object) -> None:
    """Raises TypeError unless this is a `kubernetes.client.ApiClient`."""
    if _is_from_package(client):
        from kubernetes.client import ApiClient

        if isinstance(client, ApiClient):
            return
    raise TypeError(f"api_client takes a kubernetes.client.ApiClient, not {type(client).__name__}")


def access_of(client: Any) -> Access:
    """Reads the client's settings, and runs its hook to refresh the token. Raises ValueError."""
    from kubernetes.client.rest import should_bypass_proxies

    settings = client.configuration
    # The headers come first, since the hook may also replace the certificate.
    headers = _headers(client)
    server, proxy = settings.host.rstrip("/"), None
    if problem := url_problem(server):
        raise ValueError(f"host: {problem}")
    if settings.proxy and not should_bypass_proxies(server, settings.no_proxy or ""):
        if settings.proxy_ssl_context:
            raise ValueError("its proxy_ssl_context is not supported")
        proxy = proxy_for(server, settings.proxy)
    for_proxy = tuple((settings.proxy_headers or {}).items()) if proxy else ()
    if urlsplit(server).scheme == "http":
        # Over plain HTTP anyone on the way could read credentials, so none are sent.
        harmless = tuple(pair for pair in headers if pair[0].startswith("impersonate-"))
        return Access(server, None, proxy, harmless + for_proxy)
    name = settings.assert_hostname or settings.tls_server_name or None
    return Access(server, name, proxy, headers, _tls(settings), proxy_headers=for_proxy)


def _headers(client: Any) -> Headers:
    try:
        tokens = [
            (auth["key"], auth["value"]) for auth in client.configuration.auth_settings().values()
        ]
    except Exception as error:  # noqa: BLE001 - the caller's hook may raise anything
        raise ValueError(f"its token hook raised {type(error).__name__}: {error}") from None
    given = *client.default_headers.items(), ("cookie", client.cookie), *tokens
    headers = {name.lower(): str(value).strip() for name, value in given if value}
    if name := next((name for name, value in headers.items() if not value.isprintable()), None):
        raise ValueError(f"its {name} header is not one line of text")
    return tuple(pair for pair in headers.items() if pair[0] not in _OWN_HEADERS)


def _tls(settings: Any) -> TlsSettings:
    def read(name: str) -> Pem | None:
        path = getattr(settings, name)
        return Pem.read(name, Path(path)) if path else None

    authorities = read("ssl_ca_cert")
    if data := settings.ca_cert_data:
        more = data.encode() if isinstance(data, str) else data
        authorities = Pem(
            "ca_cert_data", (authorities.content + b"\n" if authorities else b"") + more
        )
    return TlsSettings(
        authorities,
        read("cert_file"),
        read("key_file"),
        verify=bool(settings.verify_ssl),
        check_name=settings.assert_hostname is not False,
    )


def plain_objects(objects: Any, grants: Iterable[ObjectGrant]) -> list[Any]:
    """Models and their lists become mappings in Kubernetes' shape. Raises TypeError.

    The items of a list carry no `apiVersion`, and the name of a model's class has no group. So the
    group is that of the kind which the host reads, or is granted, in that version.
    """
    known = [(k.KIND, k.API_VERSION) for k in KINDS] + [(g.kind, g.api_version) for g in grants]
    single = isinstance(objects, Mapping) or _is_from_package(objects)
    return [_typed(item, known) for item in ([objects] if single else objects)]


def _typed(item: object, known: list[tuple[str, str]]) -> Any:
    value = msgspec.to_builtins(item, enc_hook=_plain)
    if _is_from_package(item) and (named := _MODEL_NAME.fullmatch(type(item).__name__)):
        version, kind = named[1].lower(), named[2]
        value.setdefault("kind", kind + (named[3] or ""))
        for known_kind, api_version in known:
            if (known_kind, api_version.rpartition("/")[2]) == (kind, version):
                value.setdefault("apiVersion", api_version)
    return value


def _plain(value: object) -> Any:
    if isinstance(value, Mapping):
        return dict(value)
    if not _is_from_package(value):
        raise TypeError(f"expected a mapping or a kubernetes model, not {type(value).__name__}")
    return _serializer().sanitize_for_serialization(value)


@cache
def _serializer() -> Any:
    """Returns a client that only converts models. It never reads the caller's default settings."""
    from kubernetes.client import ApiClient, Configuration

    return ApiClient(Configuration(proxy=""))


def _is_from_package(value: object) -> bool:
    return any(base.__module__.startswith("kubernetes.") for base in type(value).__mro__)
