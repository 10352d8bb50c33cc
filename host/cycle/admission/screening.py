"""Sorting a reply's decisions into those on candidates, and the rest."""

import re
from collections.abc import Collection, Container, Sequence

from host.cluster.records import PodRecord
from host.cycle.candidates.selection import Selection
from host.cycle.move import Move, entry_for
from host.cycle.report import Code, Eviction, Refused
from host.errors import StrategyError
from host.policy.model import Step
from host.text import printable
from webhook_sdk import Decision, Pod
from webhook_sdk.conform import suggest

# Each bad decision is an entry in the report, and one reply has room for millions.
MAX_STRAY_DECISIONS = 1000

# The names that Kubernetes allows, whether or not some node has the resource.
_RESOURCE = re.compile(r"ephemeral-storage|hugepages-.+|.+/.+")


def screen(
    decisions: Sequence[Decision],
    shown: Collection[str],
    decided: Container[str],
    selection: Selection,
    step: Step,
) -> tuple[list[Move], list[tuple[Decision, Eviction, Refused]]]:
    """Returns the moves to admit, and the decisions that name no candidate or repeat one.

    Raises StrategyError if there are far more decisions than candidates.
    """
    if len(decisions) > len(shown) + MAX_STRAY_DECISIONS:
        raise StrategyError(f"it made {len(decisions):,} decisions on {len(shown):,} candidates")
    moves: dict[str, Move] = {}
    strays, strategy = [], step.name
    for decision in decisions:
        uid, record = decision.pod_uid, selection.state.by_uid.get(decision.pod_uid)
        if record and step.is_team and not step.settings.namespaces.allows(record.view.namespace):
            record = None  # a team does not learn that another namespace has such a pod
        if record is None or uid not in shown:
            refused = Refused(Code.NOT_OFFERED, _why_not_shown(record, selection))
        elif uid in moves or uid in decided:
            refused = Refused(Code.DUPLICATE, "it was named before")
        else:
            moves[uid] = selection.move(record, strategy, decision)
            continue
        pod = record.view if record else Pod(uid=printable(uid, 64), namespace="", name="")
        strays.append(
            (decision, entry_for(pod, selection.profile.name, strategy, decision), refused)
        )
    return list(moves.values()), strays


def misspelt_resource(
    decisions: Sequence[Decision], step: Step, selection: Selection
) -> str | None:
    """Describes a bound on a resource that does not exist, since it would hold nothing back.

    A Prometheus sample may be bounded under any name.
    """
    sampled = bool(step.settings.usage and step.settings.usage.query)
    bounds = (b for d in decisions for b in (d.max_utilization, None if sampled else d.max_load))
    if not (names := {name for bound in bounds for name in bound or ()}):
        return None
    known = {"cpu", "memory", "pods"}.union(
        *(n.allocatable for n in selection.state.nodes.values())
    )
    for name in sorted(name for name in names - known if not _RESOURCE.fullmatch(name)):
        shown = printable(name, 64)
        return f"a decision bounds {shown!r}, which is no resource; {suggest(shown, sorted(known))}"
    return None


def _why_not_shown(record: PodRecord | None, selection: Selection) -> str:
    if record is None:
        return "no candidate has this UID"
    reason = selection.protections.why_protected(record)
    return f"it is protected: {reason}" if reason else "it is outside what this strategy was shown"
