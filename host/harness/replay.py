"""Sending a recorded request again, and comparing the answer with the recorded one."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

import msgspec

from host.errors import InputError, StrategyError
from host.harness.probing import Probe
from host.harness.subject import Check, Subject
from host.harness.webhook_keys import registered
from host.text import printable
from webhook_sdk import (
    Pod,
    RankRequest,
    RankResponse,
    StrategyRequest,
    StrategyResponse,
    VetoRequest,
    VetoResponse,
)

_KINDS: dict[str, tuple[Any, Any]] = {
    "StrategyRequest": (StrategyRequest, StrategyResponse),
    "VetoRequest": (VetoRequest, VetoResponse),
    "RankRequest": (RankRequest, RankResponse),
}
# What a reply says of each pod or group, in its order.
_Answers = dict[str, dict[str, object]]


class _Label(msgspec.Struct):
    kind: Any = None
    strategy: str = ""
    veto: str = ""
    ranker: str = ""


class Recording(msgspec.Struct):
    kind: Any = None
    request: msgspec.Raw = msgspec.Raw(b"{}")
    response: msgspec.Raw = msgspec.Raw(b"null")

    @property
    def label(self) -> _Label:
        return msgspec.json.decode(self.request, type=_Label)

    @property
    def name(self) -> str:
        return self.label.strategy or self.label.veto or self.label.ranker


def as_recording(data: bytes) -> Recording | None:
    try:
        recording = msgspec.json.decode(data, type=Recording)
        return recording if recording.kind == "Recording" and recording.name else None
    except (msgspec.DecodeError, RecursionError, UnicodeError):
        return None


def replay(subject: Subject, recording: Recording, path: str) -> Check:
    """Sends the recorded request, and compares the replies. Raises InputError."""
    if subject.resource:
        raise InputError(
            f"{path}: a recording is replayed to a webhook or function, not a resource"
        )
    asked, kind = _KINDS.get(str(recording.label.kind), _KINDS["StrategyRequest"])
    try:
        request = msgspec.json.decode(recording.request, type=asked)
        recorded = msgspec.json.decode(recording.response, type=kind | None)
    except (msgspec.DecodeError, RecursionError, UnicodeError) as error:
        raise InputError(f"{path}: is not a whole recording: {error}") from None
    # The recorded name may be a built-in strategy's, which no registration can have.
    webhook = registered({**subject.registration, "name": "Replayed"})
    try:
        reply = Probe(subject).post(webhook, request, kind)
    except StrategyError as error:
        return Check(path, [str(error)])
    names = {pod.uid: f"{pod.namespace}/{pod.name}" for pod in _offered(request)}
    strays = sorted(_by_pod(reply).keys() - names.keys())
    faults = [f"podUID: expected an offered pod, got {uid}" for uid in strays]
    if recorded is None:
        return Check(path, faults, "the recorded call had failed, so there is nothing to compare")
    then, now = (
        {names[uid]: said for uid, said in _by_pod(each).items() if uid in names}
        for each in (recorded, reply)
    )
    faults += _differences(then, now)
    if isinstance(reply, StrategyResponse):
        faults += _reordering(then, now)
        faults += _differences(_by_group(recorded, names), _by_group(reply, names))
    return Check(path, faults)


def _offered(request: StrategyRequest | VetoRequest | RankRequest) -> Sequence[Pod]:
    if isinstance(request, VetoRequest):
        return [eviction.pod for eviction in request.evictions]
    pending = request.pending_pods if isinstance(request, StrategyRequest) else ()
    return *request.candidates, *pending


def _by_pod(reply: StrategyResponse | VetoResponse | RankResponse) -> _Answers:
    """Reasons are for people, and may change."""
    if isinstance(reply, VetoResponse):
        return {objection.pod_uid: {} for objection in reply.vetoes or ()}
    if isinstance(reply, RankResponse):
        return {uid: {"cost": cost} for uid, cost in (reply.costs or {}).items()}
    return {
        d.pod_uid: {
            "intent": d.intent,
            "targetNodes": None if d.target_nodes is None else sorted(set(d.target_nodes)),
            "group": d.group,
        }
        for d in reply.evictions or ()
    }


def _by_group(reply: StrategyResponse, names: Mapping[str, str]) -> _Answers:
    return {
        f"the group {group.name}": {
            "pace": group.pace,
            "closeNodes": sorted(group.close_nodes or ()),
            "makeRoomFor": sorted(names.get(uid, uid) for uid in group.make_room_for or ()),
        }
        for group in reply.groups or ()
    }


def _differences(then: _Answers, now: _Answers) -> Iterator[str]:
    yield from (f"- {name} was named then, but not now" for name in sorted(then.keys() - now))
    yield from (f"+ {name} is named now, but was not then" for name in sorted(now.keys() - then))
    for name in sorted(then.keys() & now):
        for key, before in then[name].items():
            if before != (after := now[name][key]):
                yield f"! {name} had {key} {_shown(before)} then, and has {_shown(after)} now"


def _reordering(then: _Answers, now: _Answers) -> list[str]:
    pairs = zip((n for n in then if n in now), (n for n in now if n in then), strict=True)
    changed = (f"! {b} now comes before {a}" for a, b in pairs if a != b)
    return list(islice(changed, 1))


def _shown(value: object) -> str:
    return printable(msgspec.json.encode(value).decode(), 200)
