"""The parts of an AdmissionReview that steering and the guard read, and their answers."""

from typing import Any, Literal, TypeVar

import msgspec
from aiohttp import web

from host.cluster.marks import STEERING
from webhook_sdk.shapes import Record

# The API server takes objects of up to 3 MiB.
MAX_REVIEW_BYTES = 4 * 2**20


class Gate(Record, frozen=True):
    """A scheduling gate."""

    name: str = ""
    """Its name."""


class NewPodOwner(Record, frozen=True):
    """An owner of a pod that is being created."""

    kind: str = ""
    """Its kind."""
    uid: str = ""
    """Its UID."""
    controller: bool | None = None
    """Whether it manages the pod."""


class NewPodMetadata(Record, frozen=True):
    """The metadata of a pod that is being created."""

    name: str = ""
    """Its name, which is empty if the API server has yet to generate it."""
    labels: dict[str, str] | None = None
    """Its labels."""
    owner_references: tuple[NewPodOwner, ...] = ()
    """Its owners."""

    @property
    def controller(self) -> NewPodOwner | None:
        return next((owner for owner in self.owner_references if owner.controller), None)


class NewPodSpec(Record, frozen=True):
    """The spec of a pod that is being created."""

    node_name: str = ""
    """A pod that has a node cannot be gated."""
    scheduling_gates: tuple[Gate, ...] | None = None
    """Its gates."""


class NewPod(Record, frozen=True):
    """A pod that is being created."""

    metadata: NewPodMetadata = NewPodMetadata()
    """Its metadata."""
    spec: NewPodSpec = NewPodSpec()
    """Its spec."""


class AdmissionRequest(Record, frozen=True):
    """What the API server is about to do."""

    uid: str
    """Identifies the call."""
    operation: str = ""
    """The operation. The host acts only on CREATE."""
    namespace: str = ""
    """The pod's namespace."""
    object: NewPod | None = None
    """The pod."""


class AdmissionReview(Record, frozen=True):
    """Kubernetes' message of that name. Other fields are ignored."""

    request: AdmissionRequest
    """The request."""


class Preconditions(Record, frozen=True):
    """What the pod must be like."""

    uid: str | None = None
    """Its UID."""


class DeleteOptions(Record, frozen=True):
    """How an evicted pod is to be deleted."""

    dry_run: tuple[str, ...] | None = None
    """With any entry, nothing is deleted."""
    preconditions: Preconditions | None = None
    """What the pod must be like."""


class EvictionMetadata(Record, frozen=True):
    """The metadata of an Eviction."""

    annotations: dict[str, str] | None = None
    """Its annotations."""


class EvictionObject(Record, frozen=True):
    """The body of a request to evict a pod."""

    metadata: EvictionMetadata = EvictionMetadata()
    """Its metadata."""
    delete_options: DeleteOptions | None = None
    """Its options."""


class EvictionRequest(Record, frozen=True):
    """An eviction that the API server is about to carry out."""

    uid: str
    """Identifies the call."""
    namespace: str = ""
    """The pod's namespace."""
    name: str = ""
    """The pod's name."""
    dry_run: bool | None = None
    """Whether nothing will be changed."""
    object: EvictionObject | None = None
    """The Eviction."""


class EvictionReview(Record, frozen=True):
    """Kubernetes' AdmissionReview of an eviction. Other fields are ignored."""

    request: EvictionRequest
    """The request."""


class Denial(Record, frozen=True):
    """What the caller of the API server is told."""

    code: int
    """The status 429, which makes a drainer try again."""
    reason: str
    """The reason, which is always TooManyRequests."""
    message: str
    """What the eviction waits for."""


class AdmissionResponse(Record, frozen=True, omit_defaults=True):
    """The verdict."""

    uid: str
    """The request's `uid`."""
    allowed: bool
    """It is false only for an eviction that the guard holds."""
    patch_type: Literal["JSONPatch"] | None = None
    """The kind of the patch, if there is one."""
    patch: bytes | None = None
    """For the replacement of a steered move: a JSON patch that adds the gate."""
    status: Denial | None = None
    """Why the eviction is held, if it is not allowed."""


class AdmissionAnswer(Record, frozen=True):
    """The AdmissionReview that goes back."""

    response: AdmissionResponse
    """The verdict."""
    api_version: str = "admission.k8s.io/v1"
    """The version of the message."""
    kind: str = "AdmissionReview"
    """The kind of message."""


Review = TypeVar("Review", AdmissionReview, EvictionReview)


async def read_review(request: web.Request, kind: type[Review]) -> tuple[Review, bytes]:
    """Returns the decoded review, and the raw body for a standby to pass on."""
    try:
        body = await request.clone(client_max_size=MAX_REVIEW_BYTES).read()
        return msgspec.json.decode(body, type=kind), body
    except (msgspec.DecodeError, RecursionError, UnicodeError, web.RequestPayloadError, OSError):
        raise web.HTTPBadRequest(text="expected an AdmissionReview") from None


def json_response(body: bytes) -> web.Response:
    return web.Response(body=body, content_type="application/json")


def answer_to_eviction(request: EvictionRequest, why_held: str | None) -> bytes:
    denial = Denial(429, "TooManyRequests", why_held) if why_held else None
    response = AdmissionResponse(request.uid, allowed=denial is None, status=denial)
    return msgspec.json.encode(AdmissionAnswer(response))


def answer_to(request: AdmissionRequest, *, gated: bool) -> bytes:
    response = AdmissionResponse(request.uid, allowed=True)
    if gated and request.object:
        patch = msgspec.json.encode(_gating(request.object))
        response = AdmissionResponse(request.uid, True, "JSONPatch", patch)
    return msgspec.json.encode(AdmissionAnswer(response))


def _gating(pod: NewPod) -> list[dict[str, Any]]:
    """Returns the patch that adds the gate, and a label by which replicas watch gated pods."""
    steps: dict[str, Any] = {"/spec/schedulingGates": [Gate(STEERING)]}
    if pod.metadata.labels:
        steps["/metadata/labels/" + STEERING.replace("/", "~1")] = ""
    else:
        steps["/metadata/labels"] = {STEERING: ""}
    return [{"op": "add", "path": path, "value": value} for path, value in steps.items()]
