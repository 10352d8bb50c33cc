"""What ConsolidateNodes saves among mixed instance types: against a bound, and against its plan."""

import json
from collections.abc import Iterator
from pathlib import Path
from random import Random
from typing import NamedTuple

import numpy as np

from benchmarks.cluster_file import Json, write_items
from benchmarks.figures import Figure, MeasurementError
from benchmarks.moves.stage import Options, serving
from benchmarks.plan_run import HOST
from host.strategies.pods import HOURS_IN_A_MONTH
from tests.support.moves import LEDGER
from tests.support.policies import plain_policy
from tests.support.processes import run, wait_until
from tests.support.workloads import running, workload
from webhook_sdk.testing import node, pod

_PLANNED_NODES, _LIVE_NODES, _SEEDS, _LOAD = 100, 20, 5, 0.4
_TYPE = "node.kubernetes.io/instance-type"


class Instance(NamedTuple):
    name: str
    cpus: int
    gibs: int
    hourly: float


class App(NamedTuple):
    name: str
    replicas: int
    cpus: float
    gibs: float


_INSTANCES = (
    Instance("general-4", 4, 16, 0.192),
    Instance("general-8", 8, 32, 0.384),
    Instance("general-16", 16, 64, 0.768),
    Instance("reserved-8", 8, 32, 0.24),
    Instance("compute-8", 8, 16, 0.34),
    Instance("compute-16", 16, 32, 0.68),
    Instance("memory-8", 8, 64, 0.504),
)


def measure(options: Options) -> Iterator[Figure]:
    nodes = options.scaled(_PLANNED_NODES)
    for steer, name, goal in ((True, "steered", 3), (False, "unsteered", None)):
        gaps = [_gap(options.scratch, nodes, seed, steer=steer) for seed in range(_SEEDS)]
        basis = f"the worst of {_SEEDS} clusters of {nodes} nodes; the best is {min(gaps):.1f}%"
        yield Figure(f"A plan's saving short of the bound, {name}", max(gaps), "%", goal, basis)
    for steer, name in ((True, "steered"), (False, "unsteered")):
        forecast, saved = _live(options, steer=steer)
        basis = f"{saved:,.2f} of {forecast:,.2f} a month"
        shortfall = 100 * max(1 - saved / forecast, 0)
        yield Figure(f"A live run short of its plan's saving, {name}", shortfall, "%", 5, basis)


def _cluster(nodes: int, random: Random) -> tuple[dict[str, Instance], list[App]]:
    machines = {f"n{index}": random.choice(_INSTANCES) for index in range(nodes)}
    apps, left = list[App](), _LOAD * sum(machine.cpus for machine in machines.values())
    while left > 0:
        cpus, replicas = random.choice((0.25, 0.5, 0.5, 1, 1, 2)), random.randint(1, 4)
        apps.append(App(f"app{len(apps)}", replicas, cpus, cpus * random.choice((1, 2, 4, 6))))
        left -= cpus * replicas
    return machines, apps


def _gap(folder: Path, nodes: int, seed: int, *, steer: bool) -> float:
    """In percent of the bound. Pods are spread as the scheduler would, by their share of CPU."""
    machines, apps = _cluster(nodes, Random(seed))
    objects, used = _nodes(machines), dict.fromkeys(machines, 0.0)
    for app in apps:
        for index in range(app.replicas):
            name = min(used, key=lambda name: used[name] / machines[name].cpus)
            used[name] += app.cpus
            objects.append(pod(f"{app.name}-{index}", name, **_requests(app)))
    snapshot = write_items(folder / "cluster.json", objects)
    saving = _forecast(folder, _policy(steer=steer), f"--snapshot={snapshot}")
    return 100 * (1 - saving / _bound([machines[name] for name in used if used[name]], apps))


def _bound(machines: list[Instance], apps: list[App]) -> float:
    """The most that could be saved if pods and nodes could be cut up.

    It is the dual of that linear program. Any rates for a CPU and a GiB give a valid bound.
    """
    sizes = np.array([(machine.cpus, machine.gibs) for machine in machines])
    prices = np.array([machine.hourly for machine in machines])
    spare = sizes.sum(0) - sum(app.replicas * np.array((app.cpus, app.gibs)) for app in apps)
    rates = np.mgrid[0:0.07:281j, 0:0.025:251j].reshape(2, -1).T
    bounds = rates @ spare + np.maximum(prices - rates @ sizes.T, 0).sum(1)
    return float(bounds.min()) * HOURS_IN_A_MONTH


def _live(options: Options, *, steer: bool) -> tuple[float, float]:
    """The plan's forecast, and the price of the nodes that are empty once the service rests."""
    machines, apps = _cluster(options.scaled(_LIVE_NODES), Random(0))
    rules = _policy(steer=steer)
    with options.plane() as plane:
        plane.api.add(*_nodes(machines))
        plane.api.add(*(workload("Deployment", a.name, a.replicas, **_requests(a)) for a in apps))

        def cost_in_use() -> float:
            pods = (item for app in apps for item in running(plane.api, app.name, app.replicas))
            in_use = {item["spec"]["nodeName"] for item in pods}
            return HOURS_IN_A_MONTH * sum(machines[name].hourly for name in in_use)

        before = cost_in_use()
        forecast = _forecast(options.scratch, rules, f"--kubeconfig={plane.kubeconfig}")
        with serving(plane, rules) as host:

            def rests() -> bool:
                report = host.cycle()
                return not (report["evictions"] or report["inFlight"])

            wait_until(lambda: rests() and rests(), "the strategy to rest")
        return forecast, before - cost_in_use()


def _nodes(machines: dict[str, Instance]) -> list[Json]:
    return [
        node(name, cpu=machine.cpus, memory=f"{machine.gibs}Gi", labels={_TYPE: machine.name})
        for name, machine in machines.items()
    ]


def _requests(app: App) -> Json:
    return {"cpu": app.cpus, "memory": f"{int(app.gibs * 1024)}Mi"}


def _policy(*, steer: bool) -> Json:
    args = {"maxUtilization": {"cpu": 100, "memory": 100}, "minNodeAge": "0s"}
    table = [{"matchLabels": {_TYPE: each.name}, "hourly": each.hourly} for each in _INSTANCES]
    made: Json = plain_policy(
        {"ConsolidateNodes": args},
        safety={"ledger": LEDGER},
        moves={"closeNodes": True, "maxClosedNodes": "100%", "steer": steer},
        prices={"table": table},
    )
    return made


def _forecast(folder: Path, rules: Json, source: str) -> float:
    (file := folder / "policy.json").write_text(json.dumps(rules))
    done = run(HOST, "plan", f"--policy-config-file={file}", source, "-o", "json")
    if done.returncode or not (gain := json.loads(done.stdout)["gain"]):
        raise MeasurementError(f"the plan frees no node: {done.stderr[-2000:]}")
    return float(gain["savingPerMonth"])
