"""Three spot nodes are interrupted one after the other, while another strategy takes 30 s."""

import json
import time
from collections.abc import Iterator

from benchmarks.cluster_file import Json
from benchmarks.figures import Figure
from benchmarks.moves.stage import Options, start_host
from tests.support.drains import pods_on
from tests.support.http import Call, ScriptedServer, decisions
from tests.support.moves import LEDGER
from tests.support.policies import plain_policy
from tests.support.processes import wait_until
from tests.support.workloads import running, workload
from webhook_sdk.testing import node

_SPOT = "spot-1", "spot-2", "spot-3"
_APPS, _SLOW_SECONDS, _SECONDS_APART = 25, 30, 5


def measure(options: Options) -> Iterator[Figure]:
    with options.plane() as plane, ScriptedServer(_drain) as spot, ScriptedServer(_dawdle) as slow:
        api, apps = plane.api, [f"app-{number}" for number in range(options.scaled(_APPS))]
        api.add(*(node(name, cpu=32) for name in _SPOT))
        api.add(*(workload("Deployment", app, len(_SPOT), cpu="250m") for app in apps))
        for app in apps:
            running(api, app, len(_SPOT))
        # These are small, so that the replacements also land on the spot nodes that go later.
        api.add(*(node(f"steady-{number}", cpu=8) for number in range(4)))
        plane.kubelets.start_seconds, triggered = 1, {}
        with start_host(plane, _policy(spot.url, slow.url)) as host:
            host.wait_until(lambda: slow.calls, "the slow strategy to be asked")
            for name in _SPOT:
                pods, triggered[name] = set(pods_on(api, name)), time.time()
                body = json.dumps({"strategy": "Spot", "nodes": [name]})
                host.request("POST", "/api/v1/trigger", body=body)
                first = wait_until(
                    lambda p=pods: [e for e in plane.evictions() if e.name in p], name
                )
                triggered[name] = first[0].at.timestamp() - triggered[name]
                time.sleep(_SECONDS_APART)
            give_up = time.monotonic() + 60
            while (
                left := [p for n in _SPOT for p in pods_on(api, n)]
            ) and time.monotonic() < give_up:
                time.sleep(0.5)
            host.finished(1).wait_until(
                lambda: "Timer" in _finished(host.request("GET", "/api/v1/runs").json), "the tick"
            )
        time.sleep(2)  # so that no pod's timer outlives the server
    basis = ", ".join(f"{seconds:.2f} s" for seconds in triggered.values())
    yield Figure(
        "Spot wave: trigger to first eviction, the longest", max(triggered.values()), "s", 1, basis
    )
    yield Figure(
        "Spot wave: pods left on the three nodes", len(left), "", 0, f"{len(plane.evicted())} moves"
    )
    yield Figure("Spot wave: calls to the slow strategy", len(slow.calls), "", 1)


def _finished(listed: Json) -> list[str]:
    return [
        cause for run in listed["runs"] if run["state"] == "Finished" for cause in run["causes"]
    ]


def _policy(spot: str, slow: str) -> Json:
    """It has the default safeguards, cooldowns and cap on closed nodes."""
    urgent = {"urgent": True, "mayCloseNodes": True, "maxEvictionsPerCycle": 110}
    webhooks = [
        {"name": "Slow", "url": slow, "timeout": "60s"},
        {"name": "Spot", "url": spot, **urgent},
    ]
    top = {"webhooks": webhooks, "safety": {"ledger": LEDGER}, "moves": {"closeNodes": True}}
    return dict(plain_policy({"Slow": {}, "Spot": {}}, **top))


def _dawdle(call: Call) -> Json:
    time.sleep(_SLOW_SECONDS)
    return dict(decisions(call.json, evictions=[]))


def _drain(call: Call) -> Json:
    request = call.json
    nodes = [
        n["name"]
        for n in request["nodes"]
        if n["name"] in request["cause"]["nodes"] and not n["closed"]
    ]
    pods = (pod for pod in request["candidates"] if pod["node"] in nodes)
    evictions = [{"podUID": pod["uid"], "group": pod["node"]} for pod in pods]
    groups = [{"name": name, "pace": "Gradual", "closeNodes": [name]} for name in nodes]
    return dict(decisions(request, evictions=evictions, groups=groups))
