"""A DeschedulerStrategy resource as a strategy: its CEL expression is asked about each pod."""

import re
import time
from collections.abc import Callable, Mapping
from datetime import datetime
from functools import lru_cache
from typing import Any

from cel_expr_python import cel
from cel_expr_python.ext import ext_optional
from msgspec import Struct, to_builtins

from host.cluster.objects import StrategyResource
from host.errors import StrategyError
from host.policy.resource_spec import ResourceSpec
from host.text import counted
from webhook_sdk import Node, Pod, StrategyRequest, StrategyResponse, evict
from webhook_sdk.conform import ConformError, conform, suggest
from webhook_sdk.wire import API_VERSION

# The runtime itself stops at 32 levels of nesting and 10,000 iterations. But each loop can name
# a value and multiply its size in a single step, so a chain or nest of them could exhaust memory.
MAX_MAPS = 2
MAX_LOOP_DEPTH = 3
MAX_ADDITIONS = 16

_STRING = r'''(?s:[rR](?:""".*?"""|\'\'\'.*?\'\'\'|"[^"]*"|'[^']*')'''
_STRING += (
    r'''|"""(?:\\.|[^\\])*?"""|\'\'\'(?:\\.|[^\\])*?\'\'\'|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')'''
)
_NOT_CODE = re.compile(rf"{_STRING}|//[^\n]*")
_MAP = r"\b(?:map|optMap|optFlatMap)\s*\("
_LOOP_OR_BRACKET = re.compile(rf"{_MAP}|\b(?:all|exists|exists_one|filter)\s*\(|[()]")
_VIEW = cel.Type.Map(cel.Type.STRING, cel.Type.DYN)
# The runtime takes a time only where one is declared, so the views hold RFC 3339 text, as on the
# wire. The one time that is never null is declared too: CEL prefers the longest declared name.
_TIMES = ("now", "pod.createdAt")


def compile_resource(resource: StrategyResource) -> Callable[[StrategyRequest], StrategyResponse]:
    """Raises StrategyError."""
    try:
        spec = conform(resource.spec, ResourceSpec, ("spec",))
    except ConformError as error:
        raise StrategyError(str(error)) from None
    condition = _compile(spec.when)

    def choose(request: StrategyRequest) -> StrategyResponse:
        chosen, failures = [], []
        deadline = time.monotonic() + request.timeout_seconds
        nodes = {node.name: condition.node_value(node) for node in request.nodes}
        for pod in spec.pod_filter.within(request.candidates):
            if time.monotonic() > deadline:
                raise StrategyError("spec.when took longer than its timeout")
            try:
                if condition.holds(pod, nodes[pod.node], request.now):
                    chosen.append(evict(pod, spec.reason or spec.when, intent=spec.intent))
            except ValueError as error:
                failures.append(f"{pod.namespace}/{pod.name}: {error}")
        failed = f"spec.when failed for {counted(len(failures), 'pod')}, not chosen"
        return StrategyResponse(
            api_version=API_VERSION,
            kind="StrategyResponse",
            uid=request.uid,
            evictions=tuple(chosen),
            warnings=(f"{failed}; {failures[0]}",) if failures else None,
        )

    return choose


class _Condition:
    def __init__(self, text: str) -> None:
        variables = {"pod": _VIEW, "node": _VIEW} | dict.fromkeys(_TIMES, cel.Type.TIMESTAMP)
        # The expression holds on to its environment's descriptors, so keep that alive too.
        self._environment = cel.NewEnv(variables=variables, extensions=[ext_optional.ExtOptional()])
        try:
            self._expression = self._environment.compile(text)
        except RuntimeError as error:
            raise StrategyError(f"spec.when does not compile: {_cause(error)}") from None
        if (gives := self._expression.return_type()) not in (cel.Type.BOOL, cel.Type.DYN):
            raise StrategyError(f"spec.when must give true or false, not {gives.name()}")
        code = _NOT_CODE.sub(lambda found: " " if found[0].startswith("//") else '""', text)
        _check_growth(code)
        self._pod_fields = _fields_used(code, "pod", Pod)
        self._node_fields = _fields_used(code, "node", Node)

    def node_value(self, node: Node) -> dict[str, Any]:
        return {key: _plain(getattr(node, name)) for key, name in self._node_fields.items()}

    def holds(self, pod: Pod, node: dict[str, Any], now: datetime) -> bool:
        """Raises ValueError, as for a label that this pod lacks."""
        value = {key: _plain(getattr(pod, name)) for key, name in self._pod_fields.items()}
        data = {"pod": value, "node": node, "now": now, "pod.createdAt": pod.created_at}
        try:
            result = self._expression.eval(data=data)
        except RuntimeError as error:
            raise ValueError(_cause(error)) from None
        if result.type() == cel.Type.ERROR:
            raise ValueError(_cause(result.value()))
        if result.type() != cel.Type.BOOL:
            raise ValueError(f"it gave {result.type().name()}, not true or false")
        return bool(result.value())


_compile = lru_cache(maxsize=64)(_Condition)


def _check_growth(code: str) -> None:
    if len(re.findall(_MAP, code)) > MAX_MAPS:
        raise StrategyError(f"spec.when may use map at most {MAX_MAPS} times")
    if code.count("+") > MAX_ADDITIONS:
        raise StrategyError(f"spec.when may use + at most {MAX_ADDITIONS} times")
    opened: list[bool] = []
    for token in _LOOP_OR_BRACKET.findall(code):
        opened = opened[:-1] if token == ")" else [*opened, token != "("]
        if sum(opened) > MAX_LOOP_DEPTH:
            raise StrategyError(f"spec.when may nest loops at most {MAX_LOOP_DEPTH} deep")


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
    if isinstance(value, datetime):
        return to_builtins(value)
    if isinstance(value, tuple):
        return [_plain(item) for item in value]
    return dict(value) if isinstance(value, Mapping) else value


def _cause(error: object) -> str:
    first_line = str(error).partition("\n")[0]
    cause = re.sub(r"^[A-Z_]+: (ERROR: <input>:)?| \[[A-Z_]+\]$", "", first_line)
    mixed = "overload" in cause and "timestamp" in cause and "string" in cause
    return f"{cause}; put timestamp(...) around the time" if mixed else cause
