"""The objects of one grant, as they are kept in memory and in a snapshot file."""

from typing import Any

import msgspec

from host.cluster.grants import Grant
from host.cluster.objects import ApiObject
from host.errors import StrategyError
from host.files.reading import MIB

MAX_GRANTED_BYTES = 16 * MIB

Objects = tuple[dict[str, Any], ...]


class Granted:
    """All the objects of one grant, or else a `fault`.

    One thread may change an instance while another reads it.
    """

    def __init__(self, grant: Grant, fault: str = "") -> None:
        self.grant, self.fault = grant, fault
        # As JSON they are small, and a strategy inside the host cannot change them.
        self._encoded: dict[tuple[str, str], bytes] = {}
        self._size = 0

    def put(self, value: Any) -> bool:
        """Keeps the object. Returns False if it takes the place of a different one."""
        if (key := self._key(value)) is None:
            return True
        encoded = msgspec.json.encode(self.grant.cut(value), order="sorted")
        earlier = self._encoded.get(key, b"")
        self._encoded[key] = encoded
        self._size += len(encoded) - len(earlier)
        if self._size > MAX_GRANTED_BYTES:
            self.fail(
                f"the {self.grant.resource_name} are larger than the limit of "
                f"{MAX_GRANTED_BYTES // MIB} MiB; grant fewer fields or namespaces"
            )
        return earlier in (b"", encoded)

    def remove(self, value: Any) -> None:
        if key := self._key(value):
            self._size -= len(self._encoded.pop(key, b""))

    def fail(self, fault: str) -> None:
        self.fault, self._encoded = fault, {}

    def objects(self) -> Objects:
        """Returns the objects, sorted by namespace and name. Raises StrategyError after a fault."""
        # The copy comes before the check, because a writer sets the fault first.
        encoded = self._encoded.copy()
        if self.fault:
            raise StrategyError(self.fault)
        return tuple(msgspec.json.decode(encoded[key]) for key in sorted(encoded))

    def _key(self, value: Any) -> tuple[str, str] | None:
        """Returns the namespace and name, or None for an object that is not to be kept."""
        match value:
            case {"metadata": {"name": str(name)} as metadata}:
                key = str(metadata.get("namespace") or ""), name
                return key if not self.fault and self.grant.shows(*key) else None
        self.fail(f"one of the {self.grant.resource_name} has no metadata.name")
        return None


class SavedGrant(ApiObject, frozen=True, kw_only=True):
    """A grant in a snapshot file. It tells a field that was not saved from one that is not set."""

    KIND, API_VERSION, PLURAL = "GrantedObjects", "descheduler-host.io/v1", "grantedobjects"

    grant: Grant
    objects: Objects = ()
    fault: str = ""
