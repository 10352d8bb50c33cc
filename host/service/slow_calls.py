"""Waiting for a slow strategy or ranker, so that an urgent run can go first meanwhile."""

import contextvars
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from dataclasses import dataclass
from typing import Any, NamedTuple

from host.cycle.ports import Caller, Reply
from host.errors import PreemptedError
from host.policy.model import Step
from host.threads import in_daemon_thread
from webhook_sdk import RankResponse, StrategyRequest, StrategyResponse
from webhook_sdk.wire import Request

# A call that is quicker than this is simply waited for.
GRACE_SECONDS = 0.2
POLL_SECONDS = 0.02


class _Call(NamedTuple):
    requests: Sequence[Request]
    replies: Future[list[Any]]
    began: float


class SlowCalls:
    """Keeps one run's calls going while it makes way, so that their replies are not lost."""

    def __init__(self) -> None:
        self._left: dict[tuple[Step, str], _Call] = {}

    def around(self, caller: Caller, must_yield: Callable[[], bool], max_age: float) -> Caller:
        """Wraps a caller so that it yields. A reply over `max_age` seconds old is not used."""
        return _YieldingCaller(caller, must_yield, max_age, self._left)


@dataclass(frozen=True)
class _YieldingCaller:
    caller: Caller
    must_yield: Callable[[], bool]
    max_age: float
    left: dict[tuple[Step, str], _Call]

    def call(self, step: Step, requests: Sequence[Request], kind: type[Reply]) -> list[Reply]:
        """Returns the replies. Raises PreemptedError for an urgent run, or StrategyError."""
        if not issubclass(kind, StrategyResponse | RankResponse):
            # Any other call is part of a move, and is not interrupted.
            return self.caller.call(step, requests, kind)
        key = step, requests[0].profile
        if key in self.left:
            call = self._finished(key)
            is_recent = time.monotonic() - call.began < self.max_age
            if is_recent and _still_answers(call, requests):
                return call.replies.result()
        context = contextvars.copy_context()  # The context holds the span of the trace.
        replies = in_daemon_thread(lambda: context.run(self.caller.call, step, requests, kind))
        self.left[key] = _Call(requests, replies, time.monotonic())
        return self._finished(key).replies.result()

    def _finished(self, key: tuple[Step, str]) -> _Call:
        call = self.left[key]
        while not wait([call.replies], POLL_SECONDS).done:
            if time.monotonic() > call.began + GRACE_SECONDS and self.must_yield():
                raise PreemptedError
        return self.left.pop(key)


def _still_answers(call: _Call, requests: Sequence[Request]) -> bool:
    """Whether a reply from before the interruption can be used for these requests.

    The last check compares a pod's node with the new snapshot, so it would miss a change from
    before that.
    """
    if len(requests) != len(call.requests):
        return False
    return all(map(_has_same_nodes, call.requests, requests, _replies_of(call)))


def _replies_of(call: _Call) -> Sequence[Any]:
    return [None] * len(call.requests) if call.replies.exception() else call.replies.result()


def _has_same_nodes(old: Request, new: Request, reply: StrategyResponse | None) -> bool:
    if not (isinstance(old, StrategyRequest) and isinstance(new, StrategyRequest) and reply):
        return True
    chosen = {decision.pod_uid for decision in reply.evictions or ()}
    names = {pod.node for pod in old.candidates if pod.uid in chosen}
    before, now = (
        {n.name: (n.labels, n.taints, n.ready) for n in request.nodes if n.name in names}
        for request in (old, new)
    )
    return old.round == 1 and all(before[name] == now[name] for name in before.keys() & now.keys())
