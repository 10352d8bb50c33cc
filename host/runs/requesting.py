"""The command `move`: asking a running host to move a pod, and following what it does."""

import asyncio
import time
from collections.abc import Callable

from host.cluster import objects
from host.cluster.records import Key, controller_of
from host.cycle.actions import PodName
from host.cycle.move import is_ready
from host.errors import InputError
from host.kube.move_requests import BEGUN, FAILED, News, read_news, set_target
from host.kube.rereading import Rereader
from host.runs.drain.checks import chosen_nodes
from host.runs.live import Cluster
from host.strategies.requested import move_requested_pods
from webhook_sdk import Pod

POLL_SECONDS = 0.5
# A service answers within about a second, unless it is in the middle of a cycle.
ANSWER_SECONDS = 15
# This is as long as a host waits for a replacement by default.
REPLACEMENT_SECONDS = 600

_UNSERVED = (
    "No host is serving move requests for this pod. That takes a running service whose policy "
    f"enables {move_requested_pods.name}, for a profile that sees the pod's node."
)


def request_move(
    cluster: Cluster, key: Key, target: str, deadline: float, say: Callable[[str], None]
) -> bool:
    """Returns whether the replacement runs on the target. Raises HostError or StoppedError."""
    network = cluster.transports.network
    say(f"Context: {network.run(cluster.client.describe_context())}")
    server = Rereader(network, cluster.client)
    if (record := server.named(key)) is None:
        raise InputError(f"there is no pod {'/'.join(key)}")
    chosen_nodes(cluster.read([objects.Node]), [target], "")
    pod = record.view
    if not pod.node or not pod.active or pod.terminating:
        raise InputError(f"{PodName.of(pod)} is not running on a node, so there is nothing to move")
    if pod.node == target:
        say(f"{PodName.of(pod)} is on {target} already.")
        return True
    return _Request(cluster, server, pod, say).follow(target, deadline)


class _Request:
    def __init__(
        self, cluster: Cluster, server: Rereader, pod: Pod, say: Callable[[str], None]
    ) -> None:
        self._network, self._client, self._server = (
            cluster.transports.network,
            cluster.client,
            server,
        )
        self._pod, self._name, self._say = pod, PodName.of(pod), say

    def follow(self, target: str, deadline: float) -> bool:
        run, client, name = self._network.run, self._client, self._name
        siblings = {record.view.uid for record in self._server.replicas([self._pod])}
        old_news = set(run(read_news(client, name)))
        try:
            # A host reacts to a change, so an earlier request for the same node is removed first.
            run(set_target(client, name, None))
            run(set_target(client, name, target))
            self._say(f"Asked for {name} to move from {self._pod.node} to {target}.")
            if failure := self._await_departure(old_news, deadline):
                self._say(failure)
                return False
        finally:
            # A request that stayed could move the pod days later. This also runs after a signal.
            self._network.loop.run(set_target(client, name, None))
        self._say(f"{name} has left {self._pod.node}.")
        return not controller_of(self._pod.owners) or self._await_arrival(
            siblings, target, deadline
        )

    def _await_departure(self, seen: set[News], deadline: float) -> str | None:
        """Follows the pod's Events. Returns None once the pod has left, or else why it stays."""
        answer_by, has_begun = time.monotonic() + ANSWER_SECONDS, False
        while True:
            self._network.run(asyncio.sleep(POLL_SECONDS))
            for news in self._network.run(read_news(self._client, self._name)):
                if news in seen:
                    continue
                seen.add(news)
                if news.reason == FAILED or not (has_begun := has_begun or news.reason == BEGUN):
                    return f"{self._name} stays. {news.message}"
                self._say(f"{self._name}: {news.message}")
            now = self._server.named(self._name[:2])
            if now is None or now.view.uid != self._pod.uid or now.view.terminating:
                return None
            has_begun |= bool(now.detached_by)
            if time.monotonic() > (deadline if has_begun else min(deadline, answer_by)):
                return (
                    "The move is called off, since --timeout has passed."
                    if has_begun
                    else _UNSERVED
                )

    def _await_arrival(self, siblings: set[str], target: str, deadline: float) -> bool:
        deadline = min(deadline, time.monotonic() + REPLACEMENT_SECONDS)
        while True:
            pods = (record.view for record in self._server.replicas([self._pod]))
            new = [pod for pod in pods if pod.uid not in siblings and pod.node]
            found = next((pod for pod in new if pod.node == target), next(iter(new), None))
            if found and found.node != target:
                self._say(f"Its replacement {found.name} has landed on {found.node} instead.")
                return False
            if found and is_ready(found):
                self._say(f"Its replacement {found.name} is Ready on {target}.")
                return True
            if time.monotonic() > deadline:
                self._say("Its replacement is not Ready yet.")
                return False
            self._network.run(asyncio.sleep(POLL_SECONDS))
