"""The tools that empty a node. Each returns whether it did."""

import asyncio
import math
import time
from dataclasses import dataclass
from typing import NamedTuple

import aiohttp
import msgspec

from benchmarks.cluster_file import Json
from benchmarks.drains.kubelets import Kubelets, path_of
from benchmarks.progress import say
from tests.support import binaries
from tests.support.control_plane import ControlPlane
from tests.support.processes import BIN, clean_environment

# A drain that takes longer than this for one node counts as stuck.
STUCK_SECONDS = 300


class Autoscaler(NamedTuple):
    """How it marks a node, and how it answers a 429."""

    spec: Json
    first_retry: float
    patience: float


KARPENTER = Autoscaler(
    {"taints": [{"key": "karpenter.sh/disrupted", "effect": "NoSchedule"}]}, 0.1, math.inf
)
CLUSTER_AUTOSCALER = Autoscaler(
    {
        "taints": [{"key": "ToBeDeletedByClusterAutoscaler", "value": "1", "effect": "NoSchedule"}],
        "unschedulable": True,
    },
    10,
    120,
)
_LONGEST_RETRY = 10


@dataclass(frozen=True)
class Drainers:
    plane: ControlPlane
    session: aiohttp.ClientSession
    kubelets: Kubelets

    async def ours(self, pool: str) -> bool:
        return await self._run(
            BIN / "descheduler-host", "drain", f"--selector=pool={pool}", "--timeout=30m"
        )

    async def kubectl(self, node: str, seconds: float = STUCK_SECONDS) -> bool:
        flags = f"--timeout={seconds}s", f"--cache-dir={self.plane.folder}/kubectl"
        return await self._run(binaries.require("kubectl"), "drain", node, *flags)

    async def autoscaler(self, tool: Autoscaler, node: str) -> bool:
        await self.mark(node, tool.spec)
        return all(
            await asyncio.gather(*(self._evict(tool, pod) for pod in self.kubelets.pods_on(node)))
        )

    async def mark(self, node: str, spec: Json) -> None:
        body = msgspec.json.encode({"spec": {"taints": None, "unschedulable": None} | spec})
        headers = {"Content-Type": "application/merge-patch+json"}
        response = await self.session.patch(f"/api/v1/nodes/{node}", data=body, headers=headers)
        response.raise_for_status()
        await response.read()

    async def _evict(self, tool: Autoscaler, pod: Json) -> bool:
        metadata = {"name": pod["metadata"]["name"]}
        body = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": metadata}
        give_up, delay = time.monotonic() + min(tool.patience, STUCK_SECONDS), tool.first_retry
        while time.monotonic() < give_up:
            response = await self.session.post(f"{path_of(pod)}/eviction", json=body)
            answer = await response.text()
            if response.status in (201, 404):
                return True
            await asyncio.sleep(delay)
            delay = min(2 * delay, _LONGEST_RETRY)
        say(f"gave up on {path_of(pod)}: {answer}")
        return False

    async def _run(self, *command: object) -> bool:
        with (self.plane.folder / "drainers.log").open("ab") as log:
            child = await asyncio.create_subprocess_exec(
                *map(str, command),
                f"--kubeconfig={self.plane.kubeconfig}",
                stdout=log,
                stderr=log,
                env=clean_environment(),
            )
        try:
            return await child.wait() == 0
        finally:
            if child.returncode is None:
                child.kill()
