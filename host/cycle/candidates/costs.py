"""Asking a profile's rankers what evicting each candidate would cost."""

import math
from collections import defaultdict
from collections.abc import Mapping

from host.cycle.calls import Calls
from host.cycle.candidates.batches import batches
from host.cycle.candidates.disclosure import Disclosure
from host.cycle.candidates.selection import Selection
from host.cycle.journal import Journal
from host.errors import StrategyError
from host.policy.model import Step
from webhook_sdk import RankRequest, RankResponse


def costs_for(selection: Selection, calls: Calls, journal: Journal) -> Mapping[str, float]:
    """Returns each pod's cost by its UID. The costs of several rankers add up."""
    profile, total = selection.profile, defaultdict[str, float](float)
    for step in profile.rankers:
        try:
            costs = _ask(selection, calls, step)
        except StrategyError as error:
            journal.warn(profile.name, step.name, f"its costs are not used: {error}")
            continue
        for uid, cost in costs.items() if not step.settings.dry_run else ():
            total[uid] += cost
    return {uid: cost for uid, cost in total.items() if math.isfinite(cost)}


def _ask(selection: Selection, calls: Calls, step: Step) -> dict[str, float]:
    disclosure = Disclosure(step, selection.model)
    shown, offered, _ = selection.offer(unready="unreadyNodes" in step.settings.include)
    records = list(offered.values())
    if "pendingPods" in step.settings.include:
        records += (r for r in selection.partition({""})[0].values() if r.view.active)
    pods = disclosure.pods(r for r in records if disclosure.selects(r.view))
    requests = [
        RankRequest(
            **calls.envelope(step, selection.profile.name),
            ranker=step.name,
            candidates=tuple(batch),
            nodes=tuple(nodes),
        )
        for nodes, batch in batches(step.settings, disclosure.nodes(shown), pods)
    ]
    replies = calls.call(step, requests, RankResponse)
    return {
        pod.uid: reply.costs[pod.uid]
        for request, reply in zip(requests, replies, strict=True)
        for pod in request.candidates
        if reply.costs and pod.uid in reply.costs
    }
