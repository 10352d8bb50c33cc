"""Why a pod goes or stays, strategy by strategy. It watches a real cycle, and guesses nothing."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

from host.cluster.pod_moves import PastMove
from host.cluster.records import Key, PodRecord
from host.cluster.snapshot import Snapshot
from host.cycle.candidates.selection import Selection
from host.cycle.gain import keeps_node_in_use
from host.cycle.report import Code, Eviction, Notice, OpenMove, Refusal, Report
from host.cycle.workloads import Workloads
from host.errors import ClusterError, InputError
from host.policy.model import Step
from host.runs.pins import Pins
from host.runs.scene import Scene
from host.runs.subjects import Subject
from host.strategies.arguments import Scope
from host.text import counted
from webhook_sdk import Pod, Strategy, selects
from webhook_sdk.conform import nearest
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
    # Of a move or a refusal.
    method: str | None = None
    group: str | None = None
    # Of a refusal, as in the report.
    targets: dict[str, str] = {}


class PodExplanation(Record, frozen=True, kw_only=True):
    namespace: str
    name: str
    node: str
    evicted: bool
    findings: list[Finding]
    # It no longer exists. Then `node` and `evicted` tell of its last move.
    gone: bool = False
    # The moves on record that took or made a pod of its name, the newest first.
    moves: list[PastMove] = []


class PodSet(Record, frozen=True, kw_only=True):
    """A node or a workload that was asked about."""

    # Such as `Node n1` or `Deployment shop/web`.
    object: str
    # What the cycle does with it as a whole.
    message: str
    # As `namespace/name`. A node's DaemonSet and static pods are left out.
    pods: list[str]
    # A workload's moves on record, the newest first.
    moves: list[PastMove] = []


class Explanation(Record, frozen=True, kw_only=True):
    now: datetime
    pods: list[PodExplanation]
    pod_sets: list[PodSet] = []
    errors: list[Notice]
    warnings: list[Notice]


class _Found(NamedTuple):
    """What a subject stands for. A pod has neither a node nor a workload here."""

    keys: list[Key]
    node: str = ""
    workload: str = ""


def explain(scene: Scene, subjects: Sequence[Subject]) -> Explanation:
    """Raises InputError for a subject that does not exist, unless the history knows it."""
    records, history = scene.snapshot.table.by_key, _History(scene)
    workloads = Workloads(scene.snapshot)
    found = [each for s in subjects for each in _find(s, scene.snapshot, workloads, history)]
    keys = list(dict.fromkeys(key for each in found for key in each.keys))
    turns: list[tuple[Selection, Step]] = []
    report = Report(now=scene.now, dry_run=True)
    if any(key in records for key in keys):
        report = scene.with_extent(inspect=lambda *turn: turns.append(turn)).plan()
    pins, evicted, pods = Pins(scene), {entry.uid for entry in report.evictions}, []
    for key in keys:
        if (record := records.get(key)) is None:
            pods.append(_of_gone_pod(key, history.of_pod(key)))
            continue
        pods.append(
            PodExplanation(
                namespace=key[0],
                name=key[1],
                node=record.view.node,
                evicted=record.view.uid in evicted,
                findings=list(_findings(record, turns, report, pins)),
                moves=history.of_pod(key) if history.is_kept else [],
            )
        )
    pod_sets = [
        _of_node(each, report, pins) if each.node else _of_workload(each, report, history)
        for each in found
        if each.node or each.workload
    ]
    return Explanation(
        now=scene.now,
        pods=pods,
        pod_sets=pod_sets,
        errors=report.errors,
        warnings=report.warnings + [Notice(message=fault) for fault in history.faults],
    )


class _History:
    """It reads each namespace once. A fault counts only if the policy keeps a history."""

    def __init__(self, scene: Scene) -> None:
        self._read, self.is_kept = scene.past_moves, scene.policy.document.history.enabled
        self._moves: dict[str, list[PastMove]] = {}
        self.faults: list[str] = []

    def of(self, subject: Subject) -> list[PastMove]:
        """The newest first."""
        if (namespace := subject.namespace) not in self._moves:
            try:
                self._moves[namespace] = [move.spec for move in reversed(self._read(namespace))]
            except ClusterError as error:
                self._moves[namespace] = []
                self.faults = [f"the history cannot be read: {error}"] * self.is_kept
        return list(filter(subject.took_part_in, self._moves[namespace]))

    def of_pod(self, key: Key) -> list[PastMove]:
        return self.of(Subject(key[0], "Pod", key[1]))


def _find(
    subject: Subject, snapshot: Snapshot, workloads: Workloads, history: _History
) -> list[_Found]:
    """A pod comes before a workload of its name, and what exists before what is on record."""
    namespace, _, name = subject
    table, nodes = snapshot.table, [node.name for node in snapshot.nodes]
    if subject.is_pod(name) and (namespace, name) in table.by_key:
        return [_Found([(namespace, name)])]
    if namespace in ("", "node", "nodes") and name in nodes:
        users = filter(keeps_node_in_use, table.on_nodes({name}))
        return [_Found(sorted((r.view.namespace, r.view.name) for r in users), name)]
    members = defaultdict(list)
    for key, record in table.by_key.items():
        members[workloads.of(record.view)].append(key)
    if matches := [
        _Found(sorted(keys), workload=workload)
        for workload, keys in members.items()
        if keys[0][0] == namespace and subject.is_workload(workload.partition("/")[2])
    ]:
        return matches
    for move in history.of(subject) if namespace else ():
        is_pod = subject.is_pod(move.pod) or subject.is_pod(move.replacement)
        gone = f"{namespace}/{move.workload}"
        return [_Found([(namespace, name)]) if is_pod else _Found([], workload=gone)]
    known = [*table.by_key, *((w.split("/", 2)[0], w.split("/", 2)[2]) for w in members)]
    close = ["/".join(key) for key in known if key[0] == namespace or key[1] == name]
    is_node = namespace in ("", "node", "nodes")
    same = [label for label in close if label.endswith(f"/{name}")]
    match = same[0] if same else nearest(*((name, nodes) if is_node else (str(subject), close)))
    missing = f"node {name}" if is_node else f"pod {subject}, nor such a workload"
    advice = f"; did you mean {match}?" if match else ""
    raise InputError(f"there is no {missing}{advice}", *history.faults)


def _leaving(report: Report) -> set[Key]:
    return {(move.namespace, move.name) for move in (*report.evictions, *_queued(report))}


def _of_node(found: _Found, report: Report, pins: Pins) -> PodSet:
    users = [r.view for r in pins.loop.model.pods_on(found.node) if keeps_node_in_use(r)]
    leaving = _leaving(report)
    going = sum((pod.namespace, pod.name) in leaving for pod in users)
    if not users:
        clauses = ["no pod keeps it in use"]
    elif going == len(users):
        clauses = ["it would be emptied"]
    else:
        clauses = [f"{counted(len(users) - going, 'pod')} would keep it in use"]
    if going < len(users) and (cause := pins.of_node(found.node)):
        clauses.append(f"it {cause}")
    clauses += (
        f"the group {group.name} was refused: {group.message}"
        for group in report.groups
        if group.state == "Refused" and found.node in group.close_nodes
    )
    pods = list(map("/".join, found.keys))
    return PodSet(object=f"Node {found.node}", message="; ".join(clauses), pods=pods)


def _of_workload(found: _Found, report: Report, history: _History) -> PodSet:
    going = len(_leaving(report).intersection(found.keys))
    message = f"{going:,} of its {counted(len(found.keys), 'pod')} would go"
    subject = Subject(*found.workload.split("/", 2))
    return PodSet(
        object=f"{subject.kind} {subject.namespace}/{subject.name}",
        message=message if found.keys else "it has no pods",
        pods=list(map("/".join, found.keys)),
        moves=history.of(subject) if history.is_kept or not found.keys else [],
    )


def _of_gone_pod(key: Key, moves: list[PastMove]) -> PodExplanation:
    last, was_moved = moves[0], moves[0].pod == key[1]
    return PodExplanation(
        namespace=key[0],
        name=key[1],
        node=last.node if was_moved else last.landed_node or "",
        evicted=was_moved and last.outcome == "Succeeded",
        findings=[],
        gone=True,
        moves=moves,
    )


def _findings(
    record: PodRecord, turns: list[tuple[Selection, Step]], report: Report, pins: Pins
) -> Iterator[Finding]:
    pod = record.view
    entries = [
        e for e in (*report.refusals, *report.evictions, *_queued(report)) if e.uid == pod.uid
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


def _queued(report: Report) -> list[OpenMove]:
    return [move for move in report.in_flight if move.state == "Queued"]


def _was_judged(entry: Eviction) -> bool:
    return not (isinstance(entry, Refusal) and entry.code in (Code.DUPLICATE, Code.NOT_OFFERED))


def _why_unseen(
    record: PodRecord, selection: Selection, step: Step, report: Report
) -> tuple[str, str] | None:
    pod, node = record.view, selection.state.nodes.get(record.view.node)
    if pod.uid not in selection.state.by_uid:
        by = next((entry.strategy for entry in report.evictions if entry.uid == pod.uid), None)
        if move := next((move for move in _queued(report) if move.uid == pod.uid), None):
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
    """Each other node is counted under the first test that it fails."""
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
