"""The host inside another program."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from os import PathLike, fspath
from pathlib import Path
from typing import Any

from host.calls.dispatch import Transports
from host.cluster.snapshot import Snapshot
from host.cluster.snapshot_file import load_snapshot, snapshot_from
from host.cycle.needs import grants_needed
from host.cycle.report import Report
from host.files.yaml_documents import Document
from host.kube.options import ClusterOptions
from host.net.network import Network
from host.policy.catalog import Catalog
from host.policy.loading import build_policy, load_policy
from host.runs.scene import Scene
from webhook_sdk import Ranker, Strategy, Veto

StrPath = str | PathLike[str]


class Descheduler:
    """A policy, from a file or a mapping, and the caller's strategies that it may enable by name.

    Methods block, and raise InputError and ClusterError. A strategy's failure is in the report.
    """

    def __init__(
        self,
        policy: StrPath | Mapping[str, Any],
        *,
        strategies: Iterable[Strategy | Veto | Ranker] = (),
    ) -> None:
        catalog = Catalog(strategies)
        if isinstance(policy, Mapping):
            self._policy = build_policy(Document("the policy", policy), catalog, Path())
        else:
            self._policy = load_policy(fspath(policy), catalog)
        self.warnings = self._policy.warnings

    def plan(
        self,
        *,
        snapshot: StrPath | Iterable[Any] | None = None,
        kubeconfig: StrPath | None = None,
        context: str | None = None,
        api_client: object = None,
        now: datetime | None = None,
    ) -> Report:
        """What a cycle would do on a snapshot or, without one, on the cluster.

        A snapshot is a path, or objects and lists of them, as mappings or `kubernetes` models.
        """
        if now is not None and now.tzinfo is None:
            raise ValueError("now needs a time zone")
        with Network() as network:
            if snapshot is not None:
                cluster = self._read(snapshot)
                return Scene.of(self._policy, cluster, Transports(network), now=now).plan()
            from host.runs.live import Cluster

            options = _options(kubeconfig, context, api_client, allow_home_config=True)
            return Cluster(options, Transports(network)).scene(self._policy, now=now).plan()

    def evict(
        self,
        *,
        kubeconfig: StrPath | None = None,
        context: str | None = None,
        api_client: object = None,
    ) -> Report:
        """Run one cycle that evicts. It never falls back to ~/.kube/config."""
        from host.runs.live import Cluster

        with Network() as network:
            options = _options(kubeconfig, context, api_client, allow_home_config=False)
            return Cluster(options, Transports(network)).evict(self._policy)

    def _read(self, snapshot: StrPath | Iterable[Any]) -> Snapshot:
        grants = grants_needed(self._policy)
        if isinstance(snapshot, str | PathLike):
            return load_snapshot(fspath(snapshot), grants)
        from host.kube.official_client import plain_objects

        return snapshot_from(plain_objects(snapshot, grants), grants)


def _options(
    kubeconfig: StrPath | None, context: str | None, api_client: object, *, allow_home_config: bool
) -> ClusterOptions:
    if api_client is not None:
        from host.kube.official_client import check_api_client

        check_api_client(api_client)
        if kubeconfig is not None or context is not None:
            raise ValueError("give api_client, or kubeconfig and context, but not both")
    return ClusterOptions(
        kubeconfig=None if kubeconfig is None else fspath(kubeconfig),
        context=context,
        api_client=api_client,
        allow_home_config=allow_home_config,
    )
