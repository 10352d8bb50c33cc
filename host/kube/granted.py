"""Listing and watching the objects of grants. A fault is kept for the strategies that need them."""

import time
from collections.abc import Collection
from concurrent.futures import Future
from functools import partial
from typing import Any
from urllib.parse import quote

import msgspec

from host.cluster.decoding import plain_value
from host.cluster.granted import Granted, Objects
from host.cluster.grants import Grant
from host.errors import ClusterError, StrategyError
from host.kube.client import ApiClient, ApiError
from host.kube.listing import Source, Take, list_items
from host.kube.watching import Watch
from host.net.network import Network

# An add-on's API server may hang, and the other strategies must still get their turn.
FIRST_LIST_SECONDS = 10
# The objects arrive whole, and each may have a megabyte.
PAGE_SIZE = 500


async def list_granted(client: ApiClient, grant: Grant) -> Granted:
    try:
        return (await _listed(client, grant))[0]
    except ClusterError as error:
        return Granted(grant, _cause(grant, error))


class _GrantWatch(Watch):
    def __init__(self, client: ApiClient, grant: Grant) -> None:
        super().__init__(client, _source(grant))
        self._grant, self.started = grant, time.monotonic()
        # This is None until the first list has ended.
        self.granted: Granted | None = None

    async def _list(self) -> str:
        try:
            self.granted, version = await _listed(self._client, self._grant)
        except ClusterError as error:
            self.granted = Granted(self._grant, _cause(self._grant, error))
            raise
        return version

    def _take(self, item: msgspec.Raw, *, deleted: bool) -> str:
        assert self.granted
        value = _apply(self.granted, item, deleted=deleted)
        return str(value["metadata"].get("resourceVersion", ""))

    @property
    def _tries_rarely(self) -> bool:
        """A list that passes the limit is costly for the server."""
        return isinstance(self.failure, _UnkeepableError)


class GrantWatches:
    """Watches granted objects apart from the cluster's cache, so a fault never makes that stale."""

    def __init__(self, network: Network, client: ApiClient) -> None:
        self._network, self._client = network, client.with_own_throttle()
        self._watches: dict[Grant, tuple[_GrantWatch, Future[None]]] = {}
        self._max_age = 0.0

    def follow(self, grants: Collection[Grant], max_age: float) -> None:
        self._max_age = max_age
        for grant in self._watches.keys() - grants:
            self._watches.pop(grant)[1].cancel()
        for grant in grants:
            if grant not in self._watches:
                watch = _GrantWatch(self._client, grant)
                self._watches[grant] = watch, self._network.loop.start(watch.run())
            self._watches[grant][0].keep_within(max_age)

    def close(self) -> None:
        self.follow((), 0)

    def objects(self, grant: Grant) -> Objects:
        """Returns the objects, waiting a while for the first list. Raises StrategyError."""
        watch, _ = self._watches.get(grant, (None, None))
        if watch is None:
            raise StrategyError("the policy has changed since this cycle began")
        while watch.current_as_of is None and watch.failure is None:
            if time.monotonic() > watch.started + FIRST_LIST_SECONDS:
                break
            time.sleep(0.02)
        if watch.granted is None:
            raise StrategyError(f"the API server has not yet listed {grant.resource_name}")
        age = time.monotonic() - (watch.current_as_of or 0)
        if age > self._max_age and not watch.granted.fault:
            cause = f": {watch.failure}" if watch.failure else ""
            raise StrategyError(
                f"the {grant.resource_name} were last current {age:.0f} s ago "
                f"(safety.maxCacheAge){cause}"
            )
        return watch.granted.objects()


class _UnkeepableError(ClusterError):
    """The objects could be read, but cannot be kept."""


def _source(grant: Grant) -> Source:
    root = "apis" if "/" in grant.api_version else "api"
    path = quote(f"/{root}/{grant.api_version}/{grant.plural}")
    return Source(path, grant.resource_name, PAGE_SIZE, only_metadata=grant.is_secret)


async def _listed(client: ApiClient, grant: Grant) -> tuple[Granted, str]:
    """Lists the objects, and returns them with the list's version. Raises ClusterError."""
    tries: list[Granted] = []

    def begin() -> Take:
        tries[:] = [Granted(grant)]
        return partial(_apply, tries[0])

    version = await list_items(client, _source(grant), begin)
    return tries[0], version


def _apply(granted: Granted, item: msgspec.Raw, *, deleted: bool = False) -> Any:
    """Applies one change, and returns the whole object. Raises ClusterError."""
    try:
        value = plain_value(item)
        (granted.remove if deleted else granted.put)(value)
    except (msgspec.DecodeError, RecursionError, UnicodeError) as error:
        granted.fail(f"one of the {granted.grant.resource_name} cannot be read: {error}")
    if granted.fault:
        raise _UnkeepableError(granted.fault)
    return value


def _cause(grant: Grant, error: ClusterError) -> str:
    if isinstance(error, ApiError) and error.answer.code == 404:
        return (
            f"the cluster does not serve {grant.plural} in {grant.api_version}; install the kind "
            f"{grant.kind}, or correct apiVersion or resource, which is its plural"
        )
    return str(error)
