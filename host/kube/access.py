"""What a kubeconfig's context means: the address, the TLS settings and the headers."""

import base64
import binascii
import time
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote, urlsplit

import msgspec

from host.kube.exec_plugin import ExecPlugin
from host.kube.kubeconfig import AuthProvider, Context, User
from host.net.http import bearer
from host.net.proxies import proxy_for
from host.net.tls import Pem, TlsSettings, read_setting
from host.net.urls import url_problem

Headers = tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class Access:
    """The settings that the kubeconfig's files give. An exec plugin's credentials come later."""

    server: str
    server_name: str | None
    proxy: str | None = field(repr=False)
    headers: Headers = field(repr=False)
    tls: TlsSettings | None = None  # This is None for plain HTTP.
    plugin: ExecPlugin | None = None
    proxy_headers: Headers = field(default=(), repr=False)


def read_access(context: Context) -> Access:
    """Reads the files that the context names. Raises ValueError."""
    cluster, user = context.cluster, context.user
    server = cluster.server.rstrip("/")
    if problem := url_problem(server):
        raise ValueError(f"server: {problem}")
    proxy, headers = proxy_for(server, cluster.proxy_url), _impersonation(user)
    if urlsplit(server).scheme == "http":
        # Over plain HTTP anyone on the way could read credentials, so none are sent.
        return Access(server, None, proxy, headers)
    tls, plugin = _tls(context), None
    if authorization := _authorization(user, context.user_folder):
        headers += (("Authorization", authorization),)
    elif user.exec and not tls.certificate:
        plugin = ExecPlugin(user.exec, context.user_folder, cluster, tls.authorities)
    return Access(server, cluster.tls_server_name or None, proxy, headers, tls, plugin)


def _tls(context: Context) -> TlsSettings:
    cluster, user, folder = context.cluster, context.user, context.user_folder
    authorities = _pem(
        "certificate-authority",
        context.cluster_folder,
        cluster.certificate_authority,
        cluster.certificate_authority_data,
    )
    if authorities and cluster.insecure_skip_tls_verify:
        raise ValueError(f"it has both {authorities.label} and insecure-skip-tls-verify; keep one")
    certificate = _pem(
        "client-certificate", folder, user.client_certificate, user.client_certificate_data
    )
    key = certificate and _pem("client-key", folder, user.client_key, user.client_key_data)
    if certificate and not key:
        raise ValueError(f"its {certificate.label} has no client-key")
    return TlsSettings(authorities, certificate, key, verify=not cluster.insecure_skip_tls_verify)


def _pem(key: str, folder: Path, file: str, data: str) -> Pem | None:
    if file and data:
        raise ValueError(f"it has both {key} and {key}-data; keep one")
    if file:
        return Pem.read(key, folder / file)
    try:
        return Pem(f"{key}-data", base64.b64decode(data)) if data else None
    except (binascii.Error, ValueError):
        raise ValueError(f"its {key}-data is not base64") from None


def _authorization(user: User, folder: Path) -> str | None:
    has_login = user.username or user.password
    if has_login and (user.token or user.token_file):
        raise ValueError("it has both a token and a username or password; keep one")
    if user.exec and user.auth_provider:
        raise ValueError("it has both exec and auth-provider; keep one")
    if user.token_file:
        try:
            content = read_setting("token file", folder / user.token_file)
            return bearer(content.decode(errors="replace"), "its token file")
        except ValueError:
            if not user.token:
                raise
    if user.token:
        return bearer(user.token, "its token")
    if user.username:
        return "Basic " + base64.b64encode(f"{user.username}:{user.password}".encode()).decode()
    return bearer(_id_token(user.auth_provider), "its id-token") if user.auth_provider else None


class _Claims(msgspec.Struct):
    exp: float = 0


def _id_token(provider: AuthProvider) -> str:
    """Returns the stored token. Renewing it could spend a refresh token that kubectl needs."""
    if provider.name != "oidc":
        raise ValueError(
            f"the auth-provider {provider.name!r} is gone from kubectl too; use an exec plugin, "
            "such as gke-gcloud-auth-plugin or kubelogin"
        )
    token = provider.config.get("id-token", "")
    try:
        _, payload, _ = token.split(".")
        expiry = msgspec.json.decode(base64.urlsafe_b64decode(payload + "=="), type=_Claims).exp
    except (ValueError, msgspec.DecodeError):
        expiry = 0
    if expiry <= time.time():
        raise ValueError(
            "its OIDC id-token is missing or has expired; run `kubectl version` to renew it, "
            "or use an exec plugin such as kubelogin"
        )
    return token


def _impersonation(user: User) -> Headers:
    headers = [
        ("Impersonate-User", user.as_user),
        ("Impersonate-Uid", user.as_uid),
        *(("Impersonate-Group", group) for group in user.as_groups),
    ]
    for key, values in user.as_user_extra.items():
        headers += [(f"Impersonate-Extra-{quote(key, safe='')}", value) for value in values]
    found = tuple((name, value.strip()) for name, value in headers if value)
    if found and not user.as_user:
        raise ValueError("as-uid, as-groups and as-user-extra need a user name in `as`")
    if not all(value.isprintable() for _, value in found):
        raise ValueError("a name to impersonate is not one line of text")
    return found
