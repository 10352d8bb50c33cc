from datetime import UTC, datetime

from prometheus_client.parser import text_string_to_metric_families

from host.cycle.pricing import with_estimated_prices
from host.cycle.report import Gain, GroupEntry, Report
from host.harness.objects import snapshot_of
from host.service.metrics import Metrics
from webhook_sdk.testing import node

NOW = datetime(2026, 6, 1, tzinfo=UTC)
# This is the estimate for a node of 2 CPUs and 8 GiB.
MONTH = 70.9


def closing(name):
    texts = dict.fromkeys(("name", "profile", "strategy", "pace", "reason", "message"), "")
    nodes = {"close_nodes": (name,), "make_room_for": ()}
    return GroupEntry(**texts, **nodes, state="Holding", members=1, moved=1, deadline=NOW)


def test_a_saving_counts_until_its_node_reopens_or_is_removed():
    metrics = Metrics()

    def run(nodes, closed, gained=""):
        gain = Gain(nodes=list(gained), cpus=0, gpus=0, pending_pods=[]) if gained else None
        report = Report(now=NOW, dry_run=False, groups=list(map(closing, closed)), gain=gain)
        snapshot = snapshot_of(node(name, cpu=2, memory="8Gi") for name in nodes)
        metrics.count(report, with_estimated_prices(snapshot))
        families = text_string_to_metric_families(metrics.render().decode())
        values = {sample.name: sample.value for family in families for sample in family.samples}
        names = "descheduler_saving_per_month", "descheduler_removed_saving_per_month_total"
        return [round(values[name], 1) for name in names]

    assert run("abc", closed="ab", gained="ab") == [2 * MONTH, 0]
    assert run("abc", closed="ab") == [2 * MONTH, 0]
    assert run("abc", closed="a") == [MONTH, 0]
    assert run("bc", closed="a") == run("bc", closed="") == [0, MONTH]
