"""Explanations and simulations for a terminal."""

from host.output.console import Screen
from host.output.moves import print_moves
from host.output.summary import describe_gain
from host.output.table import print_notices
from host.runs.explanation import Explanation, PodExplanation, PodSet
from host.runs.pod_findings import Finding
from host.runs.simulation import Simulation
from host.text import counted

_TELLING = (
    "Evicted", "Queued", "Refused", "Failed", "Protected", "NotChosen", "NotOffered", "AlreadyGone",
)  # fmt: skip


def print_explanation(explanation: Explanation) -> None:
    screen = Screen()
    pods = {f"{pod.namespace}/{pod.name}": pod for pod in explanation.pods}
    in_sets = {label for each in explanation.pod_sets for label in each.pods}
    for label, pod in pods.items():
        if label not in in_sets:
            _print_pod(screen, pod)
    for each in explanation.pod_sets:
        _print_set(screen, each, [pods[label] for label in each.pods])
    print_notices(screen, explanation.warnings, explanation.errors)


def _print_pod(screen: Screen, pod: PodExplanation) -> None:
    label = f"{pod.namespace}/{pod.name}"
    if pod.gone:
        by = f" {pod.moves[0].strategy} evicted it from {pod.node}." if pod.evicted else ""
        screen.say(f"{label} is gone.{by}", "bold")
    else:
        queued = any(finding.verdict == "Queued" for finding in pod.findings)
        fate = "would be evicted" if pod.evicted else "would go later" if queued else "stays"
        screen.say(f"{label}{pod.node and f' on {pod.node}'} {fate}.", "bold")
        rows = [(f.profile, f.strategy, f.code or f.verdict, _why(f)) for f in pod.findings]
        screen.table("Strategies", "cyan", ("Profile", "Strategy", "Verdict", "Why"), rows)
        if not rows:
            screen.say("The policy enables no strategy.")
    print_moves(screen, [(pod.namespace, move) for move in pod.moves])


def _print_set(screen: Screen, pod_set: PodSet, pods: list[PodExplanation]) -> None:
    """Each pod has one row, for its most telling finding. A strategy's summary is said once."""
    screen.say(f"{pod_set.object}: {pod_set.message}.", "bold")
    rows, summaries = [], dict[str, str]()
    for pod in (pod for pod in pods if pod.findings):
        f = min(pod.findings, key=lambda finding: _TELLING.index(finding.verdict))
        why = _why(f).removesuffix(f". It saw: {f.summary}")
        rows.append((f"{pod.namespace}/{pod.name}", f.strategy, f.code or f.verdict, why))
        summaries |= {f.strategy: f.summary} if f.summary and f.verdict == "NotChosen" else {}
    screen.table("Pods", "cyan", ("Pod", "Strategy", "Verdict", "Why"), rows)
    for strategy, summary in summaries.items():
        screen.say(f"{strategy} saw: {summary}")
    namespace = pod_set.object.partition(" ")[2].partition("/")[0]
    print_moves(screen, [(namespace, move) for move in pod_set.moves])


def _why(finding: Finding) -> str:
    clauses = [finding.message]
    if finding.verdict in ("Evicted", "Queued"):
        if finding.group:
            clauses.append(f"it goes with the group {finding.group}")
        if finding.method == "Surge":
            clauses.append("its replacement would start first")
        if finding.predicted_node:
            clauses.append(f"its replacement would land on {finding.predicted_node}")
    return "; ".join(clauses)


def print_simulation(simulation: Simulation) -> None:
    screen, rows = Screen(), []
    for cycle in simulation.cycles:
        refused = ", ".join(f"{count:,} {code}" for code, count in cycle.refusal_counts.items())
        rows.append((str(cycle.number), f"{len(cycle.evictions):,}", f"{cycle.pending:,}", refused))
    screen.table("Cycles", "cyan", ("Cycle", "Evicted", "Left Pending", "Refused"), rows)
    loops = [
        (loop.workload, str(loop.evictions), ", ".join(loop.strategies))
        for loop in simulation.loops
    ]
    screen.table("Looping workloads", "red", ("Workload", "Evictions", "Strategies"), loops)
    screen.table(
        "Replacements with no node", "red", ("Pod",), [(name,) for name in simulation.stranded]
    )
    print_notices(screen, simulation.warnings, simulation.errors)
    if simulation.gain:
        screen.say(describe_gain(simulation.gain), "bold")
    screen.say(_conclusion(simulation), "bold")


def _conclusion(simulation: Simulation) -> str:
    if simulation.verdict == "Loops":
        return f"The policy loops on {counted(len(simulation.loops), 'workload')}."
    if simulation.settles_after is None:
        cause = (
            "a strategy failed"
            if simulation.errors
            else "pods were still due to move; try more --cycles"
        )
        return f"Undecided: {cause}."
    if not simulation.settles_after:
        return "The policy settles: it evicts nothing."
    return f"The policy settles after {counted(simulation.settles_after, 'cycle')}."
