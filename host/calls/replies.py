"""The kinds of reply, and checking one as a whole. The cycle checks its single decisions.

Replies are checked against the msgspec types, because `jsonschema` is far slower on a large one.
"""

import json
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec

from host.cycle.ports import Reply
from host.errors import StrategyError
from webhook_sdk import (
    HandoverResponse,
    MigrationResponse,
    RankResponse,
    StrategyResponse,
    VetoResponse,
)
from webhook_sdk.wire import API_VERSION


class ExtensionPoint(NamedTuple):
    reply_schema: str
    # Whether sending a recorded request again is harmless.
    replayable: bool


# The key is the type of the reply.
EXTENSION_POINTS: dict[type, ExtensionPoint] = {
    StrategyResponse: ExtensionPoint("wire/v1/strategy-response", replayable=True),
    VetoResponse: ExtensionPoint("wire/v1/veto-response", replayable=True),
    RankResponse: ExtensionPoint("wire/v1/rank-response", replayable=True),
    MigrationResponse: ExtensionPoint("wire/v1/migration-response", replayable=False),
    HandoverResponse: ExtensionPoint("wire/v1/handover-response", replayable=False),
}


class _Envelope(msgspec.Struct, rename="camel"):
    api_version: Any = None
    kind: Any = None


def decode_reply(body: bytes | bytearray, kind: type[Reply], uid: str) -> Reply:
    """Decodes a reply to the request `uid`. Raises StrategyError if it is invalid."""
    try:
        try:
            reply = _decode(body, kind)
        except msgspec.DecodeError:
            reply = _decode(_normalized(body), kind)
    except msgspec.ValidationError as error:
        raise StrategyError(f"its reply breaks the schema: {error}") from None
    except (msgspec.DecodeError, UnicodeError) as error:
        cause = error if body else "it is empty"
        raise StrategyError(f"its reply is not valid JSON: {cause}") from None
    except RecursionError:
        raise StrategyError("its reply is JSON that is nested too deeply") from None
    _expect("uid", reply.uid, uid)
    return reply


def _decode(body: bytes | bytearray, kind: type[Reply]) -> Reply:
    # The version comes first: another version's fields are unknown for a reason.
    envelope = msgspec.json.decode(body, type=_Envelope)
    _expect("apiVersion", envelope.api_version, API_VERSION)
    _expect("kind", envelope.kind, kind.__name__)
    return msgspec.json.decode(body, type=kind)


def _normalized(body: bytes | bytearray) -> bytes | bytearray:
    """Unlike msgspec, JSON Schema takes 2.0 for an integer, and half of an emoji for text."""
    with suppress(ValueError):
        value = json.loads(body.decode(), parse_float=_whole_if_possible)
        return json.dumps(value, ensure_ascii=False).encode(errors="replace")
    return body


def _whole_if_possible(text: str) -> float:
    return int(number) if (number := float(text)).is_integer() and abs(number) < 2**63 else number


def _expect(key: str, found: object, wanted: str) -> None:
    if found != wanted:
        shown = (
            repr(found[:80]) if isinstance(found, str) else "none" if found is None else "no string"
        )
        expected = "that of the request" if key == "uid" else wanted
        raise StrategyError(f"its reply has the wrong {key}: expected {expected}, got {shown}")
