"""Who would create a pod's replacement, and whether the API server would accept it."""

from collections import Counter
from collections.abc import Collection
from functools import cached_property

from host.cluster.annotations import REQUEST_EVICT_ONLY, is_marked_evictable
from host.cluster.objects import Job
from host.cluster.records import ControllerRecord, PodRecord, controller_of
from host.cluster.snapshot import Snapshot
from host.cycle.creation.jobs import why_not_retried
from host.cycle.creation.quotas import why_not_admitted
from host.cycle.report import Code, Refused
from host.cycle.workloads import Workloads
from webhook_sdk import Pod


class Creation:
    def __init__(self, snapshot: Snapshot, workloads: Workloads) -> None:
        self._snapshot, self._workloads = snapshot, workloads

    def refusal(self, record: PodRecord, leaving: Collection[Pod]) -> Refused | None:
        """The `evict` annotation accepts the loss of a pod that its owner would not recreate."""
        refused = self.not_recreated(record, leaving)
        if is_marked_evictable(record.annotations):
            return None if refused else self.not_accepted(record)
        return refused or self.not_accepted(record)

    def not_recreated(self, record: PodRecord, leaving: Collection[Pod]) -> Refused | None:
        """Refuses a pod that its controller would not or could not replace.

        `leaving` are the pods that were evicted before it, which the snapshot does not show.
        """
        pod = record.view
        if (owner := controller_of(pod.owners)) is None:
            return _not_replaced(
                "none of its owners is a controller" if pod.owners else "it has no owner"
            )
        label = f"its owner, {owner.kind} {owner.name},"
        if owner.kind == "Job" and owner.api_version in ("", Job.API_VERSION):
            if (job := self._snapshot.jobs.get((pod.namespace, owner.name))) is None:
                cause = self._snapshot.why_missing(Job)
                return Refused(Code.PLACEMENT_UNKNOWN, f"{label} may have no retries left: {cause}")
            gone = self._terminating[owner.uid] + sum(owner in other.owners for other in leaving)
            clause = why_not_retried(job, record, gone)
            clause = "is being deleted" if job.metadata.deletion_timestamp else clause
        elif owner.api_version == "v1" and owner.kind != "ReplicationController":
            clause = "creates no pods"
        elif pod.restart_policy != "Always" and REQUEST_EVICT_ONLY not in record.annotations:
            clause = "is not known to run it again, and it runs to completion"
        else:
            clause = "is being deleted" if any(c.deleted for c in self._controllers(pod)) else None
        return _not_replaced(f"{label} {clause}") if clause else None

    def not_accepted(self, record: PodRecord) -> Refused | None:
        snapshot, namespace = self._snapshot, record.view.namespace
        if namespace in snapshot.terminating_namespaces:
            return _not_replaced(f"the namespace {namespace} is being deleted")
        for quota in snapshot.quotas.get(namespace, ()):
            if clause := why_not_admitted(quota, record):
                return _not_replaced(f"ResourceQuota {quota.metadata.name} {clause}")
        for named in filter(None, (volume.persistent_volume_claim for volume in record.volumes)):
            if (claim := snapshot.claims.get((namespace, named.claim_name))) and claim.deleted:
                message = f"its claim {named.claim_name} is being deleted"
                return Refused(Code.WOULD_STAY_PENDING, message)
        return None

    def named_node(self, pod: Pod) -> str:
        """The `nodeName` in its template, with which a replacement bypasses the scheduler."""
        owner = controller_of(pod.owners)
        if owner and owner.kind == "Job":
            job = self._snapshot.jobs.get((pod.namespace, owner.name))
            return job.spec.template.spec.node_name if job else ""
        return next((controller.template.node_name for controller in self._controllers(pod)), "")

    def _controllers(self, pod: Pod) -> list[ControllerRecord]:
        """Returns the pod's own controller and its workload's, as far as they were read."""
        owner, known = controller_of(pod.owners), self._snapshot.controllers
        _, *top = self._workloads.of(pod).split("/", 2)
        names = [[owner.kind, owner.name], top] if owner else []
        found = (known.get(kind, {}).get((pod.namespace, name)) for kind, name in names)
        return [controller for controller in found if controller]

    @cached_property
    def _terminating(self) -> Counter[str]:
        """Counts terminating pods by owner. A Job may not have counted them as failures yet."""
        pods = self._snapshot.table.in_classes(lambda r: r.view.terminating and r.view.active)
        return Counter(owner.uid for record in pods for owner in record.view.owners)


def _not_replaced(cause: str) -> Refused:
    return Refused(Code.WOULD_NOT_BE_REPLACED, f"nothing would replace it: {cause}")
