"""Telling which new pod replaces which. Nothing in a pod says so."""

from collections import Counter, defaultdict
from functools import cached_property

from msgspec.structs import replace

from host.cluster.records import controller_of, is_unschedulable
from host.cycle.fork import Fork
from host.cycle.ledger.content import Content
from host.cycle.ledger.records import AnyRecord, MoveRecord
from webhook_sdk import Pod
from webhook_sdk.views import EPOCH


class Replacements:
    """`content.accounted` lists, by controller, the recent pods that no open move may claim."""

    def __init__(self, model: Fork, content: Content) -> None:
        self._model, self._content = model, content
        self._newest: dict[str, float] = {}
        self._unclaimed: dict[str, dict[str, list[Pod]]] = {}

    def expect(self, record: AnyRecord) -> AnyRecord:
        """Notes which pods the controller has now, so that none is taken for the replacement.

        Creation times are whole seconds, so the pods of the latest second are listed by UID.
        """
        owner, accounted = record.owner, self._content.accounted
        if owner not in self._newest:
            pods = self._model.workloads.owned_by(owner)
            newest = max((pod.created_at for pod in pods), default=EPOCH)
            self._newest[owner] = newest.timestamp()
            # Where moves are open, such pods may be their replacements.
            if not self._awaited_owners[owner]:
                accounted[owner] = [pod.uid for pod in pods if pod.created_at == newest]
        return replace(record, newest_pod=self._newest[owner])

    def observed(self, record: AnyRecord, *, paused: bool) -> AnyRecord:
        """Updates an earlier cycle's record with what the snapshot shows of its replacement."""
        if record.steered and paused:
            record = replace(record, steered=False)
        # Nodes are not kept blocked at the price of a Pending pod.
        if record.needs_blocking and self._newest_unschedulable >= int(record.began):
            record = replace(record, needs_blocking=False)
        if not record.owner:
            return record
        state = self._model.state
        known = state.by_key.get(record.replacement_key) if record.replacement else None
        if known and not known.view.terminating and (known.view.active or not record.under_way):
            return record
        original = state.by_uid.get(record.eviction.uid)
        stays = original and original.view.active and not original.view.terminating
        if stays and record.only_prepared:
            # The move has not begun, so no pod that has come meanwhile is its replacement.
            return self.expect(record)
        if stays and original and not original.detached_by:
            return record  # Its controller has had no cause to make another pod.
        # If the first one is lost, the controller makes another.
        entry = replace(record.eviction, landed_node=None)
        return self._claim(replace(record, replacement="", eviction=entry))

    @cached_property
    def _newest_unschedulable(self) -> float:
        waiting = filter(is_unschedulable, self._model.snapshot.table.by_node.get("", ()))
        return max((pod.created_at.timestamp() for pod in waiting), default=-1)

    def _claim(self, record: AnyRecord) -> AnyRecord:
        """Names a new pod that has a node as the replacement, preferring one on the target."""
        free, target = self._free(record.owner), record.eviction.predicted_node or ""
        spare = (node for node in free if len(free[node]) > self._awaited[record.owner, node])
        # A StatefulSet's pod can replace only its namesake, wherever the others were to land.
        name = record.eviction.name
        named = (node for node in free if any(pod.name == name for pod in free[node]))
        for nodes in ([target], spare, named):
            for pod in (pod for node in nodes for pod in free.get(node, ())):
                if record.predates(pod) and _may_replace(pod, record):
                    free[pod.node].remove(pod)
                    self._awaited[record.owner, target] -= 1
                    self._content.accounted.setdefault(record.owner, []).append(pod.uid)
                    entry = replace(record.eviction, landed_node=pod.node)
                    return replace(record, eviction=entry, replacement=pod.name)
        return record

    def _free(self, owner: str) -> dict[str, list[Pod]]:
        if owner not in self._unclaimed:
            accounted, found = set(self._content.accounted.get(owner, ())), defaultdict(list)
            since = self._earliest[owner]
            for pod in self._model.workloads.owned_by(owner):
                new = pod.created_at.timestamp() >= since and pod.uid not in accounted
                if new and pod.node and not pod.terminating:
                    found[pod.node].append(pod)
            self._unclaimed[owner] = dict(found)
        return self._unclaimed[owner]

    @cached_property
    def _records(self) -> list[MoveRecord]:
        records = self._content.open_moves.values()
        return [r for r in records if r.owner and not r.replacement and not r.only_prepared]

    @cached_property
    def _earliest(self) -> dict[str, float]:
        """Maps each controller to the earliest creation time that a replacement can have.

        Moves that have a replacement count too, since they may lose it.
        """
        latest_first = sorted(self._content.open_moves.values(), key=lambda r: -r.newest_pod)
        return {record.owner: record.newest_pod for record in latest_first}

    @cached_property
    def _awaited(self) -> Counter[tuple[str, str]]:
        return Counter((r.owner, r.eviction.predicted_node or "") for r in self._records)

    @cached_property
    def _awaited_owners(self) -> Counter[str]:
        return Counter(record.owner for record in self._records)


def _may_replace(pod: Pod, record: MoveRecord) -> bool:
    owner = controller_of(pod.owners)
    keeps_names = owner is not None and owner.kind == "StatefulSet"
    return pod.uid != record.eviction.uid and (not keeps_names or pod.name == record.eviction.name)
