"""From JSON or plain values to slim API objects."""

from functools import cache

import msgspec

from host.cluster.objects import KINDS, ApiObject, Kind
from webhook_sdk.conform import Conformer, KeyPath


class _SkippingUnknownKeys(Conformer):
    def unknown_key(self, path: KeyPath, known: list[str], record: type) -> None:
        return None


def kind_named(kind: object, api_version: object) -> Kind | None:
    """Other API groups have kinds called Node too, so the group must agree where it is given."""
    for known in KINDS:
        if kind == known.KIND:
            group = str(api_version or known.API_VERSION).rpartition("/")[0]
            return known if group == known.API_VERSION.rpartition("/")[0] else None
    return None


def object_from_value(value: object, kind: Kind) -> ApiObject:
    """Raises ConformError."""
    try:
        return msgspec.convert(value, kind)
    except msgspec.ValidationError:
        # The slow way reads null as absent, as the API server does, and explains real faults.
        return _SkippingUnknownKeys().convert(value, kind)


def object_from_json(data: msgspec.Raw, kind: Kind) -> ApiObject:
    """Raises ConformError."""
    try:
        return _decoder(kind).decode(data)
    except msgspec.ValidationError:
        return object_from_value(msgspec.json.Decoder(float_hook=float).decode(data), kind)


@cache
def _decoder(kind: Kind) -> msgspec.json.Decoder[ApiObject]:
    return msgspec.json.Decoder(kind)
