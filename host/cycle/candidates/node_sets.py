"""`include: [eligibleNodes]`: the sets of nodes that a request carries, and each pod's index."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from itertools import groupby
from operator import attrgetter

from msgspec import Struct
from msgspec.json import encode
from msgspec.structs import replace

from host.cluster.records import PodRecord
from host.cycle.creation.replacement import Creation
from host.cycle.fork import Fork
from host.text import counted
from webhook_sdk import Node, NodeSet, Pod, StrategyRequest
from webhook_sdk._scheduling.classes import PodClass

# The node sets may add a quarter to a request. This share is lower, because the size of the rest is
# only estimated.
LARGEST_SHARE = 0.23
ALWAYS_ALLOWED_BYTES = 2**20
_SAMPLES = 500


class _Set(Struct, eq=False):
    nodes: NodeSet
    # About how many bytes it takes in a request.
    size: int


class NodeSets:
    """The sets are computed once, so that they are the same in every round."""

    def __init__(self, model: Fork, nodes: Sequence[Node], records: Iterable[PodRecord]) -> None:
        # The import is late because it loads numpy, which many cycles do not need.
        from host.placement.eligibility import Eligibility

        table, creation = model.predictor.occupancy.table, Creation(model.snapshot, model.workloads)
        shown = table.index.named(node.name for node in nodes)
        name_size = len(encode([node.name for node in nodes])) / max(len(nodes), 1)
        shared = cache(lambda members: _Set(members, int(len(members) * name_size)))
        classes = defaultdict[PodClass, list[PodRecord]](list)
        for kind, run in groupby(records, attrgetter("kind")):
            classes[kind] += run
        # Names are listed only once a request has room for them.
        self._names_in, self._of_pod = cache(table.names_in), dict[str, _Set]()
        for alike, mask in Eligibility(model.predictor).of(classes.values()):
            eligible = shared(table.set_of(mask) & shown)
            self._of_pod |= dict.fromkeys([record.view.uid for record in alike], eligible)
        # A template that names a node bypasses the scheduler.
        samples = {kind.controller_uid: kind.sample for kind in classes}
        named = {owner: creation.named_node(pod) for owner, pod in samples.items()}
        for kind, alike in classes.items():
            if name := named[kind.controller_uid]:
                for uid in self._of_pod.keys() & {record.view.uid for record in alike}:
                    self._of_pod[uid] = shared(self._of_pod[uid].nodes & table.index.named([name]))

    def added_to(
        self, requests: Iterable[StrategyRequest], warn: Callable[[str], None]
    ) -> list[StrategyRequest]:
        completed, left_out = [], 0
        for request in requests:
            pods = request.candidates + request.pending_pods
            uses = Counter(filter(None, (self._of_pod.get(pod.uid) for pod in pods)))
            indices = {each: index for index, each in enumerate(_sets_that_fit(uses, request))}
            left_out += sum(count for each, count in uses.items() if each not in indices)
            completed.append(
                replace(
                    request,
                    node_sets=tuple(self._names_in(each.nodes) for each in indices),
                    candidates=self._indexed(request.candidates, indices),
                    pending_pods=self._indexed(request.pending_pods, indices),
                )
            )
        if left_out:
            warn(
                f"eligibleNodes is null for {counted(left_out, 'pod')}, since their sets of nodes "
                "would add over a quarter to the request"
            )
        return completed

    def _indexed(self, pods: Sequence[Pod], indices: dict[_Set, int]) -> tuple[Pod, ...]:
        sets = (self._of_pod.get(pod.uid) for pod in pods)
        pairs = zip(pods, sets, strict=True)
        return tuple([replace(pod, eligible_nodes=own and indices.get(own)) for pod, own in pairs])


def _sets_that_fit(uses: Counter[_Set], request: StrategyRequest) -> list[_Set]:
    """If the request has no room for all sets, picks those that serve most pods per byte."""
    if sum(each.size for each in uses) <= ALWAYS_ALLOWED_BYTES:
        return list(uses)
    room, chosen = max(ALWAYS_ALLOWED_BYTES, LARGEST_SHARE * _estimated_size(request)), []
    for each in sorted(uses, key=lambda each: each.size / uses[each]):
        if each.size <= room:
            room -= each.size
            chosen.append(each)
    return chosen


def _estimated_size(request: StrategyRequest) -> float:
    size = 0.0
    for items in (request.nodes, request.candidates, request.other_pods, request.pending_pods):
        if sample := items[:: len(items) // _SAMPLES + 1]:
            size += len(encode(sample)) * len(items) / len(sample)
    return size
