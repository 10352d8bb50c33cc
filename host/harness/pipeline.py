"""The host as the harness runs it: one plan at a time, with every webhook call intercepted."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

from host.calls.dispatch import Transports
from host.calls.teams import spec_of
from host.cycle.ledger.stores import MemoryLedger
from host.cycle.needs import grants_needed
from host.cycle.ports import Caller, Reply, TeamAnswer, TeamCall
from host.cycle.report import Report
from host.cycle.run import Extent
from host.errors import StrategyError
from host.files.yaml_documents import Document
from host.harness.handover_plan import hand_over
from host.harness.objects import Object, snapshot_of
from host.net.network import Network
from host.policy.catalog import Catalog
from host.policy.loading import build_policy
from host.policy.model import Step, Team
from host.policy.webhooks import Webhook
from host.runs.scene import Scene
from webhook_sdk import Cause, Ranker, Strategy, StrategyResponse
from webhook_sdk.wire import Request

# Takes a registration, a request and the kind of reply. Raises StrategyError.
Post = Callable[[Webhook, Request, Any], Any]


class Host(Network):
    def __init__(self) -> None:
        super().__init__()
        self._transports = Transports(self)

    def plan(
        self,
        policy: Object,
        strategies: Iterable[Strategy | Ranker],
        objects: Iterable[Object],
        now: datetime,
        post: Post,
        ledger: MemoryLedger,
        *,
        cause: Cause,
        waits: bool,
    ) -> Report:
        """Runs one dry cycle of the real host on a test's objects.

        `post` takes over the calls of webhooks, and `ledger` is written. Raises InputError.
        """
        built = build_policy(Document("the test's policy", policy), Catalog(strategies), Path())
        snapshot = snapshot_of(objects, grants_needed(built))
        extent = Extent(cause_of=lambda profile, step: cause)
        scene = Scene.of(built, snapshot, self._transports, now=now, extent=extent)
        ledger.save(ledger.load() or scene.ports.ledger.load())
        caller, wait = _Intercepted(scene.ports.caller, post), self._wait if waits else None
        scene = scene.with_ports(caller=caller, ledger=ledger, wait=wait)
        if built.teams_profile:
            scene = scene.with_ports(ask_teams=partial(_ask_team, post, built.document.webhooks[0]))
        return hand_over(scene) if built.handovers else scene.plan()

    def _wait(self, seconds: float) -> bool:
        """The request's `now` moves on by all the seconds, but a test has to stay quick."""
        return self.stop.sleep(min(seconds, 1))

    def send(self, webhook: Webhook, request: Request) -> bytearray:
        """The body of the reply. Raises StrategyError."""
        return self.run(self._transports.webhooks.post_all(webhook, Path(), [request]))[0]


def _ask_team(
    post: Post, webhook: Webhook, calls: Sequence[TeamCall], must_yield: Callable[[], bool]
) -> list[TeamAnswer]:
    """The webhook under test answers in place of the pod that serves the TeamStrategy."""
    [(step, request)] = calls
    assert isinstance(step.target, Team)
    try:
        spec_of(step.target.resource)
        return [post(webhook, request, StrategyResponse)]
    except StrategyError as error:
        return [error]


@dataclass(frozen=True)
class _Intercepted:
    caller: Caller
    post: Post

    def call(self, step: Step, requests: Sequence[Request], kind: type[Reply]) -> list[Reply]:
        if isinstance(step.target, Webhook):
            return [self.post(step.target, request, kind) for request in requests]
        return self.caller.call(step, requests, kind)
