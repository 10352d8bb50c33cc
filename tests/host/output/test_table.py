"""A plan for the person who has to approve it."""

import pytest

from tests.host.strategies.packing.clusters import CONSOLIDATE, closing
from webhook_sdk.testing import node, pod

LABELS = {
    "eks.amazonaws.com/nodegroup": "general",
    "eks.amazonaws.com/capacityType": "ON_DEMAND",
    "topology.kubernetes.io/zone": "us-east-1a",
    "node.kubernetes.io/instance-type": "m6i.2xlarge",
}
A, B = "ip-10-0-40-100.ec2.internal", "ip-10-0-40-200.ec2.internal"


@pytest.fixture
def plan(cli):
    prices = {"table": [{"hourly": 0.384}]}
    rules = closing({CONSOLIDATE: {}}, steer=True, maxNoOfPodsToEvictPerNode=1, prices=prices)
    objects = [node(A, labels=LABELS), node(B, labels=LABELS), pod("db-1", A, cpu=2)]
    objects += [pod(f"web-{i}", on, cpu=1) for i, on in enumerate((A, B, B, B))]
    return lambda: cli("plan", *cli.inputs(rules, objects)).out


def test_totals_and_gain_come_first_and_each_move_is_listed_once(plan):
    text = plan()
    lines = [" ".join(line.split()) for line in text.splitlines()]

    assert lines[:3] == [
        "This plan would move 2 pods of 2 workloads off 1 node: "
        "2 by eviction; 1 would wait for a limit.",
        "This would free 1 node with 8 CPUs. Removing that node would save 280.32 a month.",
        "Risks: 1 workload would go to zero.",
    ]
    assert f"{A} -2 0.384 general us-east-1a m6i.2xlarge on-demand" in lines
    assert "default/ReplicaSet/web 1 of 4 1 by eviction; 1 would wait for a limit" in lines
    assert (text.count("default/db-1"), text.count("default/web-0")) == (1, 1)
    assert "In flight" not in text


@pytest.mark.parametrize("columns", [60, 80, 120])
def test_it_fits_the_width_and_says_once_what_every_move_shares(plan, monkeypatch, columns):
    monkeypatch.setenv("COLUMNS", str(columns))

    text = plan()

    assert max(map(len, text.splitlines())) <= columns
    assert text.count("its node can be emptied") == 1
