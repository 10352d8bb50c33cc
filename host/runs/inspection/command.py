"""An inspection from start to end. It only reads."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from msgspec import structs

from host.cluster.drainers import is_draining
from host.cluster.snapshot import Snapshot
from host.cycle.ledger.stores import MemoryLedger
from host.cycle.pricing import with_estimated_prices
from host.cycle.report import Gain, Report
from host.runs.blockers import Survey
from host.runs.inspection.hazards import find_hazards, replicas_of
from host.runs.inspection.result import (
    Finding,
    Inspection,
    NodeBlockers,
    Prospect,
    label_of,
    merged,
)
from host.runs.inspection.starting_policy import Written, starting_policy, trial_policy
from host.runs.inspection.waste import find_waste
from host.runs.pins import Pins
from host.runs.scene import Scene

# A plan with this many moves may have been cut off: the ledger holds about twice as many, and a
# search ends at about that size too.
_MANY_MOVES = 500
_NO_GAIN = Gain(nodes=[], cpus=0, gpus=0, pending_pods=[])


class Inspected(NamedTuple):
    inspection: Inspection
    # The trial's plan, and its snapshot with the prices.
    plan: Report
    snapshot: Snapshot


def inspect(draining: Scene, trial: Scene, facts: Written) -> Inspected:
    """Surveys a drain of each node, plans the trial policy, and collects the findings.

    `draining` has a drain's policy, and `trial` has `trial_policy(facts)`. They share one snapshot.
    """
    survey, snapshot = Survey(draining), draining.snapshot
    nodes = [
        NodeBlockers(name=node.name, blockers=list(survey.of([node.name]).blockers.values()))
        for node in snapshot.nodes
    ]
    trial = trial.with_ports(ledger=MemoryLedger())
    if estimates := not trial.policy.document.prices.has_source:
        trial = replace(trial, snapshot=with_estimated_prices(snapshot))
    report, pins = trial.plan(), Pins(trial)
    replicas = replicas_of(pins.loop)
    findings = [
        *merged(_blocking(nodes, pins)),
        *merged(find_hazards(pins.loop, replicas)),
        *merged(find_waste(report, pins, replicas)),
    ]
    codes = {finding.code for finding in findings}
    gain = _prospect(report, estimated=estimates)
    if "LocalDataKeepsNode" in codes and not gain.partial:
        with_empty_dirs = (
            replace(trial, policy=trial_policy(facts, evicts_empty_dirs=True)).plan().gain
        )
        if with_empty_dirs and len(with_empty_dirs.nodes) > len(gain.nodes):
            gain = structs.replace(gain, nodes_without_empty_dirs=with_empty_dirs.nodes)
    inspection = Inspection(
        now=report.now,
        pods=len(snapshot.pods),
        nodes=nodes,
        findings=findings,
        gain=gain,
        policy=starting_policy(codes, facts),
        strategies=report.strategies,
        warnings=[*draining.caveats, *report.warnings],
        errors=report.errors,
    )
    return Inspected(inspection, report, trial.priced_snapshot())


def _prospect(report: Report, *, estimated: bool) -> Prospect:
    gain = Prospect(**structs.asdict(report.gain or _NO_GAIN), estimated=estimated)
    if not gain.nodes:
        return structs.replace(gain, saving_per_month=0)
    return structs.replace(gain, partial=len(report.moves()) >= _MANY_MOVES)


def _blocking(nodes: Sequence[NodeBlockers], pins: Pins) -> Iterator[Finding]:
    model = pins.loop.model
    for node in nodes:
        if node.blockers and is_draining(model.state.nodes[node.name]):
            first = node.blockers[0]
            yield Finding(
                topic="Blocker",
                code="DrainIsHeldUp",
                object=f"Node {node.name}",
                message=f"it is being drained, but {first.namespace}/{first.name} cannot go",
                advice="clear its blockers first",
                nodes=[node.name],
            )
        for blocker in node.blockers:
            pod = model.state.by_key[blocker.namespace, blocker.name].view
            yield Finding(
                topic="Blocker",
                code=blocker.code,
                object=label_of(model.workloads.of(pod)),
                message=blocker.message,
                advice=blocker.advice,
                nodes=[node.name],
            )
