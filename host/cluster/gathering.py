"""Finding the objects of each grant in a snapshot file or a case."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from host.cluster.decoding import kind_named, object_from_value
from host.cluster.granted import Granted, SavedGrant
from host.cluster.grants import Grant
from webhook_sdk.conform import ConformError, Problem

_SAVED = SavedGrant.KIND, SavedGrant.API_VERSION
_SAVE_THEM = "save them with `descheduler-host snapshot --policy-config-file`"


class Gatherer:
    def __init__(self, grants: Iterable[Grant]) -> None:
        self._by_type: dict[tuple[str, str], list[Granted]] = defaultdict(list)
        for grant in grants:
            self._by_type[grant.kind, grant.api_version].append(Granted(grant))
        self._listed: set[tuple[str, str]] = set()
        self._saved: list[SavedGrant] = []

    def wants(self, kind: object, api_version: object) -> bool:
        if not self._by_type:
            return False
        return (kind, api_version) == _SAVED or (str(kind), str(api_version)) in self._by_type

    def note_list(self, kind: str, api_version: str) -> None:
        """Notes a list of this kind, so that an empty one shows that there are no such objects."""
        self._listed.add((kind, api_version))

    def take(self, kind: str, api_version: str, value: Any) -> None:
        """Keeps an object that `wants` has accepted. Raises ConformError."""
        if (kind, api_version) == _SAVED:
            saved = object_from_value(value, SavedGrant)
            assert isinstance(saved, SavedGrant)
            self._saved.append(saved)
            return
        self.note_list(kind, api_version)
        for granted in self._by_type[kind, api_version]:
            if not granted.put(value):
                message = "this object is listed twice, with different content"
                raise ConformError([Problem(("metadata", "name"), message)])

    def of_case(self) -> dict[Grant, Granted]:
        """Returns every grant's objects, since a case lists all that its cluster has."""
        return {granted.grant: granted for same in self._by_type.values() for granted in same}

    def of_file(self, *, slim: bool) -> dict[Grant, Granted]:
        """Returns the objects of the grants that the file can serve.

        In a `slim` file, the kinds that the host reads itself lack most of their fields.
        """
        found = self.of_case()
        for grant in found:
            named = grant.kind, grant.api_version
            saved = next((s for s in self._saved if s.grant.covers(grant)), None)
            listed = named in self._listed and not (slim and kind_named(*named))
            if saved and not (saved.fault and listed):
                found[grant] = _restored(saved, grant)
            elif not listed:
                found[grant] = Granted(grant, self._why_absent(grant))
        return found

    def _why_absent(self, grant: Grant) -> str:
        named = grant.kind, grant.api_version
        what = f"{grant.kind} objects of {grant.api_version}"
        if kind_named(*named) and named in self._listed:
            return f"the snapshot has only what the host itself reads of {what}; {_SAVE_THEM}"
        if any((s.grant.kind, s.grant.api_version) == named for s in self._saved):
            return f"the snapshot has {what} for fewer fields or namespaces; {_SAVE_THEM}"
        return f"the snapshot has no {what}; {_SAVE_THEM}"


def _restored(saved: SavedGrant, grant: Grant) -> Granted:
    granted = Granted(grant, saved.fault and f"when the snapshot was taken: {saved.fault}")
    for value in saved.objects:
        granted.put(value)
    return granted
