"""Finding, merging and reading kubeconfig files by kubectl's rules.

The `kubernetes` package has rules of its own for merging, paths, tokens and plugins, and it
spends OIDC refresh tokens, so it is not used.
"""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from host.errors import ClusterError
from host.files.reading import MIB, read_utf8
from host.files.yaml_documents import read_documents
from host.kube.options import ClusterOptions
from host.net.service_account import SERVICE_ACCOUNT

MAX_KUBECONFIG_BYTES = 64 * MIB

T = TypeVar("T")


class Extension(msgspec.Struct):
    name: str = ""
    extension: Any = None


class Cluster(msgspec.Struct, rename="kebab"):
    server: str = ""
    tls_server_name: str = ""
    insecure_skip_tls_verify: bool = False
    certificate_authority: str = ""
    certificate_authority_data: str = ""
    proxy_url: str = ""
    disable_compression: bool = False
    extensions: list[Extension] = []


class Variable(msgspec.Struct):
    name: str
    value: str = ""


class Exec(msgspec.Struct, rename="camel"):
    command: str
    api_version: str
    args: list[str] = []
    env: list[Variable] = []
    install_hint: str = ""
    provide_cluster_info: bool = False
    interactive_mode: str = ""


class AuthProvider(msgspec.Struct):
    name: str
    config: dict[str, str] = {}


class User(msgspec.Struct, rename="kebab"):
    token: str = ""
    token_file: str = msgspec.field(default="", name="tokenFile")
    username: str = ""
    password: str = ""
    client_certificate: str = ""
    client_certificate_data: str = ""
    client_key: str = ""
    client_key_data: str = ""
    exec: Exec | None = None
    auth_provider: AuthProvider | None = None
    as_user: str = msgspec.field(default="", name="as")
    as_uid: str = ""
    as_groups: list[str] = []
    as_user_extra: dict[str, list[str]] = {}


@dataclass(frozen=True)
class Context:
    """A cluster and a user. Each one's paths are relative to the file that defines it."""

    name: str
    cluster: Cluster
    cluster_folder: Path
    user: User
    user_folder: Path


class _Pairing(msgspec.Struct):
    cluster: str = ""
    user: str = ""


class _Entry(msgspec.Struct):
    """A named cluster, context or user. Only those in use are checked, so an odd one stops none."""

    name: str = ""
    cluster: Any = {}
    context: Any = {}
    user: Any = {}


class _File(msgspec.Struct, rename="kebab"):
    current_context: str = ""
    clusters: list[_Entry] = []
    contexts: list[_Entry] = []
    users: list[_Entry] = []


def kubeconfig_paths(options: ClusterOptions) -> list[str]:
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


def service_account_context() -> Context:
    """Returns the context of the pod's own service account. Raises ValueError outside a pod."""
    host, port = (os.environ.get(f"KUBERNETES_SERVICE_{part}", "") for part in ("HOST", "PORT"))
    if not port:
        raise ValueError("KUBERNETES_SERVICE_PORT is not set")
    server = f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"
    cluster = Cluster(server=server, certificate_authority="ca.crt")
    return Context("", cluster, SERVICE_ACCOUNT, User(token_file="token"), SERVICE_ACCOUNT)


def read_context(paths: Sequence[str], name: str | None) -> Context:
    """The named context, or else the current one. Raises ValueError or InputError."""
    absolute = (Path(path).absolute() for path in paths)
    files = {path: file for path in absolute if (file := _read_file(path))}
    if not files:
        raise ValueError("it is empty")
    name = name or next((f.current_context for f in files.values() if f.current_context), None)
    if name is None:
        raise ValueError("it has no current context; pass --context")
    if not (context := _find(files, "context", name, _Pairing)):
        raise ValueError(f"it has no context named {name!r}")
    pairing = context[0]
    if not (cluster := _find(files, "cluster", pairing.cluster, Cluster)):
        raise ValueError(f"it has no cluster named {pairing.cluster!r}, for the context {name!r}")
    user = _find(files, "user", pairing.user, User) or (User(), Path())
    return Context(name, *cluster, *user)


def _read_file(path: Path) -> _File | None:
    data = read_utf8(str(path), MAX_KUBECONFIG_BYTES)
    document = next(read_documents(data, str(path)), None)
    try:
        return msgspec.convert(_without_nulls(document.value), _File) if document else None
    except msgspec.ValidationError as error:
        raise ValueError(
            f"{path.name} is not a kubeconfig, with clusters, contexts and users: {error}"
        ) from None


def _without_nulls(value: Any) -> Any:
    """kubectl writes null for an empty list, and reads any null as an absent key."""
    if isinstance(value, list):
        return [_without_nulls(item) for item in value]
    if isinstance(value, dict):
        return {key: _without_nulls(item) for key, item in value.items() if item is not None}
    return value


def _find(files: dict[Path, _File], kind: str, name: str, into: type[T]) -> tuple[T, Path] | None:
    """The first file that has the name gives the whole entry, and the folder for its paths."""
    for path, file in files.items():
        found = [getattr(entry, kind) for entry in getattr(file, f"{kind}s") if entry.name == name]
        if len(found) > 1:
            raise ValueError(f"{path.name} has more than one {kind} named {name!r}")
        if found:
            try:
                return msgspec.convert(found[0], into), path.parent
            except msgspec.ValidationError as error:
                raise ValueError(f"the {kind} {name!r} is not valid: {error}") from None
    return None
