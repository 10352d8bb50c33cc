"""One cycle with the subject: what it answered, what came of it, and what it did wrong."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from typing import Any

from host.cluster.case_cluster import node_names
from host.cycle.ledger.stores import MemoryLedger
from host.cycle.report import Code, Report
from host.harness.probing import Probe
from host.harness.subject import Setting, Subject, short_name
from webhook_sdk import Decision, RankRequest, RankResponse, StrategyResponse


@dataclass(frozen=True)
class Trial:
    report: Report
    probe: Probe
    # The calls that failed.
    errors: list[str]
    # The pods and nodes that it had no right to name.
    strays: list[str]

    @property
    def faults(self) -> list[str]:
        """What the subject did wrong, whichever pods it chose."""
        return [*self.errors, *self.strays]

    def replies(self, kind: type) -> list[Any]:
        return [reply for _, reply in self.probe.calls if isinstance(reply, kind)]

    @property
    def decisions(self) -> dict[str, Decision]:
        """The latest decision on each pod, by the pod's short name."""
        names = {e.uid: short_name(e) for e in (*self.report.evictions, *self.report.refusals)}
        made = (d for reply in self.replies(StrategyResponse) for d in reply.evictions or ())
        return {names[d.pod_uid]: d for d in made if d.pod_uid in names}

    @property
    def costs(self) -> dict[str, float]:
        """What a ranker gave, by the pod's short name."""
        return {
            short_name(pod): (reply.costs or {}).get(pod.uid, 0)
            for request, reply in self.probe.calls
            if isinstance(reply, RankResponse)
            for pod in request.candidates
        }


def try_out(
    subject: Subject,
    setting: Setting,
    *,
    alter: Callable[[Any], Any] = lambda request: request,
    ledger: MemoryLedger | None = None,
) -> Trial:
    """Runs the subject through the host, and records its calls.

    `alter` may change each request. A ledger carries state over. Raises InputError.
    """
    probe = Probe(subject, alter)
    report = subject.run(setting, probe.post, ledger or MemoryLedger())
    errors = [notice.message for notice in report.errors]
    if subject.role == "ranker":  # the host only warns of its failure
        errors += [notice.message for notice in report.warnings if notice.strategy == subject.name]
    if subject.role == "handover":
        # The host only repeats most calls that fail, and a case may expect a late Verify.
        unexpected = (error for error in errors if "not verified in time" not in error)
        errors = list(dict.fromkeys([*probe.failures, *unexpected]))
    strays = [
        f"$.evictions[*].podUID: expected a candidate, once; got {short_name(r)}: {r.message}"
        for r in report.refusals
        if r.code in (Code.NOT_OFFERED, Code.DUPLICATE)
    ]
    nodes = node_names(setting.objects)
    strays += (fault for call in probe.calls for fault in _unknown_names(*call, nodes))
    return Trial(report, probe, errors, list(dict.fromkeys(strays)))


def _unknown_names(request: object, reply: object, nodes: Collection[str]) -> Iterator[str]:
    """The host lets these pass, and they then achieve nothing."""
    if isinstance(reply, StrategyResponse):
        named = {name for d in reply.evictions or () for name in d.target_nodes or ()}
        for name in sorted(named.difference(nodes)):
            yield f"$.evictions[*].targetNodes: expected the names of nodes, got {name!r}"
    elif isinstance(request, RankRequest) and isinstance(reply, RankResponse):
        for uid in sorted((reply.costs or {}).keys() - {pod.uid for pod in request.candidates}):
            yield f"$.costs: expected the uids of candidates as keys, got {uid!r}"
