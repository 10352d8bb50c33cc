"""The order in which the strategy of `drain` moves pods."""

from datetime import UTC, datetime

from host.strategies.draining import drain_nodes
from webhook_sdk import Cause, Owner, Pod, StrategyRequest


def replicas(app, count, node="n1"):
    owner = Owner(kind="ReplicaSet", name=app, uid=app, controller=True)
    names = (f"{app}-{number}" for number in range(count))
    return [Pod(uid=name, name=name, namespace="a", node=node, owners=(owner,)) for name in names]


def order_of(pods, **data):
    request = StrategyRequest(
        api_version="descheduler-host.io/v1",
        kind="StrategyRequest",
        uid="1",
        strategy=drain_nodes.name,
        profile="drain",
        now=datetime(2026, 1, 1, tzinfo=UTC),
        cause=Cause(kind="Trigger", nodes=("n1",), data=data),
        nodes=(),
        candidates=tuple(pods),
    )
    apps = (decision.pod_uid.split("-")[0] for decision in drain_nodes(request).evictions)
    return list(dict.fromkeys(apps))


def test_the_workload_with_the_most_turns_left_goes_first():
    pods = [*replicas("solo", 1), *replicas("wide", 6), *replicas("narrow", 4)]
    assert order_of(pods) == ["wide", "narrow", "solo"]
    assert order_of(pods, atOnce={"wide": 2}) == ["narrow", "wide", "solo"]


def test_pods_of_other_nodes_and_excepted_ones_stay():
    pods = [*replicas("here", 1), *replicas("there", 1, "n2"), *replicas("failed", 1)]
    assert order_of(pods, **{"except": ["failed-0"]}) == ["here"]
