"""What an inspection finds, as plain data."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Any, Literal

from host.cycle.report import Gain, Notice, StrategyRun
from host.runs.blockers import Blocker
from webhook_sdk.shapes import Record

# A Blocker stops our drain, a Hazard stalls or hurts another tool's, and Waste is paid for and not
# used.
Topic = Literal["Blocker", "Hazard", "Waste"]


class Finding(Record, frozen=True, kw_only=True):
    topic: Topic
    code: str
    # Such as `PodDisruptionBudget shop/web` or `Node n1`.
    object: str
    message: str
    advice: str
    # The nodes that it concerns.
    nodes: list[str] = []


class NodeBlockers(Record, frozen=True, kw_only=True):
    """The pods that would block a drain of this node alone."""

    name: str
    blockers: list[Blocker]


class Prospect(Gain, frozen=True, kw_only=True):
    """The gain of the starting policy, if it could close any number of nodes at once."""

    # The saving is in dollars, from the nodes' sizes, since no source of prices was given.
    estimated: bool = False
    # The plan is near the size at which it is cut off, so later ones may empty more nodes.
    partial: bool = False
    # The nodes that it would empty if emptyDir volumes could be lost, if those are more.
    nodes_without_empty_dirs: list[str] = []


class Inspection(Record, frozen=True, kw_only=True):
    now: datetime
    pods: int
    nodes: list[NodeBlockers]
    findings: list[Finding]
    gain: Prospect
    policy: dict[str, Any]
    # What the packing strategies saw.
    strategies: list[StrategyRun]
    warnings: list[Notice]
    errors: list[Notice]


def label_of(workload: str) -> str:
    namespace, kind, name = workload.split("/", 2)
    return f"{kind} {namespace}/{name}"


def merged(findings: Iterable[Finding]) -> Iterator[Finding]:
    """Merges the findings with the same code and object into one that has all their nodes."""
    alike = defaultdict(list)
    for finding in findings:
        alike[finding.code, finding.object].append(finding)
    for (code, label), (first, *others) in alike.items():
        yield Finding(
            topic=first.topic,
            code=code,
            object=label,
            message="; ".join(dict.fromkeys(each.message for each in (first, *others))),
            advice=first.advice,
            nodes=sorted({node for each in (first, *others) for node in each.nodes}),
        )
