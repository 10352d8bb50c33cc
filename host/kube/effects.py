"""The only code that changes the cluster during a cycle."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any
from urllib.parse import quote

from host.cluster.marks import EVICTED_BY
from host.cycle.actions import (
    Action,
    CallHandover,
    CallMigration,
    Change,
    Changes,
    EvictPod,
    EvictReplacement,
    LetThrough,
    QueryMigration,
    ReadReplicas,
    Result,
    is_harmless,
)
from host.cycle.events import Event
from host.cycle.ports import Caller, Present
from host.cycle.report import Code, Eviction, Refused
from host.errors import ClusterError, StrategyError
from host.kube.client import ApiClient, UnreachableError
from host.kube.events import REQUESTED_BY, detail_of
from host.kube.eviction_answers import interpret
from host.kube.patches import apply_change
from host.kube.publishing import Publisher
from host.kube.rereading import Rereader
from host.net.network import Network
from host.threads import StoppedError
from webhook_sdk import HandoverResponse, MigrationResponse

# With a stale UID the server may retry internally for 10 s before it answers.
EVICTION_TIMEOUT = 30
MAX_UNANSWERED_IN_A_ROW = 3

_STOPPED = Refused(Code.STOPPED, "the process was told to stop")


class _HaltedError(Exception):
    def __init__(self, why: Refused) -> None:
        self.why = why


@dataclass
class ApiEffects:
    """Sends one cycle's actions. Before each request it asks `halt` whether that is safe."""

    network: Network
    client: ApiClient
    publisher: Publisher
    caller: Caller
    present: Present | None
    grace_period_seconds: int | None
    halt: Callable[[], Refused | None]
    # The signature of the ledger, by which the guard of drains knows the host's own evictions.
    signature: str
    # What the user must fix before evictions can work, if anything.
    fault: str | None = None
    dry: bool = False
    _forbidden: dict[str, Refused] = field(default_factory=dict)
    _unanswered: int = 0

    def halted(self) -> Refused | None:
        if self.network.stop.requested:
            return _STOPPED
        if self._unanswered >= MAX_UNANSWERED_IN_A_ROW:
            return Refused(Code.STOPPED, f"{self._unanswered} evictions in a row went unanswered")
        return self.halt()

    def await_turn(self, action: Action) -> Refused | None:
        if isinstance(action, EvictPod) and (known := self._forbidden.get(action.entry.namespace)):
            return known
        if isinstance(action, CallMigration):
            # Creation times are whole seconds, and must tell a replacement from every pod we saw.
            time.sleep(min(max(action.request.now.timestamp() + 1 - time.time(), 0), 1))
        elif not isinstance(action, QueryMigration | CallHandover | ReadReplicas | LetThrough):
            try:
                self.network.run(self.client.throttle.wait())
            except StoppedError:
                return _STOPPED
        return None if is_harmless(action) else self.halted()

    def send(self, action: Action) -> Result:
        """Performs the action.

        A request that was sent is awaited even after a stop signal, so the report is true.
        """
        try:
            self._check(action)
            match action:
                case EvictPod() | EvictReplacement():
                    return Result(action, self._evict(action))
                case CallMigration(step, request) | QueryMigration(step, request):
                    [reply] = self.caller.call(step, [request], MigrationResponse)
                    return Result(action, reply=reply)
                case CallHandover(step, handover):
                    [answer] = self.caller.call(step, [handover], HandoverResponse)
                    return Result(action, reply=answer)
                case LetThrough():
                    return Result(action)
                case ReadReplicas(known):
                    return Result(action, pods=Rereader(self.network, self.client).replicas(known))
                case Changes():
                    return Result(action, self._change_all(action))
            return Result(action, self._change(action))
        except _HaltedError as halted:
            return Result(action, halted.why)
        except StrategyError as error:
            # A handover that is cut short has not failed, and the next run carries it on.
            is_cut_short = isinstance(action, CallHandover) and self.network.stop.requested
            return Result(action, _STOPPED if is_cut_short else None, error=str(error))
        except ClusterError as error:
            return Result(action, Refused(Code.API_ERROR, str(error)))

    def publish(self, event: Event) -> None:
        self.publisher.publish(event)

    def _change_all(self, action: Changes) -> Refused | None:
        failure = None
        for position, change in enumerate(action.changes):
            refused = (self.await_turn(change) if position else None) or self._change(change)
            if (failure := failure or refused) and not is_harmless(change):
                break
        return failure

    def _change(self, change: Change) -> Refused | None:
        check = partial(self._check, change)
        refused = self.network.loop.run(apply_change(self.client, change, check))
        if refused and refused.code is Code.FORBIDDEN and not is_harmless(change):
            self.fault = refused.message
        return refused

    def _evict(self, action: EvictPod | EvictReplacement) -> Refused | None:
        entry, check = action.entry, partial(self._check, action)
        path = f"/api/v1/namespaces/{quote(entry.namespace)}/pods/{quote(entry.name)}/eviction"
        try:
            answer = self.network.loop.run(
                self.client.send(
                    "POST", path, self._body(entry), seconds=EVICTION_TIMEOUT, check=check
                )
            )
        except ClusterError as error:
            self._unanswered += 1
            if isinstance(error, UnreachableError) and error.sent:
                return Refused(Code.OUTCOME_UNKNOWN, f"it may have been evicted: {error}")
            self.fault = str(error)
            return Refused(Code.API_ERROR, str(error))
        self._unanswered, refused = 0, interpret(answer)
        if refused and refused.code is Code.FORBIDDEN:
            self._forbidden[entry.namespace], self.fault = refused, refused.message
        return refused

    def _check(self, action: Action) -> None:
        if not is_harmless(action) and (why := self.halted()):
            raise _HaltedError(why)

    def _body(self, eviction: Eviction) -> dict[str, Any]:
        options: dict[str, Any] = {"preconditions": {"uid": eviction.uid}}
        if self.grace_period_seconds is not None:
            options["gracePeriodSeconds"] = self.grace_period_seconds
        reason = f"triggered by {eviction.profile}/{eviction.strategy}: {detail_of(eviction)}"
        return {
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": {
                "namespace": eviction.namespace,
                "name": eviction.name,
                "annotations": {
                    "requested-by": REQUESTED_BY,
                    "reason": reason,
                    EVICTED_BY: self.signature,
                },
            },
            "deleteOptions": options,
        }
