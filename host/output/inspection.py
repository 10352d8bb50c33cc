"""An inspection for people: on one screen, or with every finding."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import mode
from typing import NamedTuple

from rich.cells import cell_len

from host.output.console import Screen
from host.output.sections import Section
from host.policy.converting import yaml_text
from host.runs.inspection.result import Finding, Inspection, NodeBlockers, Prospect, Topic
from host.strategies.pods import first_few
from host.text import counted

# The most important come first. Any other code is its own title, and follows the first few.
_TITLES = {
    "DrainIsHeldUp": "Being drained now, and held up",
    "ClusterUnhealthy": "Too many nodes are not ready",
    "BudgetForbids": "A budget forbids it",
    "OverlappingBudgets": "Several budgets select one pod",
    "WouldGoDown": "The only replica would go down",
    "WorkloadUnavailable": "Its other replicas are down",
    "OptedOut": "Annotated not to be evicted",
    "LastAttempt": "A Job would fail for good",
    "WouldNotBeReplaced": "No replacement would be created",
    "WouldReturn": "Its replacement would come back",
    "NoController": "Nothing would recreate the pod",
    "LocalData": "An emptyDir would be lost",
    "BudgetAllowsNothing": "Budgets that allow no eviction",
    "SingleReplica": "Single replicas",
    "ReplicasShareNode": "All replicas on one node",
    "ReplicasShareZone": "All replicas in one zone",
    "PendingPodCouldStart": "Pending, and a move would start it",
    "NodeIsEmpty": "Empty already",
    "NodeCouldBeEmptied": "Could be emptied",
    "ReplicasWouldShareNode": "Would then be all on one node",
    "LocalDataKeepsNode": "An emptyDir keeps a half-empty node",
    "PodKeepsNode": "A pod keeps a half-empty node",
    "NodeIsKept": "Half empty, but may not go",
}
_RANKS = dict(zip(_TITLES, range(len(_TITLES)), strict=True))
COLOURS: dict[Topic, str] = {"Blocker": "red", "Hazard": "yellow", "Waste": "cyan"}
_WIDEST = 120


class Group(NamedTuple):
    """The findings that share one code."""

    title: str
    findings: list[Finding]

    @property
    def names(self) -> list[str]:
        return [finding.object.partition(" ")[2] for finding in self.findings]

    @property
    def advice(self) -> str:
        """The advice that most of the findings give."""
        return mode(finding.advice for finding in self.findings)

    def by_advice(self) -> list["Group"]:
        parts = defaultdict(list)
        for finding in self.findings:
            parts[finding.advice].append(finding)
        return [Group(self.title, findings) for findings in parts.values()]


class Chapter(NamedTuple):
    topic: Topic
    heading: str
    groups: list[Group]


def chapters_of(inspection: Inspection) -> Iterator[Chapter]:
    headings: dict[Topic, str] = {
        "Blocker": "What would block descheduler-host drain",
        "Hazard": "What would stall or hurt an upgrade, an autoscaler or kubectl drain",
        "Waste": "What is wasted",
    }
    for topic, heading in headings.items():
        by_code = defaultdict(list)
        for finding in (finding for finding in inspection.findings if finding.topic == topic):
            by_code[finding.code].append(finding)
        groups = [
            Group(_TITLES.get(code, code), sorted(by_code[code], key=lambda f: -len(f.nodes)))
            for code in sorted(by_code, key=lambda code: _RANKS.get(code, _RANKS["LastAttempt"]))
        ]
        if groups:
            yield Chapter(topic, heading, groups)


def verdicts(inspection: Inspection) -> list[str]:
    """The few sentences that lead the table and the page."""
    nodes, gain = counted(len(inspection.nodes), "node"), inspection.gain
    if not inspection.nodes:
        return ["There are no nodes to inspect."]
    if not inspection.findings:
        size = f"{nodes}, {counted(inspection.pods, 'pod')}"
        return [f"Nothing to do: no drain is blocked and no waste was found ({size})."]
    blocked = [node for node in inspection.nodes if node.blockers]
    slightly = sum(map(_has_only_empty_dirs, blocked))
    qualifier = f", {slightly:,} only for emptyDir volumes" if slightly else ""
    lines = [
        f"{len(blocked):,} of {nodes} would not drain{qualifier}."
        if blocked
        else "Every node would drain."
    ]
    if gain.nodes:
        emptied = "At least " * gain.partial + counted(len(gain.nodes), "node")
        lines.append(f"{emptied} could be emptied{_saving(gain)}.")
    if more := gain.nodes_without_empty_dirs:
        lines.append(f"{counted(len(more), 'node')} could be emptied if emptyDirs may be lost.")
    if gain.pending_pods:
        lines.append(f"{counted(len(gain.pending_pods), 'Pending pod')} could start.")
    return lines


def _has_only_empty_dirs(node: NodeBlockers) -> bool:
    return all(blocker.code == "LocalData" for blocker in node.blockers)


def _saving(gain: Prospect) -> str:
    if (saving := gain.saving_per_month) is None:
        return ""
    if gain.estimated:
        return f", saving an estimated ${saving:,.0f} a month (no prices given)"
    return f", saving {'at least ' * bool(gain.unpriced_nodes)}{saving:,.2f} a month"


def cause_of(finding: Finding) -> str:
    where = "" if finding.object.startswith("Node ") else f" (on {first_few(finding.nodes)})"
    return finding.message + where


def blockers_by_node(inspection: Inspection) -> Section:
    rows = [
        (node.name, f"{blocker.namespace}/{blocker.name}", blocker.code)
        for node in inspection.nodes
        for blocker in node.blockers
    ]
    return Section("Blockers by node", "red", ("Node", "Pod", "Code"), rows, "Code")


def print_inspection(inspection: Inspection, *, details: bool = False) -> None:
    screen = Screen()
    for line in verdicts(inspection):
        screen.say(line, "bold")
    for chapter in chapters_of(inspection):
        screen.print()
        screen.say(chapter.heading, f"bold {COLOURS[chapter.topic]}")
        if chapter.topic == "Blocker" and not details:
            blocked = sorted((n for n in inspection.nodes if n.blockers), key=_has_only_empty_dirs)
            _print_names(screen, "Nodes", [node.name for node in blocked])
        for group in chapter.groups:
            (_print_in_full if details else _print_briefly)(screen, group)
    if details:
        screen.section(blockers_by_node(inspection))
        for run in inspection.strategies:
            screen.say(f"{run.strategy} saw: {run.summary}")
    for kind, notices in (("warning", inspection.warnings), ("error", inspection.errors)):
        for notice in notices:
            screen.say(f"{kind}: {notice.message}", "yellow")


def print_starting_policy(inspection: Inspection, saved_in: str | None, *, details: bool) -> None:
    screen = Screen()
    if saved_in or "moves" in inspection.policy:
        screen.print()
        saved = f"saved in {saved_in}" if saved_in else "which --write-policy FILE saves"
        screen.say(f"A policy to start from, {saved}", "bold green")
        for line in yaml_text(inspection.policy, compact=True).splitlines():
            screen.say(f"  {line}")
    if inspection.findings and not details:
        screen.say("--details lists every finding, with its nodes and its cause.", "dim")


def _print_briefly(screen: Screen, group: Group) -> None:
    for part in group.by_advice():
        _print_names(screen, part.title, part.names)
        screen.say(f"    -> {part.advice}", "dim")


def _print_names(screen: Screen, title: str, names: Sequence[str]) -> None:
    lead = f"  {title} ({len(names):,}): "
    screen.say(lead + _as_many_as_fit(names, min(screen.width, _WIDEST) - len(lead)))


def _as_many_as_fit(names: Sequence[str], width: int) -> str:
    """Joins as many names as fit the width, and always at least one."""
    for count in range(min(len(names), width // 3), 1, -1):
        text = ", ".join(names[:count]) + ", ..." * (count < len(names))
        if cell_len(text) <= width:
            return text
    return names[0] + ", ..." * (len(names) > 1)


def _print_in_full(screen: Screen, group: Group) -> None:
    """A remedy is said once, above the findings that share it."""
    for part in group.by_advice():
        rows = [(finding.object, cause_of(finding)) for finding in part.findings]
        screen.table(f"{part.title}: {part.advice}", "default", ("Object", "Why"), rows)
