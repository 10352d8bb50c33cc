"""The fields of a pod that depend on other objects: its volumes, template, gang and devices."""

from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace

from host.cluster import gangs, objects
from host.cluster.objects import Kind, TemplateSpec
from host.cluster.quantities import amounts
from host.cluster.records import Key, PodRecord, classified, controller_of
from host.cluster.snapshot import Snapshot
from host.cluster.volume_reach import VolumeReach
from host.errors import PlacementUnknownError
from webhook_sdk import NodeSelector
from webhook_sdk._scheduling.classes import Classifier, peak_need
from webhook_sdk.views import Resources

# The Vertical Pod Autoscaler sizes a replacement as it has sized the pod, whatever the template.
_SIZED_BY_VPA = "vpaObservedContainers", "vpaUpdates", "vpaInPlaceUpdated"


def depends_on_others(record: PodRecord) -> bool:
    pod = record.view
    return bool(
        record.unreadable
        or pod.gang
        or record.traits.may_be_resized
        or (record.volumes and any(volume.persistent_volume_claim for volume in record.volumes))
        or (len(pod.requests) > 2 and any("/" in resource for resource in pod.requests))
    )


class Completer:
    """Fills in those fields from a snapshot that has everything but the pods."""

    def __init__(self, snapshot: Snapshot, items: Mapping[Kind, Mapping[Key, Any]]) -> None:
        self._snapshot, self._items, self._classifier = snapshot, items, Classifier()
        classes = {name: found for (_, name), found in items[objects.StorageClass].items()}
        self._reach = VolumeReach(snapshot, classes)
        self._served_by_dra = {
            resource
            for (_, name), found in items[objects.DeviceClass].items()
            for resource in (found, f"deviceclass.resource.kubernetes.io/{name}")
        }

    def completed(self, record: PodRecord, before: PodRecord | None) -> PodRecord:
        """Returns the pod with those fields, or its last result `before` if that still holds."""
        pod, unknown = record.view, record.view.placement_unknown
        volume_nodes: tuple[NodeSelector, ...] = ()
        try:
            volume_nodes = self._reach.of(record)
        except PlacementUnknownError as error:
            unknown = unknown or str(error)
        if devices := self._served_by_dra.intersection(k for k, n in pod.requests.items() if n):
            unknown = unknown or f"DRA serves {min(devices)}, and its free devices are not known"
        view = replace(
            pod,
            volume_nodes=volume_nodes,
            placement_unknown=unknown,
            gang=gangs.sized(record, self._items),
            replacement_requests=self._replacement_requests(record),
        )
        if before and replace(record, view=view, kind=before.kind) == before:
            return before
        return classified(replace(record, view=view), self._classifier)

    def _replacement_requests(self, record: PodRecord) -> Resources | None:
        pod = record.view
        if not record.traits.may_be_resized or any(k in record.annotations for k in _SIZED_BY_VPA):
            return None
        if (template := self._template_of(record)) is None:
            return None
        # A container that the template lacks was injected, and will be again.
        sizes = {
            c.name: _asked(c.resources) for c in (*template.containers, *template.init_containers)
        }
        fresh = [
            replace(c, requests={**c.requests, **sizes.get(c.name, {})}) for c in pod.containers
        ]
        found = dict(pod.requests)
        for resource in ("cpu", "memory"):  # No other resource can be resized.
            if record.traits.has_pod_resources:
                found[resource] = _asked(template.resources).get(resource, found[resource])
            else:
                found[resource] += peak_need(fresh, resource) - peak_need(pod.containers, resource)
        return None if found == pod.requests else found

    def _template_of(self, record: PodRecord) -> TemplateSpec | None:
        if (owner := controller_of(record.view.owners)) is None:
            return None
        key, snapshot = (record.view.namespace, owner.name), self._snapshot
        if owner.kind == "Job":
            return snapshot.jobs[key].spec.template.spec if key in snapshot.jobs else None
        controller = snapshot.controllers.get(owner.kind, {}).get(key)
        return controller.template if controller else None


def _asked(resources: objects.Requirements) -> Resources:
    """A limit with no request is also the request."""
    return amounts({**resources.limits, **resources.requests})
