"""A DeschedulerStrategy resource as a strategy: its CEL expression is asked about each pod."""

import math
import pickle
import re
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

from msgspec import Struct, to_builtins

from host.cluster.objects import StrategyResource
from host.errors import StrategyError
from host.policy.resource_spec import ResourceSpec, missing_cel
from host.policy.webhooks import ResourceArgs
from host.strategies.pods import found
from host.text import counted
from host.threads import Stop, in_daemon_thread
from webhook_sdk import Node, Pod, StrategyRequest, StrategyResponse, evict
from webhook_sdk.conform import ConformError, conform, suggest
from webhook_sdk.wire import API_VERSION

MAX_MEMORY_MIB = 128
# These refuse the usual runaway expressions at once. The timeout and the memory bound all others.
MAX_MAPS = 2
MAX_LOOP_DEPTH = 3
MAX_ADDITIONS = 16

_PROGRAM = Path(__file__).with_name("expression_process.py")
_PODS_IN_A_MESSAGE = 100
# This stands in for the node of a pod that has none. It is ready, so that `!node.ready` does not
# choose such pods.
_NO_NODE = Node(name="")
_STRING = r'''(?s:[rR](?:""".*?"""|\'\'\'.*?\'\'\'|"[^"]*"|'[^']*')'''
_STRING += (
    r'''|"""(?:\\.|[^\\])*?"""|\'\'\'(?:\\.|[^\\])*?\'\'\'|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')'''
)
_NOT_CODE = re.compile(rf"{_STRING}|//[^\n]*")
_MAP = r"\b(?:map|optMap|optFlatMap)\s*\("
_LOOP_OR_BRACKET = re.compile(rf"{_MAP}|\b(?:all|exists|exists_one|filter)\s*\(|[()]")

_Ask = Callable[[object], Any]


def run_resource(
    resource: StrategyResource, request: StrategyRequest, stop: Stop
) -> StrategyResponse:
    """Evaluates a DeschedulerStrategy's expression, and leaves nothing running.

    Raises StrategyError, TimeoutError or StoppedError.
    """
    if cause := missing_cel():
        raise StrategyError(cause)
    try:
        spec = conform(resource.spec, ResourceSpec, ("spec",))
    except ConformError as error:
        raise StrategyError(str(error)) from None
    _check_intent(spec, conform(request.args, ResourceArgs))
    with _expression_process(request.timeout_seconds) as ask:
        choosing = in_daemon_thread(lambda: _choose(spec, request, ask))
        return stop.wait_for(choosing, request.timeout_seconds)


def _check_intent(spec: ResourceSpec, args: ResourceArgs) -> None:
    if spec.intent not in args.allowed_intents:
        raise StrategyError(
            f"spec.intent: the policy does not allow {spec.intent}; "
            f"its allowedIntents for this resource are {', '.join(args.allowed_intents)}"
        )


@contextmanager
def _expression_process(timeout: float) -> Iterator[_Ask]:
    alarm = min(math.ceil(timeout) + 5, 2**31 - 1)
    # With -P, the modules beside the program cannot hide those of Python.
    command = [sys.executable, "-P", str(_PROGRAM), str(alarm), str(MAX_MEMORY_MIB << 20)]
    try:
        process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,  # Ctrl-C is for the host to handle
        )
    except OSError as error:
        raise StrategyError(f"the process for spec.when cannot be started: {error}") from None
    with suppress(BrokenPipeError), process:
        try:
            yield partial(_ask, process)
        finally:
            process.kill()


def _ask(process: subprocess.Popen[bytes], message: object) -> Any:
    assert process.stdin
    assert process.stdout
    try:
        pickle.dump(message, process.stdin)
        process.stdin.flush()
        return pickle.load(process.stdout)
    except (OSError, EOFError, pickle.UnpicklingError):
        raise StrategyError(
            f"the process for spec.when ended with status {process.wait()}; "
            f"it may need more than its limit of {MAX_MEMORY_MIB} MiB of memory"
        ) from None


def _choose(spec: ResourceSpec, request: StrategyRequest, ask: _Ask) -> StrategyResponse:
    chosen, failures, asked = [], [], 0
    for pod, answer in _answers(spec, request, ask):
        asked += 1
        if isinstance(answer, str):
            failures.append(f"{pod.namespace}/{pod.name}: {answer}")
        elif answer:
            chosen.append(evict(pod, spec.reason or spec.when, intent=spec.intent))
    failed = f"spec.when failed for {counted(len(failures), 'pod')}, not chosen"
    return StrategyResponse(
        api_version=API_VERSION,
        kind="StrategyResponse",
        uid=request.uid,
        evictions=tuple(chosen),
        warnings=(f"{failed}; {failures[0]}",) if failures else None,
        summary=found(len(chosen), asked, "candidates in scope for which spec.when is true"),
    )


def _answers(
    spec: ResourceSpec, request: StrategyRequest, ask: _Ask
) -> Iterator[tuple[Pod, bool | str]]:
    """Yields each pod with whether the expression holds for it, or with the error."""
    if fault := ask((spec.when, request.now)):
        raise StrategyError(f"spec.when {fault}")
    code = _NOT_CODE.sub(lambda match: " " if match[0].startswith("//") else '""', spec.when)
    _check_growth(code)
    pod_fields, node_fields = _fields_used(code, "pod", Pod), _fields_used(code, "node", Node)
    nodes = {node.name: _view(node, node_fields) for node in (*request.nodes, _NO_NODE)}
    waiting = (pod for pod in request.pending_pods if not pod.refusal)
    pods = spec.pod_filter.within((*request.candidates, *waiting))
    for start in range(0, len(pods), _PODS_IN_A_MESSAGE):
        some = pods[start : start + _PODS_IN_A_MESSAGE]
        message = [(_view(pod, pod_fields), pod.created_at, nodes[pod.node]) for pod in some]
        yield from zip(some, ask(message), strict=True)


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


def _view(value: Pod | Node, fields: dict[str, str]) -> dict[str, Any]:
    return {key: _plain(getattr(value, name)) for key, name in fields.items()}


def _plain(value: Any) -> Any:
    if isinstance(value, Struct):
        pairs = zip(value.__struct_encode_fields__, value.__struct_fields__, strict=True)
        return {key: _plain(getattr(value, name)) for key, name in pairs}
    if isinstance(value, datetime):
        return to_builtins(value)
    if isinstance(value, tuple):
        return [_plain(item) for item in value]
    return dict(value) if isinstance(value, Mapping) else value
