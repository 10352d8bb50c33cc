"""The other kinds that a policy lets a strategy see, and how their objects are cut down."""

import re
from collections.abc import Sequence
from typing import Annotated, Any

from msgspec import Meta

from host.cluster.annotations import may_hold_manifest
from host.cluster.objects import LEDGER_KEY
from webhook_sdk import Args, ArgumentError

_IDENTITY = "metadata.name", "metadata.namespace", "metadata.uid", "metadata.labels"
_CONTAINERS = "containers", "initContainers", "ephemeralContainers"
# No strategy sees these keys, in any kind and at any depth. Each pair is a parent key and its
# child.
_WITHHELD = frozenset((
    ("metadata", "managedFields"),
    ("env", "value"),
    ("httpHeaders", "value"),
    ("exec", "command"),
    *((parent, key) for parent in _CONTAINERS for key in ("command", "args")),
    # OpenShift copies a token into this annotation of a Secret.
    ("annotations", "openshift.io/token-secret.value"),
    # The ledger holds the state of other strategies, and names pods of every namespace.
    ("data", LEDGER_KEY),
))  # fmt: skip
# Anyone who can write a custom resource can nest it deeper than a strategy's parser goes.
_DEEPEST = 50
_NOTHING: Any = object()

FieldPath = Annotated[
    str,
    Meta(
        pattern=r"^[A-Za-z]([-\w./]{0,500}\w)?$",
        title="keys joined by dots, such as status.conditions.type",
    ),
]


class ObjectGrant(Args, frozen=True, kw_only=True):
    """A kind of object, and what a strategy may see of it."""

    api_version: Annotated[
        str,
        Meta(
            pattern=r"^([a-z0-9][-a-z0-9.]{0,252}/)?v[0-9][a-z0-9]{0,20}$",
            title="an API version, such as v1 or autoscaling/v2",
        ),
    ]
    """The `apiVersion` of the objects."""
    kind: Annotated[
        str, Meta(pattern=r"^[A-Z][A-Za-z0-9]{0,62}$", title="a kind, such as ConfigMap")
    ]
    """Their `kind`."""
    resource: Annotated[
        str, Meta(pattern=r"^([a-z][-a-z0-9]{0,62})?$", title="a lower-case plural")
    ] = ""
    """The plural, as RBAC spells it. By default it is the kind in lower case, with `es` after s, x,
    z, ch or sh, with `ies` in place of a y that follows a consonant, and otherwise with `s`.
    `endpoints` stays as it is."""
    fields: Annotated[tuple[FieldPath, ...], Meta(max_length=100)] = ()
    """What to send besides the name, namespace, UID and labels, such as `spec.minReplicas`. A path
    goes on into each item of a list. Of a Secret, only `metadata` can be had."""

    def __post_init__(self) -> None:
        for path in self.fields:
            if self.is_secret and path.partition(".")[0] != "metadata":
                raise ArgumentError("fields", f"{path}: only the metadata of a Secret is read")
            if any(f".{parent}.{key}." in f".{path}." for parent, key in _WITHHELD):
                raise ArgumentError("fields", f"{path}: it is never sent, as it may hold secrets")

    @property
    def plural(self) -> str:
        if self.resource or self.kind == "Endpoints":
            return self.resource or "endpoints"
        name = self.kind.lower()
        if re.search(r"[^aeiou]y$", name):
            return f"{name[:-1]}ies"
        return f"{name}es" if name.endswith(("s", "x", "z", "ch", "sh")) else f"{name}s"

    @property
    def resource_name(self) -> str:
        """The resource's name, as RBAC and kubectl spell it."""
        return f"{self.plural}.{self.api_version.rpartition('/')[0]}".removesuffix(".")

    @property
    def is_secret(self) -> bool:
        """The API server goes by the plural, and a snapshot file by the kind."""
        return "/" not in self.api_version and (self.plural == "secrets" or self.kind == "Secret")


class Grant(ObjectGrant, frozen=True, kw_only=True):
    """A grant with the namespaces of its registration."""

    included: tuple[str, ...] = ()
    excluded: tuple[str, ...] = ()

    def shows(self, namespace: str, name: str) -> bool:
        """Says whether the grant covers an object.

        An object that is in no namespace is shown, unless it is a namespace itself.
        """
        if self.resource_name == "namespaces":
            namespace = name
        if namespace and self.included:
            return namespace in self.included
        return not namespace or namespace not in self.excluded

    def cut(self, value: dict[str, Any]) -> dict[str, Any]:
        return dict(_picked(value, (*_IDENTITY, *self.fields), "", 0))

    def covers(self, other: "Grant") -> bool:
        """Whether it shows all that the other does."""
        if (self.api_version, self.kind) != (other.api_version, other.kind):
            return False
        paths = tuple(f"{path}." for path in (*_IDENTITY, *self.fields))
        if not all(f"{path}.".startswith(paths) for path in other.fields):
            return False
        if other.included:
            return all(self.shows(name, name) for name in other.included)
        return not self.included and set(self.excluded) <= set(other.excluded)


def _picked(value: Any, paths: Sequence[str] | None, parent: str, depth: int) -> Any:
    """Keeps only the `paths` of a value, or all of it with None. A key may hold dots."""
    if not isinstance(value, dict | list | tuple):
        return value if paths is None else _NOTHING
    if depth == _DEEPEST:
        return None
    if not isinstance(value, dict):
        items = (_picked(item, paths, parent, depth + 1) for item in value)
        return [item for item in items if item is not _NOTHING]
    kept = {}
    for key, item in value.items():
        below = None
        if paths is not None and key not in paths:
            start = f"{key}."
            if not (below := [path[len(start) :] for path in paths if path.startswith(start)]):
                continue
        picked = (
            _NOTHING if _withholds(value, parent, key) else _picked(item, below, key, depth + 1)
        )
        if picked is not _NOTHING:
            kept[str(key)] = picked
    return kept


def _withholds(mapping: dict[str, Any], parent: str, key: str) -> bool:
    if parent == "annotations" and may_hold_manifest(str(key), str(mapping[key])):
        return True
    # Some kinds carry whole manifests for another cluster.
    in_secret = key in ("data", "stringData") and mapping.get("kind") == "Secret"
    return in_secret or (parent, key) in _WITHHELD
