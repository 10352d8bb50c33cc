"""What each strategy of a planned cycle did with one pod, or why it did nothing."""

from collections.abc import Iterator

from host.cluster.records import PodRecord
from host.cycle.candidates.selection import Selection
from host.cycle.report import Code, Eviction, OpenMove, Refusal, Report
from host.policy.model import Step
from host.runs.pins import Pins
from host.strategies.arguments import Scope
from webhook_sdk import Pod, Strategy, selects
from webhook_sdk.shapes import Record


class Finding(Record, frozen=True, kw_only=True):
    profile: str
    strategy: str
    # Evicted, Queued, Refused, NotChosen, Protected, NotOffered, AlreadyGone or Failed.
    verdict: str
    code: Code | None = None
    message: str
    predicted_node: str | None = None
    # What the strategy said that it saw.
    summary: str | None = None
    # These two are set for a move or a refusal.
    method: str | None = None
    group: str | None = None
    # For a refusal, this says why the pod would not reach each target.
    targets: dict[str, str] = {}


def findings_on(
    record: PodRecord, turns: list[tuple[Selection, Step]], report: Report, pins: Pins
) -> Iterator[Finding]:
    pod = record.view
    entries = [
        e for e in (*report.refusals, *report.evictions, *queued_moves(report)) if e.uid == pod.uid
    ]
    summaries = {(run.profile, run.strategy): run.summary for run in report.strategies}
    for selection, step in turns:
        names = selection.profile.name, step.name
        entry = next(
            (e for e in entries if (e.profile, e.strategy) == names and _was_judged(e)), None
        )
        failure = next((e.message for e in report.errors if (e.profile, e.strategy) == names), None)
        unseen = _why_unseen(record, selection, step, report)
        code = node = None
        if unseen:
            verdict, message = unseen
        elif entry:
            entries.remove(entry)
            verdict, message, node = "Evicted", entry.reason, entry.predicted_node
            if isinstance(entry, OpenMove):
                verdict, message = "Queued", f"chosen ({entry.reason}); it waits for its turn"
            if isinstance(entry, Refusal):
                verdict, code, message = (
                    "Refused",
                    entry.code,
                    f"chosen ({entry.reason}), but {entry.message}",
                )
                message += _fit_obstacles(record, selection) if code is Code.NO_NODE_FITS else ""
        else:
            verdict, message = (
                ("Failed", failure)
                if failure
                else ("NotChosen", _why_not_chosen(record, selection, step, pins))
            )
            if not failure and (summary := summaries.get(names)):
                message += f". It saw: {summary}"
        yield Finding(
            profile=names[0],
            strategy=names[1],
            verdict=verdict,
            code=code,
            message=message,
            predicted_node=node,
            summary=summaries.get(names),
            method=entry.method if entry and not unseen else None,
            group=entry.group if entry and not unseen else None,
            targets=dict(entry.targets) if isinstance(entry, Refusal) and not unseen else {},
        )


def queued_moves(report: Report) -> list[OpenMove]:
    return [move for move in report.in_flight if move.state == "Queued"]


def _was_judged(entry: Eviction) -> bool:
    return not (isinstance(entry, Refusal) and entry.code in (Code.DUPLICATE, Code.NOT_OFFERED))


def _why_unseen(
    record: PodRecord, selection: Selection, step: Step, report: Report
) -> tuple[str, str] | None:
    pod, node = record.view, selection.state.nodes.get(record.view.node)
    if pod.uid not in selection.state.by_uid:
        by = next((entry.strategy for entry in report.evictions if entry.uid == pod.uid), None)
        if move := next((move for move in queued_moves(report) if move.uid == pod.uid), None):
            return "Queued", f"it waits for its turn in {move.strategy}'s group {move.group}"
        return (
            "AlreadyGone",
            f"{by} has evicted it" if by else "an earlier eviction of it is under way",
        )
    include = step.settings.include
    if node is None and (pod.node or "pendingPods" not in include):
        return (
            "NotOffered",
            f"its node {pod.node} is not known" if pod.node else "it has no node yet",
        )
    if node and node not in selection.offer(unready="unreadyNodes" in include)[0]:
        selected = selects(selection.profile.node_selector, node.labels)
        cause = "is not ready" if selected else "does not match nodeSelector"
        return "NotOffered", f"its node {pod.node} {cause}"
    if len(selection.nodes) < (min_nodes := selection.policy.document.min_nodes):
        return "NotOffered", f"the profile sees fewer ready nodes than minNodes ({min_nodes})"
    if reason := selection.protections.why_protected(record):
        return "Protected", reason
    if not step.settings.within([pod]):
        return "NotOffered", "it is outside the registration's namespaces or labelSelector"
    if selection.hides(pod, step):
        return "NotOffered", "its namespace does not match namespaceLabelSelector"
    return None


def _why_not_chosen(record: PodRecord, selection: Selection, step: Step, pins: Pins) -> str:
    pod = record.view
    args = step.target.parse_args(step.args) if isinstance(step.target, Strategy) else None
    if isinstance(args, Scope) and not args.within([pod]):
        return "it is outside the strategy's namespaces or labelSelector"
    message = "it was offered, and the strategy did not choose it"
    if refused := selection.refusal(selection.move(record, step.name)):
        message += f"; it could not go anyway, since {refused.message}"
        message += _fit_obstacles(record, selection) if refused.code is Code.NO_NODE_FITS else ""
    elif selection.policy.may_close_nodes(step):
        cause = pins.of_pod(record, selection.profile.name, step.name)
        message += f"; it could not go anyway, since {cause}" if cause else ""
    return message


def _fit_obstacles(record: PodRecord, selection: Selection) -> str:
    """Counts the other nodes, each under the first `nodeFit` test that it fails."""
    pod, nodes = record.view, selection.state.node_index
    tests = {
        "not ready, or outside DefaultEvictor's nodeSelector": selection.destinations,
        "cordoned": nodes.open_to(pod),
        "outside its node selector or affinity": nodes.matching(pod),
        "with a taint that it does not tolerate": nodes.tolerated_by(pod),
        "with no free pod slot": nodes.with_room_for(Pod(uid="", name="")),
    }
    for resource, amount in pod.requests.items():
        tests[f"short of {resource}"] = nodes.with_room_for(
            Pod(uid="", name="", requests={resource: amount})
        )
    tests["against anti-affinity"] = selection.state.fit.destinations(record.kind, pod)
    left, counts = nodes.all.without(pod.node), []
    for obstacle, passing in tests.items():
        if failing := left - passing:
            counts.append(f"{len(failing):,} {obstacle}")
        left &= passing
    return f": {', '.join(counts) or 'there is no other node'}"
