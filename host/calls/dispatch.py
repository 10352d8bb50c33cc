"""Sends each request to wherever its strategy or veto runs."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from host.calls.breakers import Breakers
from host.calls.functions import run_function
from host.calls.recording import Recorder
from host.calls.replies import EXTENSION_POINTS, decode_reply
from host.cluster.objects import StrategyResource
from host.cluster.snapshot import Snapshot
from host.cycle.ports import Observer, Reply, TeamAnswer, TeamCall
from host.errors import StrategyError
from host.net.network import Network
from host.policy.model import BrokenPlugin, Resource, Step
from host.policy.webhooks import Webhook
from host.threads import StoppedError
from webhook_sdk.wire import Request, StrategyRequest

if TYPE_CHECKING:
    from host.calls.webhook_client import WebhookClient


class Transports:
    """What outlives a cycle: connections, breakers, the observer and the recorder."""

    def __init__(
        self, network: Network, record_dir: str | None = None, observer: Observer | None = None
    ) -> None:
        self.network, self.observer, self.breakers = network, observer or Observer(), Breakers()
        self.recorder = Recorder(record_dir) if record_dir else None

    @cached_property
    def webhooks(self) -> WebhookClient:
        from host.calls.webhook_client import WebhookClient

        return WebhookClient(self.network.session)


@dataclass(frozen=True)
class Dispatcher:
    transports: Transports
    snapshot: Snapshot
    policy_folder: Path

    def call(self, step: Step, requests: Sequence[Request], kind: type[Reply]) -> list[Reply]:
        replies: list[Reply] = []
        try:
            if isinstance(step.target, Webhook):
                replies = self._remote(step.target, requests, kind)
            else:
                replies = [self._local(step, request, kind) for request in requests]
        except StoppedError:
            raise StrategyError("the process was told to stop before it answered") from None
        finally:
            if (recorder := self.transports.recorder) and EXTENSION_POINTS[kind].replayable:
                for index, request in enumerate(requests):
                    recorder.save(step.name, request, replies[index] if replies else None)
        return replies

    def ask_teams(
        self, calls: Sequence[TeamCall], must_yield: Callable[[], bool]
    ) -> list[TeamAnswer]:
        from host.calls.teams import ask_teams

        return ask_teams(self.transports.network, self.snapshot, calls, must_yield)

    def _remote(
        self, webhook: Webhook, requests: Sequence[Request], kind: type[Reply]
    ) -> list[Reply]:
        transports = self.transports
        with (
            transports.breakers.of(webhook).guarding(),
            transports.observer.webhook(webhook.name) as trace,
        ):
            posting = transports.webhooks.post_all(webhook, self.policy_folder, requests, trace)
            bodies = zip(transports.network.run(posting), requests, strict=True)
            return [decode_reply(body, kind, request.uid) for body, request in bodies]

    def _local(self, step: Step, request: Request, kind: type[Reply]) -> Any:
        target, stop = step.target, self.transports.network.stop
        if isinstance(target, BrokenPlugin):
            raise StrategyError(target.message)
        try:
            if isinstance(target, Resource):
                from host.calls.expressions import run_resource

                assert isinstance(request, StrategyRequest)
                return run_resource(self._resource(step.name), request, stop)
            assert callable(target)
            return run_function(step.name, target, request, kind, stop)
        except TimeoutError:
            raise StrategyError(f"it did not finish within {step.settings.timeout}") from None

    def _resource(self, name: str) -> StrategyResource:
        if (resource := self.snapshot.strategy_resources.get(name)) is None:
            unread = self.snapshot.unread.get(StrategyResource)
            cause = unread and unread.detail
            raise StrategyError(cause or f"there is no DeschedulerStrategy named {name}")
        return resource
