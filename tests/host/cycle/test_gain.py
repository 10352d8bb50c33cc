import json

from tests.host.strategies.packing.clusters import CONSOLIDATE, MAKE_ROOM, closing, loaded, waiting
from webhook_sdk import Group, evict, strategy
from webhook_sdk.testing import pod

OBJECTS = [*loaded(a=[1], b=[1, 1], c=[1, 1, 1]), waiting("big", cpu=8)]
RULES = closing({MAKE_ROOM: {}, CONSOLIDATE: {}}, steer=True, maxNoOfPodsToEvictPerNode=1)
GAIN = {"nodes": ["b"], "cpus": 8, "gpus": 0, "pendingPods": ["default/big"]}
GAIN |= {"savingPerMonth": None, "unpricedNodes": ["b"]}
SAID = "This would free 1 node with 8 CPUs, and start 1 Pending pod: default/big."


def test_plan_and_simulate_say_what_is_gained(cli):
    for command in ("plan", "simulate"):
        inputs = cli.inputs(RULES, OBJECTS)
        assert json.loads(cli(command, *inputs, "-o", "json").out)["gain"] == GAIN
        assert SAID in cli(command, *inputs).out


def test_a_simulation_counts_only_what_has_happened_by_its_end(cli):
    outcome = cli("simulate", *cli.inputs(RULES, OBJECTS), "--cycles=1", "-o", "json")

    assert outcome.report["gain"] == GAIN | {"nodes": [], "cpus": 0, "unpricedNodes": []}


def test_a_node_that_was_empty_or_keeps_a_pod_is_no_gain(cli):
    @strategy("Drain")
    def drain(request):
        yield Group(name="g", close_nodes=("a", "empty"))
        yield from (evict(pod, "drain", group="g") for pod in request.candidates)

    def gain(*others):
        objects = [*loaded(a=[1], b=[], empty=[]), *others]
        return cli.plan(closing({"Drain": {}}), objects, strategies=[drain]).report["gain"]

    assert gain(pod("agent", "a", owner="DaemonSet"))["nodes"] == ["a"]
    assert gain(pod("pet", "a", owner="")) is None
