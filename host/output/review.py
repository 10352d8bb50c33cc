"""A report as its reader needs it: the totals, the risks, the nodes, and then each move once."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from host.cluster.snapshot import Snapshot
from host.cycle.node_facts import HEADINGS, NodeFacts
from host.cycle.report import Eviction, Notice, OpenMove, Report, RiskCode
from host.cycle.workloads import Workloads
from host.output.sections import Line, Section
from host.output.summary import describe_gain, describe_price
from host.text import counted

_RISKS = {
    RiskCode.GOES_TO_ZERO: ("goes to zero", "go to zero"),
    RiskCode.SAFEGUARD_OFF: ("overrides a safeguard", "override a safeguard"),
    RiskCode.LOSES_LOCAL_DATA: ("loses local data", "lose local data"),
    RiskCode.STARTS_OVER: ("starts over", "start work over"),
    RiskCode.CHANGES_CAPACITY_TYPE: ("changes capacity type", "change capacity type"),
    RiskCode.CHANGES_ZONE: ("changes zone", "change zone"),
}
# Each way to move has a word for a column, and words to follow a number.
_WAYS = {
    "Evict": ("evict", "by eviction"),
    "Remove": ("remove", "by eviction with no replacement"),
    "Surge": ("surge", "by surge (replacement first)"),
    "Migrate": ("migrate", "by migration"),
    "Evacuate": ("evacuate", "by evacuation"),
}


class Review:
    """Without a snapshot, as after a real run, it has nothing on nodes and workloads."""

    def __init__(self, report: Report, snapshot: Snapshot | None) -> None:
        self._report, self._snapshot = report, snapshot
        self._moves = report.moves() if report.dry_run else report.evictions
        self._emptied = set(report.gain.nodes if report.gain else ())
        self._by_workload: dict[str, list[Eviction]] = defaultdict(list)
        self._replicas: dict[str, int] = {}
        if snapshot:
            workloads, pods = Workloads(snapshot), snapshot.table.by_uid
            for move in (move for move in self._moves if move.uid in pods):
                self._by_workload[workloads.of(pods[move.uid].view)].append(move)
            self._replicas = {name: workloads.desired(name) for name in self._by_workload}

    def headline(self) -> list[Line]:
        report = self._report
        lines = [Line(self._totals(), "bold")] if report.dry_run else []
        if report.gain:
            lines.append(Line(describe_gain(report.gain, would=report.dry_run), "green"))
        if counts := Counter(risk.code for risk in report.risks):
            shares = (f"{counted(n, 'workload')} would {_RISKS[c][1]}" for c, n in counts.items())
            lines.append(Line(f"Risks: {', '.join(shares)}.", "yellow"))
        elif report.dry_run and self._moves:
            lines.append(Line("No risk was found."))
        if report.errors:
            lines.append(Line(f"{counted(len(report.errors), 'error')} left it incomplete.", "red"))
        return lines

    def _totals(self) -> str:
        if not (moves := self._moves):
            return "This plan would move no pod."
        text = f"This plan would move {counted(len(moves), 'pod')}"
        if self._by_workload:
            text += f" of {counted(len(self._by_workload), 'workload')}"
        if nodes := {move.node for move in moves} - {""}:
            text += f" off {counted(len(nodes), 'node')}"
        return f"{text}: {_tally(moves)}."

    def risks(self) -> Section:
        rows = [(r.workload, _RISKS[r.code][0], r.message) for r in self._report.risks]
        return Section("Risks", "yellow", ("Workload", "Risk", "Detail"), rows, "Risk")

    def nodes(self) -> list[Section]:
        """Lists the nodes that would be emptied, and those that would lose or gain a pod."""
        leaving = Counter(move.node for move in self._moves)
        arriving = Counter(move.predicted_node for move in self._moves)
        emptied, others = list[Sequence[str]](), list[Sequence[str]]()
        nodes = self._snapshot.nodes if self._snapshot else ()
        for node in sorted(nodes, key=lambda node: -(node.price or 0)):
            counts = ("-", leaving[node.name]), ("+", arriving[node.name])
            if pods := " ".join(f"{sign}{count:,}" for sign, count in counts if count):
                row = node.name, pods, describe_price(node.price), *NodeFacts.of(node)
                (emptied if node.name in self._emptied else others).append(row)
        headings = "Node", "Pods", "Hourly", *HEADINGS
        return [
            Section("Nodes that would be emptied", "green", headings, emptied),
            Section(
                f"{'Other nodes' if emptied else 'Nodes'} that would change",
                "cyan",
                headings,
                others,
            ),
        ]

    def workloads(self) -> Section:
        rows = [
            (
                name,
                f"{len(moves):,} of {max(self._replicas[name], len(moves)):,}",
                _tally(moves),
            )
            for name, moves in sorted(self._by_workload.items(), key=lambda i: (-len(i[1]), i[0]))
        ]
        return Section("Workloads that would move", "cyan", ("Workload", "Pods", "How"), rows)

    def moves(self) -> Section:
        """Builds the table of moves.

        A node's pods stand together, and nodes are in the order of their first move.
        """
        turns = {name: at for at, name in enumerate(dict.fromkeys(m.node for m in self._moves))}
        rows = [
            (m.label, m.node, self._destination(m), _how(m), m.strategy, m.reason)
            for m in sorted(self._moves, key=lambda move: turns[move.node])
        ]
        title = "Would evict" if self._report.dry_run else "Evicted"
        return Section(title, "red", ("Pod", "From", "To", "How", "Strategy", "Reason"), rows)

    def _destination(self, move: Eviction) -> str:
        node = move.landed_node or move.predicted_node or ""
        return "the same node" if node and node == move.node else node

    def under_way(self) -> Section:
        """Lists the open moves. In a plan, those are only the ones that a real run has begun."""
        listed = {move.uid for move in self._moves} if self._report.dry_run else ()
        rows = [
            (m.label, m.node, self._destination(m), m.state, m.replacement or "")
            for m in self._report.in_flight
            if m.uid not in listed
        ]
        return Section("In flight", "cyan", ("Pod", "From", "To", "State", "Replacement"), rows)

    def groups(self) -> Section:
        """Lists the groups.

        A plan leaves out those that only empty nodes, as it lists the nodes.
        """
        rows, dry = [], self._report.dry_run
        for group in self._report.groups:
            closed, is_open = group.close_nodes, group.state in ("Moving", "Holding")
            if dry and self._snapshot and is_open and closed and self._emptied.issuperset(closed):
                continue
            state = "" if dry and is_open else group.state
            pods = f"{group.members:,}" if dry else f"{group.moved:,} of {group.members:,}"
            rows.append((group.name, state, pods, ", ".join(closed), group.message or group.reason))
        headings = "Group", "State", "Pods", "Would close" if dry else "Closes", "Why"
        return Section("Groups", "cyan", headings, rows)

    def refusals(self) -> Section:
        rows = [(r.label, r.code.value, r.strategy, r.message) for r in self._report.refusals]
        return Section("Refused", "yellow", ("Pod", "Code", "Strategy", "Why"), rows, "Code")

    def summaries(self) -> Section:
        runs = self._report.strategies
        rows = [
            (r.profile, r.strategy, r.summary or f"it was offered {counted(r.candidates, 'pod')}")
            for r in runs
        ]
        return Section("What the strategies saw", "cyan", ("Profile", "Strategy", "Summary"), rows)


def notices(warnings: Sequence[Notice], errors: Sequence[Notice]) -> list[Section]:
    headings = "Profile", "Strategy", "Message"
    return [
        Section(title, colour, headings, [(n.profile, n.strategy, n.message) for n in found])
        for title, colour, found in (("Errors", "red", errors), ("Warnings", "yellow", warnings))
    ]


def _way(move: Eviction) -> tuple[str, str]:
    return _WAYS["Remove" if (move.method, move.intent) == ("Evict", "Remove") else move.method]


def _how(move: Eviction) -> str:
    return _way(move)[0] + (" later" if isinstance(move, OpenMove) else "")


def _tally(moves: Sequence[Eviction]) -> str:
    counts = Counter(_way(move)[1] for move in moves).most_common()
    text = ", ".join(f"{count:,} {way}" for way, count in counts)
    queued = sum(isinstance(move, OpenMove) for move in moves)
    return f"{text}; {queued:,} would wait for a limit" if queued else text
