"""Writing a strategy's last result to the status of its resource, for `kubectl get` and `wait`."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import msgspec

from host.cluster.decoding import decode_at_any_depth
from host.cluster.objects import ApiObject, Metadata, StrategyResource, resource_name
from host.cycle.report import Code, Refusal, Report
from host.errors import ClusterError
from host.kube.client import ApiClient
from host.kube.listing import collection_path
from host.logs import log

Json = dict[str, Any]

# The messages of these codes can quote pods that the resource was never shown.
_GENERAL_CAUSES = {
    Code.VETO_FAILED: "a veto gave no usable answer",
    Code.MIGRATION_FAILED: "its migration webhook gave no usable answer",
}


class _StoredStatus(msgspec.Struct, frozen=True):
    conditions: tuple[Json, ...] = ()


class _Stored(msgspec.Struct, frozen=True):
    metadata: Metadata
    status: _StoredStatus = _StoredStatus()


_STORED = msgspec.json.Decoder(_Stored)


async def write_statuses(
    client: ApiClient, resources: Mapping[str, StrategyResource], report: Report
) -> None:
    for name in sorted(resources.keys() & {run.strategy for run in report.strategies}):
        try:
            await write_status(client, resources[name], name, report)
        except ClusterError as error:
            log.warning("the status of %s was not written: %s", name, error)


async def write_status(client: ApiClient, resource: ApiObject, name: str, report: Report) -> None:
    """Writes the status of one resource from the report.

    `name` is the one that the report has for it. Raises ClusterError.
    """
    ran, kind = resource.metadata, type(resource)
    path = f"{collection_path(kind, ran.namespace)}/{ran.name}/status"
    action = f"patch {resource_name(kind)}/status"
    # The snapshot may predate the last write. An empty patch reads with no further permission.
    try:
        stored = decode_at_any_depth(_STORED, await client.call("PATCH", path, action, {}))
    except msgspec.DecodeError as error:
        raise ClusterError(str(error)) from None
    if stored.metadata.uid != ran.uid:
        raise ClusterError("another resource has taken its name since it ran")
    status = _status(ran, name, report, stored.status.conditions)
    await client.call("PATCH", path, action, {"status": status})


def _status(ran: Metadata, name: str, report: Report, stored_conditions: Sequence[Json]) -> Json:
    now = report.now.strftime("%Y-%m-%dT%H:%M:%SZ")
    errors = [notice.message for notice in report.errors if notice.strategy == name]
    warnings = [notice.message for notice in report.warnings if notice.strategy == name]
    refusals = _by_code([entry for entry in report.refusals if entry.strategy == name])
    stamp = {"observedGeneration": ran.generation, "lastTransitionTime": now}
    conditions = [condition | stamp for condition in _conditions(errors, warnings, refusals)]
    return {
        "observedGeneration": ran.generation,
        "state": "Error" if errors else "Warning" if warnings else "OK",
        "message": next(iter(errors + warnings), ""),
        "lastRunTime": now,
        "candidates": sum(run.candidates for run in report.strategies if run.strategy == name),
        "evicted": sum(entry.strategy == name for entry in report.evictions),
        "refused": sum(group["count"] for group in refusals),
        "refusals": refusals,
        "conditions": _merged(stored_conditions, conditions),
    }


def _by_code(refusals: Sequence[Refusal]) -> list[Json]:
    """Counts refusals by code, the commonest first, each with its first refusal as an example."""
    first = {entry.code: entry for entry in reversed(refusals)}
    return [
        {
            "code": code.value,
            "count": count,
            "pod": first[code].label,
            "message": _GENERAL_CAUSES.get(code, first[code].message),
        }
        for code, count in Counter(entry.code for entry in refusals).most_common()
    ]


def _conditions(errors: list[str], warnings: list[str], refusals: list[Json]) -> list[Json]:
    ready = ("False", "Failed", errors[0]) if errors else ("True", "Ran", "")
    degraded = ("True", "Warned", warnings[0]) if warnings else ("False", "NoWarnings", "")
    counts = ", ".join(f"{group['count']} {group['code']}" for group in refusals)
    refused = ("True", refusals[0]["code"], counts) if refusals else ("False", "NoRefusals", "")
    found = {"Ready": ready, "Degraded": degraded, "Refused": refused}
    return [
        {"type": kind, "status": status, "reason": reason, "message": message}
        for kind, (status, reason, message) in found.items()
    ]


def _merged(stored: Sequence[Json], fresh: Sequence[Json]) -> list[Json]:
    """A condition keeps its time until its status changes. Those of other writers stay."""
    by_type = {condition.get("type"): condition for condition in stored}
    for condition in fresh:
        before = by_type.get(condition["type"], {})
        since = before.get("status") == condition["status"] and before.get("lastTransitionTime")
        by_type[condition["type"]] = condition | ({"lastTransitionTime": since} if since else {})
    return list(by_type.values())
