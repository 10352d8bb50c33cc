"""Finding the policy in a file: bare, or inside a ConfigMap, Helm values or a GitOps object."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from host.errors import InputError
from host.files.reading import MIB, display_name, read_utf8
from host.files.yaml_documents import Document, read_documents, too_many_values
from host.policy.document import API_VERSION, KIND
from webhook_sdk.conform import KeyPath

MAX_POLICY_BYTES = 4 * MIB
MAX_POLICY_VALUES = 100_000

_HELM_KEY = "deschedulerPolicy"
_HELM_TEXT_KEYS = ("values", "valuesContent")
_MENTIONS_POLICY = re.compile(r"[Dd]eschedulerPolicy|descheduler/v1")
_MAX_EMBEDDING = 3


@dataclass(frozen=True)
class Found:
    document: Document
    from_helm: bool = False


def find_policy(path: str) -> Found:
    """The one policy in a file. Raises InputError."""
    name = display_name(path)
    data = read_utf8(path, MAX_POLICY_BYTES)
    documents = list(read_documents(data, name, max_values=MAX_POLICY_VALUES))
    if not documents:
        raise InputError(f"{name}: is empty; a policy starts with apiVersion: {API_VERSION}")
    search = _Search()
    installed = [outer for outer in documents if not _is_uninstall_hook(outer.value)]
    policies = (found for outer in installed for found in search.within(outer, outer.value, (), 0))
    first, second = next(policies, None), next(policies, None)
    if first is None:
        raise InputError(f"{name}:{documents[0].line(())}: {_why_no_policy(documents[0].value)}")
    if second is not None:
        raise InputError(
            f"{name}:{second.document.line(())}: a second policy starts here, after the one at "
            f"line {first.document.line(())}; keep one policy in a file"
        )
    return first


def key_ignoring_case(mapping: dict[str, Any], key: str) -> str:
    return next((written for written in mapping if written.lower() == key.lower()), key)


class _Search:
    """Counts what it visits, since each embedded document has a limit only of its own."""

    def __init__(self) -> None:
        self._visited = 0

    def within(self, document: Document, value: Any, path: KeyPath, depth: int) -> Iterator[Found]:
        self._visited += 1
        if self._visited > MAX_POLICY_VALUES:
            raise InputError(f"{document.name}: {too_many_values(MAX_POLICY_VALUES)}")
        if isinstance(value, list):
            for index, item in enumerate(value):
                yield from self.within(document, item, (*path, index), depth)
        elif isinstance(value, str):
            holds_yaml = bool(path) and (path[-1] in _HELM_TEXT_KEYS or path[-2:-1] == ("data",))
            if holds_yaml and depth < _MAX_EMBEDDING and _MENTIONS_POLICY.search(value):
                for inner in document.embedded(path, MAX_POLICY_VALUES):
                    yield from self.within(inner, inner.value, (), depth + 1)
        elif not isinstance(value, dict):
            return
        elif _is_policy(value):
            yield Found(document.part(*path))
        elif isinstance(value.get(_HELM_KEY), dict):
            policy = document.part(*path, _HELM_KEY)
            version = value.get("deschedulerPolicyAPIVersion") or API_VERSION
            policy.value = {"apiVersion": version, **policy.value}
            yield Found(policy, from_helm=True)
        else:
            for key, item in value.items():
                yield from self.within(document, item, (*path, key), depth)


def _is_uninstall_hook(value: Any) -> bool:
    """The chart's cleanup Job has a policy of its own, which `helm template` prints too."""
    match value:
        case {"metadata": {"annotations": {"helm.sh/hook": "pre-delete" | "post-delete"}}}:
            return True
    return False


def _is_policy(value: dict[str, Any]) -> bool:
    version = value.get(key_ignoring_case(value, "apiVersion"))
    return value.get("kind") == KIND or (
        isinstance(version, str) and version.startswith("descheduler/")
    )


def _why_no_policy(value: Any) -> str:
    if isinstance(value, dict) and "strategies" in value:
        return (
            "apiVersion: this key is required; add apiVersion: descheduler/v1alpha1, "
            "and `descheduler-host convert` will print the current format"
        )
    if isinstance(value, dict) and "profiles" in value:
        return f"apiVersion: must be {API_VERSION}, got {value.get('apiVersion', 'nothing')}"
    return (
        f"holds no policy; expected apiVersion: {API_VERSION}, a ConfigMap that holds such a "
        f"document, or Helm values with {_HELM_KEY}"
    )
