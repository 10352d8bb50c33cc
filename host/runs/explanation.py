"""Why a pod goes or stays, strategy by strategy. It watches a real cycle, and guesses nothing."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from host.cluster.pod_moves import PastMove
from host.cluster.records import Key
from host.cluster.snapshot import Snapshot
from host.cycle.candidates.selection import Selection
from host.cycle.gain import keeps_node_in_use
from host.cycle.report import Notice, Report
from host.cycle.workloads import Workloads
from host.errors import ClusterError, InputError
from host.policy.model import Step
from host.runs.pins import Pins
from host.runs.pod_findings import Finding, findings_on, queued_moves
from host.runs.scene import Scene
from host.runs.subjects import Subject
from host.text import counted
from webhook_sdk.conform import nearest
from webhook_sdk.shapes import Record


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
    # The pods are named `namespace/name`. A node's DaemonSet and static pods are left out.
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
    """The pods that a subject stands for, and the node or workload if it named one."""

    keys: list[Key]
    node: str = ""
    workload: str = ""


def explain(scene: Scene, subjects: Sequence[Subject]) -> Explanation:
    """Plans a cycle and explains each subject's pods.

    Raises InputError for a subject that neither exists nor has a PodMove.
    """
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
                findings=list(findings_on(record, turns, report, pins)),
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
    """Reads each namespace's PodMoves once. A failure matters only if the policy keeps them."""

    def __init__(self, scene: Scene) -> None:
        self._read, self.is_kept = scene.past_moves, scene.policy.document.history.enabled
        self._moves: dict[str, list[PastMove]] = {}
        self.faults: list[str] = []

    def of(self, subject: Subject) -> list[PastMove]:
        """Returns the moves in which the subject took part, the newest first."""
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
    """Resolves a subject. Pods win over workloads, and live objects over recorded ones."""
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
    return {(move.namespace, move.name) for move in (*report.evictions, *queued_moves(report))}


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
