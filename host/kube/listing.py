"""Paged lists, decoded straight into slim objects."""

import asyncio
import re
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any, NamedTuple, Protocol
from urllib.parse import quote

import msgspec
import tenacity

from host.cluster.decoding import decode_at_any_depth, served_object
from host.cluster.objects import ADD_ONS, ApiObject, Kind, resource_name
from host.cluster.snapshot import FORBIDDEN, Unread
from host.errors import ClusterError
from host.kube.client import ApiClient, ApiError, Peek
from webhook_sdk.conform import ConformError

# At the default of 5 requests a second, pages of 500 would make 150,000 pods take a minute.
PAGE_SIZE = 1500
LIST_ATTEMPTS = 3


class Source(NamedTuple):
    """Where the API server lists and watches a kind."""

    path: str
    # The name is spelt as in RBAC.
    name: str
    page_size: int
    selectors: Mapping[str, str] = {}
    only_metadata: bool = False

    @classmethod
    def of(cls, kind: Kind, label: str = "", namespace: str = "", field: str = "") -> "Source":
        selectors = {k: v for k, v in (("labelSelector", label), ("fieldSelector", field)) if v}
        return cls(collection_path(kind, namespace), resource_name(kind), PAGE_SIZE, selectors)

    def headers(self, *, watch: bool) -> dict[str, str]:
        """Returns the headers of a list or watch, which may ask for metadata alone.

        No other form is accepted, so a server that cannot leave the rest out sends nothing.
        """
        form = "PartialObjectMetadata" if watch else "PartialObjectMetadataList"
        accepted = f"application/json;as={form};g=meta.k8s.io;v=v1"
        return {"Accept": accepted} if self.only_metadata else {}


# A Take is called with each item of a list.
Take = Callable[[msgspec.Raw], object]


class Sink(Protocol):
    unread: dict[Kind, Unread]

    def put(self, item: ApiObject) -> object: ...

    def clear(self, kind: Kind) -> None: ...


class ObjectList:
    def __init__(self) -> None:
        self.items: list[ApiObject] = []
        self.unread: dict[Kind, Unread] = {}

    def put(self, item: ApiObject) -> None:
        self.items.append(item)

    def clear(self, kind: Kind) -> None:
        self.items = [item for item in self.items if not isinstance(item, kind)]


class _PageMetadata(msgspec.Struct, rename={"more": "continue", "version": "resourceVersion"}):
    more: str = ""
    version: str = ""


class _Page(msgspec.Struct):
    metadata: _PageMetadata
    items: list[msgspec.Raw] | None


_PAGE = msgspec.json.Decoder(_Page)
_START_OF_PAGE = re.compile(rb'\{"kind":"\w+List",[^{]*\{[^{}]*"continue":"([\w-]+)"')


def collection_path(kind: Kind, namespace: str = "") -> str:
    group = f"/{'apis' if '/' in kind.API_VERSION else 'api'}/{kind.API_VERSION}"
    return f"{group}{namespace and f'/namespaces/{quote(namespace)}'}/{kind.PLURAL}"


async def list_kinds(client: ApiClient, kinds: Iterable[Kind], sink: Sink) -> None:
    """Lists the kinds into the sink. Raises ClusterError, unless the failing kind is optional."""
    for kind in kinds:
        try:
            await list_kind(client, kind, sink)
        except ApiError as error:
            # A passing fault must not hide a workload's opt-out.
            if not kind.OPTIONAL or not (error.answer.code in (403, 404) or kind in ADD_ONS):
                raise
            sink.clear(kind)
            sink.unread[kind] = why_unread(kind, error)


def why_unread(kind: Kind, error: ApiError) -> Unread:
    if error.answer.code == 404:
        return Unread.because("the cluster does not serve", kind)
    return Unread(FORBIDDEN if error.answer.code == 403 else "cannot list", str(error))


async def list_kind(
    client: ApiClient, kind: Kind, sink: Sink, label: str = "", namespace: str = "", field: str = ""
) -> str:
    """Fill the sink, and return the resource version that a watch should start from."""

    def begin() -> Take:
        sink.clear(kind)
        return lambda item: sink.put(decode_item(item, kind))

    return await list_items(client, Source.of(kind, label, namespace, field), begin)


@tenacity.retry(
    # The pages must be of one moment, so an expired token means starting again.
    retry=tenacity.retry_if_exception(lambda e: isinstance(e, ApiError) and e.answer.code == 410),
    stop=tenacity.stop_after_attempt(LIST_ATTEMPTS),
    wait=tenacity.wait_random_exponential(0.25),
    reraise=True,
)
async def list_items(client: ApiClient, source: Source, begin: Callable[[], Take]) -> str:
    """Lists all pages, calling `begin` before each try. Returns the list's resource version."""
    take, fetch = begin(), partial(_Fetch, client, source)
    current = following = fetch("")
    try:
        while True:
            # The server's encoding is most of a list's time, so it is given two pages at once.
            current = following
            if token := await current.likely_token():
                following = fetch(token)
            page = await current.page
            if page.metadata.more and page.metadata.more != token:
                following.close()
                following = fetch(page.metadata.more)
            await _take_items(page, take)
            if not page.metadata.more:
                return page.metadata.version
    finally:
        current.close()
        following.close()


async def _take_items(page: _Page, take: Take) -> None:
    for count, item in enumerate(page.items or ()):
        if count % 50 == 0:
            await asyncio.sleep(0)
        take(item)
    page.items = None  # This frees the body before the next page is read.


def decode_item(item: msgspec.Raw, kind: Kind) -> ApiObject:
    """Raises ClusterError only for what no API server sends, such as an object with no name."""
    try:
        return served_object(item, kind)
    except (ConformError, RecursionError, UnicodeError) as error:
        raise ClusterError(
            f"the API server sent a {kind.KIND} that cannot be read: {error}"
        ) from None


class _Fetch:
    """One page on its way."""

    def __init__(self, client: ApiClient, source: Source, token: str) -> None:
        self._next: asyncio.Future[str] = asyncio.Future()
        self.page = asyncio.create_task(_fetch(client, source, token, partial(_peek, self._next)))

    async def likely_token(self) -> str:
        """Returns the next page's token if this page's start shows it. A retry may change it."""
        awaited: list[asyncio.Future[Any]] = [self._next, self.page]
        await asyncio.wait(awaited, return_when=asyncio.FIRST_COMPLETED)
        return self._next.result() if self._next.done() else ""

    def close(self) -> None:
        if not self.page.cancel() and not self.page.cancelled():
            self.page.exception()  # Otherwise asyncio logs the failure of a page that nobody needs.


def _peek(token: asyncio.Future[str], start: bytearray) -> None:
    if not token.done() and (found := _START_OF_PAGE.match(start)):
        token.set_result(found[1].decode())


async def _fetch(client: ApiClient, source: Source, token: str, peek: Peek) -> _Page:
    params = {"limit": str(source.page_size), **({"continue": token} if token else {})}
    body = await client.call(
        "GET",
        source.path,
        f"list {source.name}",
        params={**params, **source.selectors},
        headers=source.headers(watch=False),
        peek=peek,
    )
    try:
        return decode_at_any_depth(_PAGE, body)
    except (msgspec.DecodeError, RecursionError, UnicodeError) as error:
        raise ClusterError(
            f"the answer to listing {source.name} is no Kubernetes list ({error}); "
            "check that the kubeconfig names an API server"
        ) from None
