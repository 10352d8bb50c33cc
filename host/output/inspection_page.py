"""An inspection on the page that plans use."""

from host.cluster.snapshot import Snapshot
from host.cycle.report import Report
from host.output.inspection import (
    COLOURS,
    Chapter,
    blockers_by_node,
    cause_of,
    chapters_of,
    verdicts,
)
from host.output.node_chart import NodeChart
from host.output.page import render_page
from host.output.review import notices
from host.output.sections import Line, Section
from host.policy.converting import yaml_text
from host.runs.inspection.result import Inspection
from host.strategies.pods import first_few
from host.text import counted


def render_inspection(inspection: Inspection, plan: Report, snapshot: Snapshot) -> str:
    """The chart shows the nodes before and after `plan`."""
    aside = f"As of {inspection.now.isoformat(timespec='seconds')}. Nothing has been changed."
    if inspection.gain.estimated:
        aside += " All prices are estimates in dollars, from the nodes' sizes."
    headline = [*(Line(text, "bold") for text in verdicts(inspection)), Line(aside, "dim")]
    chapters = list(chapters_of(inspection))
    blocked = [node for node in inspection.nodes if node.blockers]
    notes = {node.name: counted(len(node.blockers), "blocker") for node in blocked}
    policy = [(yaml_text(inspection.policy, compact=True),)] * ("moves" in inspection.policy)
    parts: list[Section | NodeChart] = [
        *notices(inspection.warnings, inspection.errors),
        _overview(chapters),
        Section("A policy to start from", "green", ("policy.yaml",), policy),
        NodeChart(snapshot, plan, notes),
        *map(_in_full, chapters),
        blockers_by_node(inspection),
    ]
    return render_page("Cluster inspection", headline, parts)


def _overview(chapters: list[Chapter]) -> Section:
    rows = [
        (chapter.topic, group.title, f"{len(group.names):,}", first_few(group.names), group.advice)
        for chapter in chapters
        for group in chapter.groups
    ]
    return Section("Findings", "", ("Kind", "Finding", "Count", "Objects", "Remedy"), rows)


def _in_full(chapter: Chapter) -> Section:
    rows = [
        (group.title, finding.object, f"{cause_of(finding)}\n-> {finding.advice}")
        for group in chapter.groups
        for finding in group.findings
    ]
    headings = "Finding", "Object", "Why, and a remedy"
    return Section(chapter.heading, COLOURS[chapter.topic], headings, rows, "Finding")
