"""Waiting, with no cache, for a migration to be able to go on."""

import asyncio
from collections.abc import Sequence
from datetime import UTC, datetime

import msgspec

from host.cluster.objects import Pod
from host.kube.client import ApiClient, ApiError
from host.kube.listing import decode_item
from host.pipeline.report import InFlight

POLL_SECONDS = 1


async def wait_for_a_replacement(client: ApiClient, flights: Sequence[InFlight]) -> None:
    """Returns when one is Ready or overdue. Raises ClusterError."""
    while True:
        await asyncio.sleep(POLL_SECONDS)
        for flight in flights:
            if (flight.deadline and datetime.now(UTC) > flight.deadline) or await _is_ready(
                client, flight
            ):
                return


async def _is_ready(client: ApiClient, flight: InFlight) -> bool:
    try:
        body = await client.call(
            "GET", f"/api/v1/namespaces/{flight.namespace}/pods/{flight.replacement}", "get pods"
        )
    except ApiError as error:
        if error.answer.code == 404:
            return False
        raise
    pod = decode_item(msgspec.Raw(bytes(body)), Pod)
    assert isinstance(pod, Pod)
    return pod.metadata.deletion_timestamp is None and pod.status.ready
