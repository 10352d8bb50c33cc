"""Roll a pool of nodes with each kind of drain. A missed goal is a result, not a failure."""

import argparse
import asyncio
import signal
import tempfile
import time
from collections.abc import Awaitable, Callable
from contextlib import ExitStack
from functools import partial

from benchmarks.drains import pools
from benchmarks.drains.drainers import CLUSTER_AUTOSCALER, KARPENTER, Drainers
from benchmarks.drains.kubelets import Kubelets, session_for
from benchmarks.figures import Figure, MeasurementError, ratio, table
from benchmarks.hardware import describe_hardware
from benchmarks.moves.stage import start_host
from benchmarks.progress import say
from tests.support.control_plane import ControlPlane
from tests.support.drains import register_guard
from tests.support.moves import LEDGER, marks

WAYS = "drain", "guarded-kubectl", "guarded-karpenter", "guarded-cluster-autoscaler", "kubectl"
GUARDING = {
    "apiVersion": "descheduler/v1alpha2",
    "safety": {"ledger": LEDGER},
    "moves": {"surge": "Always", "guardDrains": True},
}
# The other tools drain this share of the nodes at a time. New pods avoid the rest meanwhile.
SHARE_AT_ONCE = 5
AVOIDED = {
    "taints": [{"key": "DeletionCandidateOfClusterAutoscaler", "effect": "PreferNoSchedule"}]
}
# Their pace is not judged, so their pods start quickly, and the plain kubectl gives up soon.
QUICK_START_SECONDS, PLAIN_TIMEOUT = 2, 30


class Rolls:
    def __init__(self, drainers: Drainers, nodes: int, start_seconds: float) -> None:
        self._drainers, self._plane, self._kubelets = drainers, drainers.plane, drainers.kubelets
        self._size, self._start_seconds, self._shapes = (
            nodes,
            start_seconds,
            pools.shapes_for(nodes),
        )
        self._pods = sum(shape.replicas for shape in self._shapes.values())
        self._old, self._new = "a", "b"

    async def build(self) -> None:
        add, first = self._plane.api.add, pools.pool(self._old, self._size)
        await asyncio.to_thread(add, *first, *pools.workloads(self._shapes))
        await self._settled()
        await asyncio.to_thread(add, *pools.pool(self._new, self._size))

    async def roll(self, way: str) -> list[Figure]:
        """It empties the pool that has the pods, so the next roll takes them back."""
        drainers, is_ours = self._drainers, way == "drain"
        nodes = [f"{self._old}-{number}" for number in range(self._size)]
        self._kubelets.restart_counting(self._start_seconds if is_ours else QUICK_START_SECONDS)
        with ExitStack() as stack:
            if way.startswith("guarded"):
                await asyncio.to_thread(self._start_guard, stack)
            began = time.monotonic()
            if is_ours:
                await drainers.ours(self._old)
            else:
                await self._in_batches(nodes, self._drainer_for(way))
            seconds = time.monotonic() - began
            await self._settled()
            stuck = sum(bool(self._kubelets.pods_on(node)) for node in nodes)
            left = await asyncio.to_thread(marks, self._plane.api)
        await asyncio.gather(*(drainers.mark(node, {}) for node in nodes))
        self._old, self._new = self._new, self._old
        return self._figures(way, seconds, stuck, len(left))

    def _drainer_for(self, way: str) -> Callable[[str], Awaitable[bool]]:
        drainers = self._drainers
        if way.endswith("kubectl"):
            return (
                partial(drainers.kubectl, seconds=PLAIN_TIMEOUT)
                if way == "kubectl"
                else drainers.kubectl
            )
        return partial(drainers.autoscaler, KARPENTER if "karpenter" in way else CLUSTER_AUTOSCALER)

    def _start_guard(self, stack: ExitStack) -> None:
        host = stack.enter_context(start_host(self._plane, GUARDING)).finished(1)
        register_guard(self._plane, host.port)
        hooks = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations"
        stack.callback(self._plane.api.call, "DELETE", hooks)

    async def _in_batches(self, nodes: list[str], drain: Callable[[str], Awaitable[bool]]) -> None:
        await asyncio.gather(*(self._drainers.mark(node, AVOIDED) for node in nodes))
        turns = asyncio.Semaphore(max(len(nodes) // SHARE_AT_ONCE, 1))

        async def in_turn(node: str) -> None:
            async with turns:
                await drain(node)

        await asyncio.gather(*map(in_turn, nodes))

    async def _settled(self) -> None:
        kubelets, give_up = self._kubelets, time.monotonic() + 900
        while not len(kubelets.pods) == sum(map(len, kubelets.ready.values())) == self._pods:
            if time.monotonic() > give_up:
                raise MeasurementError("the workloads did not become Ready")
            await asyncio.sleep(0.5)
        await asyncio.sleep(3)  # for the budgets' status

    def _figures(self, way: str, seconds: float, stuck: int, marks_left: int) -> list[Figure]:
        judged, kubelets = way != "kubectl", self._kubelets
        basis = f"{self._size} nodes, {self._pods:,} pods, {seconds:.0f} s"
        zero, once = (0, 1.05) if judged else (None, None)
        figures = [
            Figure(f"{way}: nodes that stuck", stuck, "", zero, basis),
            Figure(f"{way}: workloads at zero Ready", len(kubelets.went_down), "", zero),
            Figure(f"{way}: moves a pod", kubelets.created / self._pods, "", once),
            Figure(f"{way}: marks left", marks_left, "", zero),
        ]
        least = self._start_seconds * max(shape.turns for shape in self._shapes.values())
        pace = ratio(f"{way}: time against the least", seconds, least, "s", 1.25, {})
        return [*figures, pace] if way == "drain" else figures


async def measure(plane: ControlPlane, flags: argparse.Namespace) -> list[Figure]:
    figures: list[Figure] = []
    async with session_for(plane) as session, asyncio.TaskGroup() as tasks:
        watching = tasks.create_task((kubelets := Kubelets(session)).run())
        rolls = Rolls(Drainers(plane, session, kubelets), flags.nodes, flags.start_seconds)
        await rolls.build()
        # The plain kubectl leaves pods behind, so it comes last.
        for way in (way for way in WAYS if way in flags.only):
            say(way)
            for figure in await rolls.roll(way):
                say(f"{figure.measure}: {figure.value} {figure.unit} ({figure.basis})")
                figures.append(figure)
        watching.cancel()
    return figures


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.drains", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=WAYS, default=WAYS)
    parser.add_argument("--nodes", type=int, default=100, help="in each pool (default 100)")
    parser.add_argument("--start-seconds", type=float, default=30, help="of a pod under `drain`")
    flags, hardware = parser.parse_args(), describe_hardware()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the servers end too
    with (
        tempfile.TemporaryDirectory(prefix="benchmarks-") as scratch,
        ControlPlane(scratch, kubelets=False, audit=False) as plane,
    ):
        figures = asyncio.run(measure(plane, flags))
    print(f"{table(figures)}\n\n{hardware}")


if __name__ == "__main__":
    main()
