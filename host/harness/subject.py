"""What is under test, registered in a real policy and run by the real pipeline."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any, Literal

from msgspec import to_builtins

from host.cluster.builders import NOW
from host.cluster.case_cluster import key_of
from host.cycle.ledger.stores import MemoryLedger
from host.cycle.report import Eviction, Report
from host.errors import InputError
from host.files.reading import read_utf8
from host.files.yaml_documents import read_documents
from host.harness.objects import Object
from host.harness.pipeline import Host, Post
from host.strategies import UPSTREAM
from host.text import printable
from webhook_sdk import (
    Cause,
    Decision,
    Handover,
    Migration,
    Pod,
    Ranker,
    RankRequest,
    Strategy,
    StrategyRequest,
    Veto,
    evict,
    ranker,
    strategy,
)
from webhook_sdk.functions import Function
from webhook_sdk.selectors import is_subdomain
from webhook_sdk.server import ServerOptions, running
from webhook_sdk.targets import DECORATORS

_RESOURCE = "DeschedulerStrategy"
TEAM = "TeamStrategy"
_GIVEN_COSTS = "GivenCosts"
_POINTS = {"strategy": "deschedule", "veto": "preevictionfilter", "ranker": "sort"}
_UNJUDGED = {
    "placementCheck": False,
    "maxUnavailablePerWorkload": "100%",
    "cooldown": {"enabled": False},
}
_EVERY_POD = {"matchExpressions": [{"key": "descheduler-host.io/none", "operator": "DoesNotExist"}]}
MAX_MANIFEST_BYTES = 2**20

Target = Function | str | Path
Role = Literal["strategy", "veto", "ranker", "handover"]


@strategy("EveryCandidate")
def _every_candidate(request: StrategyRequest) -> list[Decision]:
    """Gives a veto, a ranker or a handover under test some moves to work on."""
    return [evict(pod, "proposed by the harness") for pod in request.candidates]


@dataclass(frozen=True)
class Setting:
    """All that one trial varies."""

    objects: Sequence[Object] = ()
    args: Mapping[str, Any] = field(default_factory=dict)
    webhook: Mapping[str, Any] = field(default_factory=dict)
    evictor: Mapping[str, Any] = field(default_factory=dict)
    now: datetime = NOW
    safety: Mapping[str, Any] = field(default_factory=dict)
    moves: Mapping[str, Any] = field(default_factory=dict)
    # By the pod's short name.
    costs: Mapping[str, float] = field(default_factory=dict)
    cause: Cause = field(default_factory=Cause)
    prices: Mapping[str, Any] = field(default_factory=dict)
    # Whether a strategy that asks to run again is waited for.
    waits: bool = True


@dataclass(frozen=True)
class Subject:
    host: Host
    name: str
    role: Role
    registration: Mapping[str, Any]
    resource: Object | None = None
    function: Function | None = None
    # With a TeamStrategy, the webhook under test serves it and has only a team's rights.
    team: Object | None = None

    def run(self, setting: Setting, post: Post, ledger: MemoryLedger) -> Report:
        """Plans one cycle with the subject enabled. Raises InputError."""

        @ranker(_GIVEN_COSTS)
        def given_costs(request: RankRequest) -> dict[str, float]:
            named = ((pod.uid, short_name(pod)) for pod in request.candidates)
            return {uid: setting.costs[name] for uid, name in named if name in setting.costs}

        objects = [*setting.objects, self.resource] if self.resource else setting.objects
        if self.team:
            spec = {**self.team["spec"], **({"args": setting.args} if setting.args else {})}
            objects = [*(o for o in objects if o.get("kind") != TEAM), {**self.team, "spec": spec}]
        helpers = _every_candidate, given_costs
        return self.host.plan(
            self._policy(setting),
            helpers,
            objects,
            setting.now,
            post,
            ledger,
            cause=setting.cause,
            waits=setting.waits,
        )

    def _policy(self, setting: Setting) -> Object:
        enabled = {"strategy": _every_candidate.name}
        if setting.costs:
            enabled["ranker"] = _GIVEN_COSTS
        configs = [{"name": "DefaultEvictor", "args": setting.evictor}]
        if self.team:
            del enabled["strategy"]
        elif self.role != "handover":  # no profile enables one
            enabled[self.role] = self.name
            configs.insert(0, {"name": self.name, "args": setting.args})
        if self.resource and setting.webhook:
            raise InputError("webhook: a DeschedulerStrategy has no registration; use args")
        plugins = {_POINTS[role]: {"enabled": [name]} for role, name in enabled.items()}
        # The decisions that any other webhook is tested on are made up, and so are not judged.
        safety = {"ledger": "default/ledger", **({} if self.role == "strategy" else _UNJUDGED)}
        return {
            "apiVersion": "descheduler/v1alpha2",
            "minNodes": 1,
            "metricsProviders": [{"source": "KubernetesMetrics"}],
            "safety": {**safety, **setting.safety},
            "moves": setting.moves,
            "prices": setting.prices,
            **({"teamStrategies": {"namespaceSelector": {}}} if self.team else {}),
            "webhooks": [] if self.resource else [self._webhook(setting)],
            "profiles": [{"name": "test", "pluginConfig": configs, "plugins": plugins}],
        }

    def _webhook(self, setting: Setting) -> Object:
        keys: dict[str, Any] = {"mayCloseNodes": True} if setting.moves.get("closeNodes") else {}
        function = self.function
        measured = any(key_of(value)[0] == "NodeMetrics" for value in setting.objects)
        if measured and isinstance(function, Strategy) and function.usage:
            with suppress(ValueError):  # the call itself reports bad args
                query = function.usage(function.parse_args(setting.args))
                if query and query.source == "KubernetesMetrics":
                    keys["usage"] = to_builtins(query)
        if self.role == "handover":
            keys = {"labelSelector": _EVERY_POD, "handover": {"args": setting.args}}
        return {**keys, **self.registration, **setting.webhook, "name": self.name}


@contextmanager
def subject_for(
    target: Target,
    *,
    veto: bool = False,
    ranker: bool = False,
    migration: bool = False,
    handover: bool = False,
    name: str | None = None,
    webhook: Mapping[str, Any] | None = None,
) -> Iterator[Subject]:
    """Yields the function or URL under test as a webhook.

    A function is served on loopback, so that it meets the same wire as in production.
    """
    if not isinstance(target, str) and isinstance(target, Migration) != migration:
        raise TypeError("check_migration is for migration webhooks, and no other check is")
    if veto and ranker:
        raise InputError("a webhook is tested as a veto or as a ranker, not as both")
    if handover and (veto or ranker):
        raise InputError("a handover webhook is neither a veto nor a ranker")
    with Host() as host:
        if isinstance(target, Path):
            resource = _read_resource(str(target))
            yield Subject(host, str(_name(resource)), "strategy", {}, resource)
            return
        if isinstance(target, str):
            registration = {"url": target, "allowInsecureHTTP": True, **(webhook or {})}
            role: Role = "handover" if handover else _role(veto=veto, ranker=ranker)
            yield Subject(host, name or "UnderTest", role, registration)
            return
        if not isinstance(target, Function):
            raise TypeError(f"{target!r} was not made with {DECORATORS}")
        with host.loop.entered(running([target], ServerOptions(shutdown_seconds=0.2))) as url:
            declared: dict[str, Any] = {
                "url": url,
                "annotations": target.annotations,
                "include": target.include,
            }
            if isinstance(target, Strategy) and target.objects:
                declared["objects"] = target.objects
            name = name or (f"Remote{target.name}" if target.name in UPSTREAM else target.name)
            role = _role(veto=isinstance(target, Veto), ranker=isinstance(target, Ranker))
            role = "handover" if isinstance(target, Handover) else role
            yield Subject(host, name, role, {**declared, **(webhook or {})}, function=target)


def _role(*, veto: bool, ranker: bool) -> Role:
    return "veto" if veto else "ranker" if ranker else "strategy"


def read_team(path: str) -> Object | None:
    """Gives the TeamStrategy if the path names a manifest that has one. Raises InputError."""
    if not path.endswith((".yaml", ".yml", ".json")) or not Path(path).is_file():
        return None
    if Path(path).stat().st_size > MAX_MANIFEST_BYTES:
        return None
    values = (d.value for d in read_documents(read_utf8(path, MAX_MANIFEST_BYTES), path))
    found = [v for v in values if isinstance(v, dict) and v.get("kind") == TEAM]
    if found[1:] or not all(
        isinstance(v.get(k), dict) for v in found for k in ("metadata", "spec")
    ):
        raise InputError(f"{path}: expected one {TEAM}, with metadata and a spec")
    return next(iter(found), None)


def _read_resource(path: str) -> Object:
    values = (
        document.value for document in read_documents(read_utf8(path, MAX_MANIFEST_BYTES), path)
    )
    found = [v for v in values if isinstance(v, dict) and v.get("kind") == _RESOURCE]
    if len(found) != 1:
        raise InputError(
            f"{path}: expected one {_RESOURCE}, found {len(found)}; "
            "what to test comes first: --url URL, MODULE:FUNCTION or a resource's file"
        )
    if not isinstance(name := _name(found[0]), str) or not is_subdomain(name):
        raise InputError(f"{path}: metadata.name: expected a lower-case name, such as old-pods")
    return found[0]


def _name(value: Object) -> object:
    metadata = value.get("metadata")
    return metadata.get("name") if isinstance(metadata, Mapping) else "with no name"


def short_name(entry: Eviction | Pod) -> str:
    """The namespace is left out where it is `default`."""
    return (
        f"{entry.namespace}/{entry.name}".removeprefix("default/")
        if entry.name
        else f"UID {entry.uid}"
    )


@dataclass(frozen=True)
class Check:
    """The result of one case, replay or protocol check. It passed if it has no faults."""

    title: str
    faults: list[str]
    note: str = ""

    def __str__(self) -> str:
        lines = [
            f"{'FAIL' if self.faults else 'ok  '} {self.title}{self.note and f' ({self.note})'}"
        ]
        lines += [f"       {fault}" for fault in self.faults[:20]]
        if self.faults[20:]:
            lines.append(f"       and {len(self.faults) - 20:,} more")
        return "\n".join(printable(line) for line in lines)
