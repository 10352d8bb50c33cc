"""A cluster that is loaded into etcd once, of which each run gets its own copy."""

import hashlib
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from benchmarks.cluster_file import read_items
from benchmarks.progress import say
from benchmarks.usage import wait_until_idle
from tests.support.api import collection
from tests.support.control_plane import ControlPlane

_BATCH = 5000


class LoadedCluster:
    def __init__(self, file: Path, cache: Path, scratch: Path) -> None:
        with file.open("rb") as content:
            digest = hashlib.file_digest(content, "sha256").hexdigest()
        self._data, self._scratch = cache / f"etcd-{digest[:16]}", scratch
        if not self._data.exists():
            cache.mkdir(parents=True, exist_ok=True)
            self._load(file)

    @contextmanager
    def fresh(self) -> Iterator[ControlPlane]:
        """No controllers run, so an evicted pod is not replaced."""
        with tempfile.TemporaryDirectory(dir=self._scratch) as folder:
            shutil.copytree(self._data, Path(folder, "etcd"))
            with ControlPlane(folder, controllers=False) as plane:
                _warm_up(plane)
                yield plane

    def _load(self, file: Path) -> None:
        items = read_items(file)
        # Beside the result, so that an interrupted load never passes for a whole one.
        with tempfile.TemporaryDirectory(dir=self._data.parent) as folder:
            with ControlPlane(folder, controllers=False) as plane:
                for start in range(0, len(items), _BATCH):
                    say(f"loading the API server: {start:,} of {len(items):,} objects")
                    _add(plane, [raw for _, raw in items[start : start + _BATCH]])
            Path(folder, "etcd").rename(self._data)


def _add(plane: ControlPlane, batch: list[msgspec.Raw]) -> None:
    items = [msgspec.json.decode(raw) for raw in batch]
    plane.api.add(*items)
    for item in items:
        if item["kind"] == "PodDisruptionBudget" and "status" in item:
            path = f"{collection(item)}/{item['metadata']['name']}/status"
            plane.api.patch(path, {"status": {**item["status"], "observedGeneration": 1}})


def _warm_up(plane: ControlPlane) -> None:
    """The API server is ready before its caches are full, and refuses this list until they are."""
    query = "?resourceVersion=0&labelSelector=no-such-label"
    plane.api_server.wait_until(
        lambda: all(plane.api.send("GET", f"/api/v1/{k}{query}").ok for k in ("nodes", "pods")),
        "the API server's caches",
        600,
    )
    wait_until_idle(plane.api_server.child.pid, 10)
