"""A DeschedulerStrategy resource as a strategy: its CEL expression is asked about each pod."""

import re
import time
from collections.abc import Mapping
from datetime import datetime
from functools import lru_cache
from typing import Any

from cel_expr_python import cel
from cel_expr_python.ext import ext_optional
from msgspec import Struct

from host.cluster.objects import StrategyResource
from host.errors import StrategyError
from host.policy.resource_spec import ResourceSpec
from host.text import counted
from webhook_sdk import Node, Plan, Pod, Strategy, StrategyRequest, evict, strategy
from webhook_sdk.conform import ConformError, conform, suggest

# The runtime itself stops at 32 levels of nesting and 10,000 iterations. But each `map` can
# multiply the size of a value in a single step, so a chain of them could exhaust memory.
MAX_MAPS = 2

_STRING = r'''(?s:[rR](?:""".*?"""|\'\'\'.*?\'\'\'|"[^"]*"|'[^']*')'''
_STRING += (
    r'''|"""(?:\\.|[^\\])*?"""|\'\'\'(?:\\.|[^\\])*?\'\'\'|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')'''
)
_NOT_CODE = re.compile(rf"{_STRING}|//[^\n]*")
_VIEW = cel.Type.Map(cel.Type.STRING, cel.Type.DYN)


def compile_resource(resource: StrategyResource) -> Strategy:
    """Raises StrategyError."""
    try:
        spec = conform(resource.spec, ResourceSpec, ("spec",))
    except ConformError as error:
        raise StrategyError(str(error)) from None
    condition = _compile(spec.when)

    @strategy(resource.metadata.name)
    def choose(request: StrategyRequest) -> Plan:
        plan, failures = Plan(request), []
        deadline = time.monotonic() + request.timeout_seconds
        nodes = {node.name: condition.node_value(node) for node in request.nodes}
        for pod in spec.pod_filter.within(request.candidates):
            if time.monotonic() > deadline:
                raise StrategyError("spec.when took longer than its timeout")
            try:
                if condition.holds(pod, nodes[pod.node], request.now):
                    plan.decisions.append(evict(pod, spec.reason or spec.when, intent=spec.intent))
            except ValueError as error:
                failures.append(f"{pod.namespace}/{pod.name}: {error}")
        if failures:
            plan.warn(
                f"spec.when failed for {counted(len(failures), 'pod')}, not chosen; {failures[0]}"
            )
        return plan

    return choose


class _Condition:
    def __init__(self, text: str) -> None:
        if len(re.findall(r"\b(map|optMap|optFlatMap)\b", text)) > MAX_MAPS:
            raise StrategyError(f"spec.when may use map at most {MAX_MAPS} times")
        variables = {"pod": _VIEW, "node": _VIEW, "now": cel.Type.TIMESTAMP}
        # The expression holds on to its environment's descriptors, so keep that alive too.
        self._environment = cel.NewEnv(variables=variables, extensions=[ext_optional.ExtOptional()])
        try:
            self._expression = self._environment.compile(text)
        except RuntimeError as error:
            raise StrategyError(f"spec.when does not compile: {_cause(error)}") from None
        if (gives := self._expression.return_type()) not in (cel.Type.BOOL, cel.Type.DYN):
            raise StrategyError(f"spec.when must give true or false, not {gives.name()}")
        code = _NOT_CODE.sub('""', text)
        self._pod_fields = _fields_used(code, "pod", Pod)
        self._node_fields = _fields_used(code, "node", Node)

    def node_value(self, node: Node) -> dict[str, Any]:
        return {key: _plain(getattr(node, name)) for key, name in self._node_fields.items()}

    def holds(self, pod: Pod, node: dict[str, Any], now: datetime) -> bool:
        """Raises ValueError, as for a label that this pod lacks."""
        value = {key: _plain(getattr(pod, name)) for key, name in self._pod_fields.items()}
        try:
            result = self._expression.eval(data={"pod": value, "node": node, "now": now})
        except RuntimeError as error:
            raise ValueError(_cause(error)) from None
        if result.type() == cel.Type.ERROR:
            raise ValueError(_cause(result.value()))
        if result.type() != cel.Type.BOOL:
            raise ValueError(f"it gave {result.type().name()}, not true or false")
        return bool(result.value())


_compile = lru_cache(maxsize=64)(_Condition)


def _fields_used(code: str, variable: str, view: type[Struct]) -> dict[str, str]:
    """Wire names and attributes. Converting only these is many times faster than a whole view."""
    fields = dict(zip(view.__struct_encode_fields__, view.__struct_fields__, strict=True))
    used = re.findall(rf"(?<![.?\w]){variable}\b(?:\s*\.\??\s*(\w++)(?!\s*\())?", code)
    for key in filter(None, used):
        if key not in fields:
            raise StrategyError(
                f"spec.when does not compile: {variable} has no field {key}; {suggest(key, fields)}"
            )
    return fields if "" in used else {key: fields[key] for key in used}


def _plain(value: Any) -> Any:
    if isinstance(value, Struct):
        pairs = zip(value.__struct_encode_fields__, value.__struct_fields__, strict=True)
        return {key: _plain(getattr(value, name)) for key, name in pairs}
    if isinstance(value, tuple):
        return [_plain(item) for item in value]
    return dict(value) if isinstance(value, Mapping) else value


def _cause(error: object) -> str:
    first_line = str(error).partition("\n")[0]
    return re.sub(r"^[A-Z_]+: (ERROR: <input>:)?| \[[A-Z_]+\]$", "", first_line)
