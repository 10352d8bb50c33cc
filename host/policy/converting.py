"""From a v1alpha1 policy to the equivalent v1alpha2 one."""

import copy
from pathlib import Path
from typing import Any

import yaml

from host.errors import InputError
from host.files.yaml_documents import Document
from host.files.yaml_scalars import resolve_plain
from host.policy.catalog import Catalog
from host.policy.document import API_VERSION, KIND
from host.policy.evictor_args import DEFAULT_EVICTOR
from host.policy.loading import build_policy, located, old_format_key
from host.policy.unwrapping import find_policy
from host.strategies import UPSTREAM
from webhook_sdk.conform import KeyPath, Problem, suggest

_KEPT = (
    "nodeSelector",
    "maxNoOfPodsToEvictPerNode",
    "maxNoOfPodsToEvictPerNamespace",
    "maxNoOfPodsToEvictTotal",
)
_EVICTOR_SWITCHES = (
    "evictFailedBarePods",
    "evictLocalStoragePods",
    "evictSystemCriticalPods",
    "evictDaemonSetPods",
    "ignorePvcPods",
)
_PRIORITY = {"thresholdPriority": "value", "thresholdPriorityClassName": "name"}
_SCOPE = ("namespaces", "labelSelector")
_THRESHOLDS = "nodeResourceUtilizationThresholds"
# By strategy: the params that become args as they are, the section whose keys do, and those keys.
_PARAMS: dict[str, tuple[tuple[str, ...], str, tuple[str, ...]]] = {
    "PodLifeTime": (
        (*_SCOPE, "maxPodLifeTimeSeconds"),
        "podLifeTime",
        ("maxPodLifeTimeSeconds", "states", "podStatusPhases"),
    ),
    "RemoveFailedPods": (
        _SCOPE,
        "failedPods",
        ("excludeOwnerKinds", "minPodLifetimeSeconds", "reasons", "includingInitContainers"),
    ),
    "RemovePodsHavingTooManyRestarts": (
        _SCOPE,
        "podsHavingTooManyRestarts",
        ("podRestartThreshold", "includingInitContainers"),
    ),
    "RemovePodsViolatingNodeTaints": (
        (*_SCOPE, "includePreferNoSchedule", "excludedTaints", "includedTaints"),
        "",
        (),
    ),
    "RemovePodsViolatingNodeAffinity": ((*_SCOPE, "nodeAffinityType"), "", ()),
    "RemovePodsViolatingInterPodAntiAffinity": (_SCOPE, "", ()),
    "RemoveDuplicates": (("namespaces",), "removeDuplicates", ("excludeOwnerKinds",)),
    "RemovePodsViolatingTopologySpreadConstraint": ((*_SCOPE, "includeSoftConstraints"), "", ()),
    "LowNodeUtilization": (
        ("namespaces",),
        _THRESHOLDS,
        ("thresholds", "targetThresholds", "numberOfNodes", "useDeviationThresholds"),
    ),
    "HighNodeUtilization": (("namespaces",), _THRESHOLDS, ("thresholds", "numberOfNodes")),
}


def convert_policy(path: str, catalog: Catalog) -> tuple[str, list[str]]:
    """The converted policy as YAML, and warnings. Raises InputError."""
    found = find_policy(path)
    source, converted, notes = found.document, found.document, []
    if old_format_key(source):
        converter = _Converter(source)
        converted, notes = converter.convert(), converter.warnings
        if found.from_helm:
            notes.append(
                Problem((), "strategies that the chart enables by default are not known here")
            )
    else:
        notes.append(Problem((), f"this policy is already {API_VERSION}"))
    policy = build_policy(converted, catalog, Path(path).parent)
    return yaml_text(converted.value), [*located(source, notes), *policy.warnings]


def yaml_text(value: Any, *, compact: bool = False) -> str:
    """Writes the value as YAML. With `compact`, each innermost map or list is on one line."""
    style = None if compact else False
    return yaml.dump(
        value, Dumper=_Dumper, sort_keys=False, allow_unicode=True, default_flow_style=style
    )


class _Dumper(yaml.SafeDumper):
    """Quotes the strings that Kubernetes' YAML, unlike PyYAML's, reads as something else."""

    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_scalar(self, tag: str, value: Any, style: str | None = None) -> yaml.ScalarNode:
        misread = tag.endswith(":str") and resolve_plain(value) != value
        return super().represent_scalar(tag, value, '"' if misread else style)


class _Converter:
    def __init__(self, source: Document) -> None:
        self._source = source
        self._lines: dict[KeyPath, int] = {(): source.line(())}
        self.warnings = [
            Problem(p, "this key is repeated; the last one wins") for p in source.repeated_keys
        ]

    def convert(self) -> Document:
        """Errors in the result point at the lines of the original."""
        if self._source.value.get("profiles"):
            raise self._error(("profiles",), "a policy has profiles or strategies; remove one")
        known = ("apiVersion", "kind", "strategies", *_KEPT, *_EVICTOR_SWITCHES)
        top = self._read(self._source.value, (), known)
        switches = {key: top[key] for key in _EVICTOR_SWITCHES if top.get(key, False) is not False}
        profiles: list[dict[str, Any]] = []
        for name, entry in self._mapping(top.get("strategies", {}), ("strategies",)).items():
            path = ("strategies", name)
            settings = self._read(entry or {}, path, ("enabled", "weight", "params"))
            if not isinstance(enabled := settings.get("enabled", False), bool):
                raise self._error((*path, "enabled"), "expected true or false")
            if enabled and name not in _PARAMS:
                raise self._error(path, f"unknown strategy; {suggest(name, _PARAMS)}")
            if enabled:
                self._lines["profiles", len(profiles)] = self._source.line(path)
                profiles.append(self._profile(name, settings.get("params", {}), switches))
        kept = {key: top[key] for key in _KEPT if key in top}
        self._lines |= {(key,): self._source.line((key,)) for key in kept}
        value = {"apiVersion": API_VERSION, "kind": KIND, **kept, "profiles": profiles}
        return Document(self._source.name, value, self._lines)

    def _profile(self, name: str, written: Any, switches: dict[str, Any]) -> dict[str, Any]:
        """Priority and nodeFit were set by strategy, so each needs a profile of its own."""
        path = ("strategies", name, "params")
        direct, section, section_keys = _PARAMS[name]
        known = (*direct, *_PRIORITY, "nodeFit", *filter(None, [section]))
        params = self._read(written, path, known)
        args = {key: params[key] for key in direct if key in params}
        args |= self._read(params.get(section, {}), (*path, section), section_keys)
        evictor = copy.copy(switches)
        if threshold := {
            new: params[old] for old, new in _PRIORITY.items() if params.get(old, "") != ""
        }:
            evictor["priorityThreshold"] = threshold
        if params.get("nodeFit") and name == "PodLifeTime":
            self.warnings.append(
                Problem((*path, "nodeFit"), "dropped: it had no effect on PodLifeTime")
            )
        elif params.get("nodeFit"):
            evictor["nodeFit"] = params["nodeFit"]
        configs = [{"name": DEFAULT_EVICTOR, "args": evictor}] if evictor else []
        return {
            "name": f"strategy-{name}-profile",
            "pluginConfig": [*configs, {"name": name, "args": _renamed(args, section)}],
            "plugins": {UPSTREAM[name].extension_point: {"enabled": [name]}},
        }

    def _read(self, value: Any, path: KeyPath, known: tuple[str, ...]) -> dict[str, Any]:
        spelling = {key.lower(): key for key in known}
        found = {}
        for key, item in self._mapping(value, path).items():
            if key.lower() not in spelling:
                message = f"dropped: it had no effect here; {suggest(key, known)}"
                self.warnings.append(Problem((*path, key), message))
            elif item is not None:
                found[spelling[key.lower()]] = item
        return found

    def _mapping(self, value: Any, path: KeyPath) -> dict[str, Any]:
        if not isinstance(value, dict):
            raise self._error(path, "expected a mapping")
        return value

    def _error(self, path: KeyPath, message: str) -> InputError:
        return InputError(self._source.locate(Problem(path, message)))


def _renamed(args: dict[str, Any], section: str) -> dict[str, Any]:
    if section == _THRESHOLDS and "namespaces" in args:
        args["evictableNamespaces"] = args.pop("namespaces")
    if (soft := args.pop("includeSoftConstraints", False)) is not False:
        args["constraints"] = ["DoNotSchedule", "ScheduleAnyway"] if soft is True else soft
    if phases := args.pop("podStatusPhases", None):
        states = args.get("states", [])
        both_lists = isinstance(phases, list) and isinstance(states, list)
        args["states"] = [*phases, *states] if both_lists else phases
    return args
