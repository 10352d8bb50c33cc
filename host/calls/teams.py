"""Calling all TeamStrategies at once, each at a pod of its own namespace.

A team controls its Service's endpoints and what its names resolve to. So the host uses neither,
and connects to the address that the kubelet has reported for a pod.
"""

import asyncio
import ipaddress
import random
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import wait
from pathlib import Path
from typing import ClassVar

from host.calls.replies import decode_reply
from host.calls.webhook_client import WebhookClient
from host.cluster import objects
from host.cluster.records import PodRecord
from host.cluster.snapshot import Snapshot
from host.cycle.ports import TeamAnswer, TeamCall
from host.errors import PreemptedError, StrategyError
from host.net.http import new_session
from host.net.network import Network
from host.policy.model import Step, Team
from host.policy.teams import TeamService, TeamSpec
from host.policy.webhooks import Webhook
from webhook_sdk import ArgumentError, StrategyRequest, StrategyResponse
from webhook_sdk.conform import ConformError, conform

# Each call holds a socket, and a process may often have only 1,024 open files.
MAX_CONCURRENT_CALLS = 500
POLL_SECONDS = 0.02


class TeamWebhook(Webhook, frozen=True, kw_only=True):
    MAX_REPLY_BYTES: ClassVar[int] = 2**20

    certified_name: str | None = None

    @property
    def server_name(self) -> str | None:
        return self.certified_name


def ask_teams(
    network: Network,
    snapshot: Snapshot,
    calls: Sequence[TeamCall],
    must_yield: Callable[[], bool],
) -> list[TeamAnswer]:
    """Gives an answer for each call. Raises PreemptedError."""
    backends = Backends(snapshot)
    posts = [(_webhook_or_fault(step, backends), request) for step, request in calls]
    future = network.loop.start(_post_all(posts))
    while not wait([future], POLL_SECONDS).done:
        if network.stop.requested:
            future.cancel()
            return [StrategyError("the process was told to stop before it answered")] * len(calls)
        if must_yield():
            future.cancel()
            raise PreemptedError
    return [_decoded(body, call.request) for body, call in zip(future.result(), calls, strict=True)]


def spec_of(team: objects.TeamStrategy) -> TeamSpec:
    """Checks the TeamStrategy's spec. Raises StrategyError if it is invalid."""
    if team.metadata.unreadable:
        raise StrategyError(f"it cannot be read: {team.metadata.unreadable}")
    try:
        return conform(team.spec, TeamSpec, ("spec",))
    except ConformError as error:
        raise StrategyError(str(error.problems[0])) from None


class Backends:
    """Finds the pod that serves a TeamStrategy."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        wanted = {team.namespace for team in snapshot.team_strategies}
        self._pods: dict[str, list[PodRecord]] = defaultdict(list)
        for record in snapshot.pods:
            if record.view.namespace in wanted:
                self._pods[record.view.namespace].append(record)

    def url_of(self, namespace: str, wanted: TeamService) -> str:
        """Returns the URL of a Ready pod behind the Service. Raises StrategyError if none is."""
        label = f"the Service {wanted.name}"
        if (service := self._snapshot.services.get((namespace, wanted.name))) is None:
            is_unread = objects.Service in self._snapshot.unread
            cause = self._snapshot.why_missing(objects.Service) if is_unread else "create it"
            raise StrategyError(f"{label} is missing: {cause}")
        if service.type == "ExternalName" or not service.selector:
            raise StrategyError(f"{label} needs a selector, and cannot be an ExternalName")
        ports = (p for p in service.ports if (p.port, p.protocol) == (wanted.port, "TCP"))
        if (port := next(ports, None)) is None:
            raise StrategyError(f"{label} has no TCP port {wanted.port}")
        selector, target = service.selector.items(), port.target_port or port.port
        addresses = [
            address
            for record in self._pods[namespace]
            if selector <= record.view.labels.items() and (address := _address(record, target))
        ]
        if not addresses:
            raise StrategyError(
                f"{label} selects no Ready pod with the port {target} and an IP address of its "
                "own; a pod with hostNetwork does not count"
            )
        return f"https://{random.choice(addresses)}{wanted.path}"


def _address(record: PodRecord, target: int | str) -> str | None:
    pod = record.view
    port = target if isinstance(target, int) else dict(record.named_ports).get(target)
    if not (port and pod.active and pod.ready) or pod.terminating:
        return None
    try:
        ip = ipaddress.ip_address(record.own_ip)
    except ValueError:
        return None
    return f"[{ip}]:{port}" if ip.version == 6 else f"{ip}:{port}"


def _webhook_or_fault(step: Step, backends: Backends) -> Webhook | StrategyError:
    assert isinstance(step.target, Team)
    team, name, timeout = step.target.resource, step.name, step.settings.timeout
    try:
        spec = spec_of(team)
        url = step.target.url or backends.url_of(team.namespace, spec.service)
        return TeamWebhook(
            name=name,
            url=url,
            timeout=timeout,
            retries=0,
            allow_insecure_http=bool(step.target.url),
            ca_bundle="" if url.lower().startswith("http:") else spec.ca_bundle,
            certified_name=f"{spec.service.name}.{team.namespace}.svc",
        )
    except StrategyError as error:
        return error
    except ArgumentError as error:
        return StrategyError(str(error))


async def _post_all(
    posts: Sequence[tuple[Webhook | StrategyError, StrategyRequest]],
) -> list[bytearray | StrategyError]:
    """The teams have a session of their own, so that they take no connection from a veto."""
    turns = asyncio.Semaphore(MAX_CONCURRENT_CALLS)

    async def post(
        webhook: Webhook | StrategyError, request: StrategyRequest
    ) -> bytearray | StrategyError:
        if isinstance(webhook, StrategyError):
            return webhook
        try:
            async with turns:
                return (await client.post_all(webhook, Path(), [request]))[0]
        except StrategyError as error:
            return error

    # A small compressed reply could unpack to far more than its limit.
    async with await new_session(MAX_CONCURRENT_CALLS, decompress=False) as session:
        client = WebhookClient(session)
        return await asyncio.gather(*(post(*each) for each in posts))


def _decoded(body: bytearray | StrategyError, request: StrategyRequest) -> TeamAnswer:
    if isinstance(body, StrategyError):
        return body
    try:
        return decode_reply(body, StrategyResponse, request.uid)
    except StrategyError as error:
        return error
