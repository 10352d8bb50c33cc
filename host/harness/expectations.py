"""What a case expects of one cycle, and how a trial differs from that."""

from collections.abc import Iterator, Mapping
from typing import Any, Literal

from host.cluster.case_cluster import CaseCluster
from host.cycle.move import MethodName
from host.cycle.report import Code
from host.harness.subject import Role, short_name
from host.harness.trial import Trial
from webhook_sdk import Args, StrategyResponse


class CaseCause(Args, frozen=True, kw_only=True):
    """Why the strategy is asked."""

    kind: Literal["Tick", "Trigger", "NodeEvent", "RunAgain", "FollowUp"] = "Trigger"
    """What has started the run."""
    nodes: tuple[str, ...] = ()
    """The nodes that the trigger names, or that have changed."""
    data: dict[str, Any] = {}
    """The `data` of the trigger's body."""


class Cycle(CaseCluster, frozen=True, kw_only=True):
    cause: CaseCause | None = None
    """The request's `cause`; a tick by default."""
    evicted: tuple[str, ...]
    """Exactly the pods that should go, as `name` in namespace `default` or `namespace/name`."""
    ordered: bool | None = None
    """Whether they must go in that order. By default only for a ranker."""
    refused: dict[str, Code] = {}
    """Pods that should be chosen but refused, with the code."""
    messages: dict[str, str] = {}
    """By refused pod, text that the refusal's message should contain."""
    unverified: tuple[str, ...] = ()
    """Exactly the evicted pods for which a handover webhook should never be done with Verify."""
    targets: dict[str, tuple[str, ...]] = {}
    """By pod, exactly the `targetNodes` of its decision, in any order."""
    lands_on: dict[str, str] = {}
    """By evicted pod, the node on which its replacement should be predicted to land."""
    methods: dict[str, MethodName] = {}
    """By evicted pod, the way in which it should be moved."""
    groups: dict[str, tuple[str, ...]] = {}
    """By group, exactly the pods whose decisions should name it."""
    summary: str = ""
    """Text that the strategy's summary should contain."""
    state: dict[str, Any] | None = None
    """Exactly the `state` that the strategy should give."""
    costs: dict[str, float] = {}
    """By pod, what a ranker should give. A strategy is shown these costs."""

    def names(self) -> Iterator[tuple[str, str, str]]:
        """Each pod and node that it names, after the key and the word `pod` or `node`."""
        pods = {
            "evicted": self.evicted,
            "refused": self.refused,
            "messages": self.messages,
            "unverified": self.unverified,
            "targets": self.targets,
            "landsOn": self.lands_on,
            "methods": self.methods,
            "groups": [name for members in self.groups.values() for name in members],
            "costs": self.costs,
        }
        yield from ((key, "pod", plain(name)) for key, names in pods.items() for name in names)
        yield from (("targets", "node", n) for nodes in self.targets.values() for n in nodes)
        yield from (("landsOn", "node", node) for node in self.lands_on.values())


def plain(name: str) -> str:
    return name.removeprefix("default/")


def differences(cycle: Cycle, trial: Trial, role: Role) -> Iterator[str]:
    yield from _fates(
        cycle, trial, ordered=role == "ranker" if cycle.ordered is None else cycle.ordered
    )
    decisions, evictions = trial.decisions, trial.report.evictions
    yield from _compared(
        "have the targets",
        {name: _sorted(nodes) for name, nodes in cycle.targets.items()},
        {name: _sorted(decision.target_nodes) for name, decision in decisions.items()},
    )
    yield from _compared(
        "land on", cycle.lands_on, {short_name(e): e.predicted_node for e in evictions}
    )
    yield from _compared("go by", cycle.methods, {short_name(e): e.method for e in evictions})
    for group, members in cycle.groups.items():
        got = sorted(name for name, decision in decisions.items() if decision.group == group)
        if got != (expected := sorted(map(plain, members))):
            yield f"! the group {group} should hold {expected}, but holds {got}"
    if role == "handover":
        yield from _verifications(cycle, trial)
    if role == "ranker":
        yield from _compared("cost", cycle.costs, trial.costs)
    said = next((run.summary for run in trial.report.strategies), None) or ""
    if cycle.summary not in said:
        yield f"! the summary should contain {cycle.summary!r}, but is {said!r}"
    states = [reply.state for reply in trial.replies(StrategyResponse) if reply.state is not None]
    if cycle.state is not None and cycle.state != (state := states[-1] if states else None):
        yield f"! the state should be {cycle.state}, but is {state}"


_SAFEGUARDS = {
    **dict.fromkeys(
        (Code.WOULD_RETURN, Code.WOULD_STAY_PENDING, Code.WOULD_NOT_BE_REPLACED),
        "placementCheck: false",
    ),
    Code.WORKLOAD_UNAVAILABLE: 'maxUnavailablePerWorkload: "100%"',
    Code.COOLDOWN: "cooldown: {enabled: false}",
}


def _fates(cycle: Cycle, trial: Trial, *, ordered: bool) -> Iterator[str]:
    expected = dict.fromkeys(map(plain, cycle.evicted))
    evicted = {short_name(entry): entry for entry in trial.report.evictions}
    refused = {short_name(entry): entry for entry in trial.report.refusals}

    def fate(name: str) -> str:
        if entry := refused.get(name):
            return f"was refused: {entry.code}: {entry.message}"
        return (
            "was evicted"
            if name in evicted
            else "was not chosen, or is protected and was not offered"
        )

    for name in sorted(expected.keys() - evicted.keys()):
        yield f"- {name} should go, but {fate(name)}"
        if name in refused and (setting := _SAFEGUARDS.get(refused[name].code)):
            yield f"  To test the choice alone, give the case `safety: {{{setting}}}`"
    for name in sorted(evicted.keys() - expected.keys()):
        yield f"+ {name} should stay, but was evicted: {evicted[name].reason}"
    if ordered and expected.keys() == evicted.keys() and list(expected) != list(evicted):
        yield f"! the order should be {', '.join(expected)}, but is {', '.join(evicted)}"
    for written, code in cycle.refused.items():
        name = plain(written)
        if name not in refused or refused[name].code != code:
            yield f"! {name} should be refused with {code}, but {fate(name)}"
    for written, text in cycle.messages.items():
        name = plain(written)
        if name not in refused or text not in refused[name].message:
            yield f"! {name} should be refused with the words {text!r}, but {fate(name)}"


def _verifications(cycle: Cycle, trial: Trial) -> Iterator[str]:
    moves = (move for move in trial.report.in_flight if move.state == "Unverified")
    late, expected = {short_name(m): m.message for m in moves}, set(map(plain, cycle.unverified))
    for name in sorted(late.keys() - expected):
        yield f"! {name} should be verified, but was not: {late[name] or 'no reason given'}"
    for name in sorted(expected - late.keys()):
        yield f"! {name} should be left unverified, but was not"


def _compared(what: str, expected: Mapping[str, Any], got: Mapping[str, Any]) -> Iterator[str]:
    for written, value in expected.items():
        if (name := plain(written)) not in got:
            yield f"! {name} should {what} {value}, but it did not get that far"
        elif got[name] != value:
            yield f"! {name} should {what} {value}, not {got[name]}"


def _sorted(nodes: tuple[str, ...] | None) -> list[str] | str:
    return "any node" if nodes is None else sorted(set(nodes))
