"""Stands in for the kubelets of thousands of pods, and counts what it sees of them."""

import asyncio
import ssl
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import UTC, datetime

import aiohttp
import msgspec

from benchmarks.cluster_file import Json
from tests.support.control_plane import ControlPlane
from tests.support.timeline import app_of, is_live, is_ready

STOP_SECONDS = 1


@asynccontextmanager
async def session_for(plane: ControlPlane) -> AsyncIterator[aiohttp.ClientSession]:
    async with aiohttp.ClientSession(
        plane.url,
        headers={"Authorization": f"Bearer {plane.tokens['setup']}"},
        connector=aiohttp.TCPConnector(
            ssl=ssl.create_default_context(cafile=plane.ca_file), limit=40
        ),
        timeout=aiohttp.ClientTimeout(),
        read_bufsize=2**20,
    ) as session:
        yield session


def path_of(pod: Json) -> str:
    return f"/api/v1/namespaces/{pod['metadata']['namespace']}/pods/{pod['metadata']['name']}"


class Kubelets:
    """A pod is Ready `start_seconds` after it has a node, and takes a second to shut down."""

    def __init__(self, session: aiohttp.ClientSession) -> None:
        self._session, self.start_seconds = session, 0.0
        self._tasks, self._handled = set[asyncio.Task[None]](), set[tuple[str, bool]]()
        self.pods: dict[str, Json] = {}
        self.ready: defaultdict[str, set[str]] = defaultdict(set)
        # Both count from the last `restart_counting`.
        self.went_down, self.created = set[str](), 0

    def restart_counting(self, start_seconds: float) -> None:
        self.went_down, self.created, self.start_seconds = set(), 0, start_seconds

    def pods_on(self, node: str) -> list[Json]:
        return [pod for pod in self.pods.values() if pod["spec"].get("nodeName") == node]

    async def run(self) -> None:
        """Follows the pods, and resumes a watch that the API server ends for falling behind."""
        params = {"watch": "1", "timeoutSeconds": "86400"}
        while True:
            async with self._session.get("/api/v1/pods", params=params) as response:
                response.raise_for_status()
                async for line in response.content:
                    event = msgspec.json.decode(line)
                    if event["type"] == "ERROR":
                        raise ConnectionError(f"the watch of the pods failed: {event['object']}")
                    self._note(event["object"], event["type"])
                    params["resourceVersion"] = event["object"]["metadata"]["resourceVersion"]

    def _note(self, pod: Json, change: str) -> None:
        uid, ready = pod["metadata"]["uid"], self.ready[app := app_of(pod)]
        self.created += change == "ADDED"
        if change != "DELETED" and is_ready(pod):
            ready.add(uid)
        elif uid in ready:
            ready.remove(uid)
            self.went_down |= set() if ready else {app}
        if change == "DELETED":
            del self.pods[uid]
            return
        self.pods[uid] = pod
        if pod["spec"].get("nodeName") and (uid, is_live(pod)) not in self._handled:
            self._handled.add((uid, is_live(pod)))
            self._tasks.add(task := asyncio.create_task(self._tend(pod)))
            task.add_done_callback(self._tasks.remove)

    async def _tend(self, pod: Json) -> None:
        same = {"uid": pod["metadata"]["uid"]}
        if not is_live(pod):
            # A budget counts an evicted name as disrupted for two minutes, unless its controller
            # sees the pod terminating before a StatefulSet has given the name to a new one.
            await asyncio.sleep(STOP_SECONDS)
            options = {"gracePeriodSeconds": 0, "preconditions": same}
            await (await self._session.delete(path_of(pod), json=options)).read()
            return
        await asyncio.sleep(self.start_seconds)
        now = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"
        ready = [{"type": "Ready", "status": "True", "lastTransitionTime": now}]
        status = {"phase": "Running", "startTime": now, "conditions": ready}
        response = await self._session.patch(
            f"{path_of(pod)}/status",
            data=msgspec.json.encode({"metadata": same, "status": status}),
            headers={"Content-Type": "application/merge-patch+json"},
        )
        await response.read()
