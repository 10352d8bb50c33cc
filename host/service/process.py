"""Putting the parts together, for one cycle or for the service."""

import time
from contextlib import ExitStack

from host.cycle.limits.unready_nodes import UnreadyCount
from host.cycle.report import Report
from host.kube.lease import Elector, LeaseOptions
from host.kube.reviews import Reviewer
from host.memory import short_collections
from host.policy.model import Policy
from host.runs.live import Cluster
from host.service.api import Api
from host.service.certificates import Certificate
from host.service.forwarding import Peers, advertisement, own_url
from host.service.https import listening, probe_routes
from host.service.metrics import Metrics
from host.service.options import Schedule, Serving
from host.service.policy_file import PolicyFile
from host.service.replicas import Replicas
from host.service.routes import Route
from host.service.steerer import Steerer
from host.service.worker import Worker
from webhook_sdk.durations import parse_duration


def run_once(
    cluster: Cluster, policy: Policy, serving: Serving, metrics: Metrics, *, dry_run: bool
) -> Report:
    """Runs one cycle. The port is served meanwhile, since upstream's Jobs have a probe."""
    metrics.policy = lambda: policy
    with ExitStack() as stack:
        if serving.port:
            routes = probe_routes(lambda: None, metrics if serving.metrics else None)
            server = listening(serving, Certificate(serving).context, routes)
            stack.enter_context(cluster.transports.network.loop.entered(server))
        with short_collections(), cluster.transports.observer.cycle():
            if not dry_run:
                return cluster.evict(policy)
            scene = cluster.scene(policy)
            return cluster.noting_open_moves(scene.plan(), scene.snapshot)


def run_service(
    cluster: Cluster,
    policies: PolicyFile,
    schedule: Schedule,
    serving: Serving,
    lease: LeaseOptions | None,
    metrics: Metrics,
) -> None:
    network, certificate = cluster.transports.network, Certificate(serving)
    url = own_url(serving) if lease and serving.port else None
    elector = None
    if lease:
        elector = Elector(
            cluster.client, lease, lambda me: advertisement(me, url, certificate.fingerprint())
        )
    replicas = Replicas(cluster.client, serving.port, certificate.fingerprint)
    peers = Peers(network.open_session(), replicas)
    steerer = Steerer(cluster.client, elector, peers)
    worker = Worker(
        cluster, policies, schedule, elector, steerer if serving.port else None, metrics, peers
    )
    metrics.policy = lambda: policies.current
    _add_gauges(metrics, worker, steerer)
    with ExitStack() as stack:
        if serving.port:
            api = Api(
                worker,
                Reviewer(cluster.client) if serving.check_callers else None,
                peers,
            )
            routes = probe_routes(
                lambda: _why_not_ready(worker), metrics if serving.metrics else None
            )
            routes |= {
                **api.routes(),
                Route.ADMIT_POD: steerer.admit,
                Route.ADMIT_EVICTION: worker.guard.admit,
            }
            stack.enter_context(
                network.loop.entered(listening(serving, certificate.context, routes))
            )
        # A cluster that cannot be reached at the start is most likely the wrong one.
        network.run(cluster.client.call("GET", "/version", "get /version"))
        if elector:
            stack.callback(worker.guard.wait_for_successor)
            stack.callback(lambda: network.loop.run(elector.release()))
            network.run(elector.attempt())
            stack.callback(network.loop.start(elector.run()).cancel)
        stack.enter_context(policies.following())
        stack.callback(network.loop.start(worker.pauses.run()).cancel)
        if not schedule.dry_run:
            watching = steerer.run(lambda: policies.current.document.moves.steer)
            stack.callback(network.loop.start(watching).cancel)
            stack.callback(lambda: network.loop.run(steerer.finish()))
        stack.enter_context(short_collections())
        worker.run()


def _why_not_ready(worker: Worker) -> str | None:
    """A standby is ready, since it passes calls on; otherwise rolling updates would stall."""
    if worker.elector and worker.term is None:
        return None if worker.elector.holder else "no leader is known"
    cache = worker.cache
    if cache is None or (age := cache.age()) is None:
        return "the cluster has not been read yet"
    too_old = age > parse_duration(worker.policies.current.document.safety.max_cache_age)
    return f"the cache is {age:.0f} s old" if too_old else None


def _add_gauges(metrics: Metrics, worker: Worker, steerer: Steerer) -> None:
    def cache_age() -> float:
        age = cache.age() if (cache := worker.cache) else None
        return float("nan") if age is None else age

    def unready() -> UnreadyCount:
        return cache.unready_nodes() if (cache := worker.cache) else UnreadyCount(0, 0)

    metrics.gauge(
        "cache_age_seconds", "Time since the cache was last known to be current.", cache_age
    )
    metrics.gauge("paused", "1 while evictions are paused.", lambda: bool(worker.pauses.current))
    metrics.gauge("leader", "1 if this replica runs the cycles.", lambda: worker.term is not None)
    metrics.gauge(
        "policy_valid", "0 while the policy file is invalid.", lambda: not worker.policies.errors
    )
    metrics.gauge("interval_seconds", "Time between timed runs.", lambda: worker.schedule.interval)
    metrics.gauge(
        "open_moves",
        "Moves that are under way or queued.",
        lambda: metrics.open_moves if worker.cache else 0,
    )
    metrics.gauge(
        "closed_nodes",
        "Nodes that are closed.",
        lambda: cache.closed_nodes() if (cache := worker.cache) else 0,
    )
    metrics.gauge(
        "unready_nodes", "Nodes that have joined and are not ready.", lambda: unready().unready
    )
    metrics.gauge(
        "cluster_unhealthy",
        "1 while more nodes are unready than safety.maxUnreadyNodes allows.",
        lambda: unready().exceeds(worker.policies.current.document.safety.max_unready_nodes),
    )
    held = worker.guard.evictions.held
    metrics.gauge("held_evictions", "Evictions that the guard is holding.", lambda: len(held()))
    metrics.gauge(
        "longest_held_eviction_seconds",
        "For how long the guard has held the oldest of them.",
        lambda: max((time.time() - asked.first_call for asked in held()), default=0),
    )
    metrics.gauge("gated_pods", "Pods that wait at the steering gate.", lambda: steerer.gated)
