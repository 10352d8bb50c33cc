"""Telling the kinds that a snapshot file leaves out from those of which the cluster has none."""

from collections.abc import Container, Iterator

from host.cluster import objects
from host.cluster.objects import Kind
from host.cluster.snapshot import ABSENT, Unread
from host.cluster.store import Store


def note_absent_kinds(store: Store, listed: Container[Kind]) -> None:
    """Marks the kinds that a snapshot file lacks as unread.

    A kind is absent if the file has none of it, but refers to one or says that it lacks it.

    Nothing refers to a budget. So budgets are absent unless the file is one of ours, or they are
    among the kinds that it has `listed` by name.
    """
    expected = set(_expected(store))
    if objects.DisruptionBudget not in listed and not store.of_kind(objects.SnapshotTime):
        expected.add(objects.DisruptionBudget.KIND)
    for kind in objects.LISTED:
        if kind.KIND in expected and not store.of_kind(kind) and kind not in objects.ADD_ONS:
            store.unread[kind] = Unread.because(ABSENT, kind)


def _expected(store: Store) -> Iterator[str]:
    yield from (name for _, name in store.of_kind(objects.UnreadKind))
    pods = [record for record in store.of_kind(objects.Pod).values() if record.view.active]
    yield from (owner.kind for owners in {r.view.owners for r in pods} for owner in owners)
    if any(volume.persistent_volume_claim for record in pods for volume in record.volumes):
        yield objects.Claim.KIND
    for claim in store.of_kind(objects.Claim).values():
        if getattr(claim, "volume_name", ""):
            yield objects.PersistentVolume.KIND
        elif getattr(claim, "storage_class_name", ""):
            yield objects.StorageClass.KIND
    for replica_set in store.of_kind(objects.ReplicaSet).values():
        if owner := getattr(replica_set, "controlled_by", None):
            yield owner.kind
