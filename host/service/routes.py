"""Every route of the HTTPS port. The server and schemas/openapi.json are both made from this table.

To add a route, add a member to `Route`, give it a handler, and run `make schemas`.
"""

from collections.abc import Awaitable, Callable, Mapping
from enum import Enum
from typing import Any, NamedTuple

from aiohttp import web

from host.service.admission_review import AdmissionAnswer, AdmissionReview, EvictionReview
from host.service.answers import (
    Failure,
    PauseState,
    RunList,
    RunReport,
    RunSummary,
    Status,
    Trigger,
    WebhookList,
)

Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]


class Parameter(NamedTuple):
    """A route's parameter: a part of the path if the path names it, or else an optional query."""

    name: str
    type: type
    meaning: str


class Answer(NamedTuple):
    status: int
    # A type or a union of types. `str` is plain text, and the rest is JSON.
    body: Any
    meaning: str
    headers: Mapping[str, str] = {}


class Operation(NamedTuple):
    method: str
    path: str
    summary: str
    answers: tuple[Answer, ...]
    # The verb and the resource that a caller needs. With None, anyone may call.
    permission: tuple[str, str] | None = None
    parameters: tuple[Parameter, ...] = ()
    # The type of the request's JSON body, if it has one.
    body: Any = None


# What any route with a permission can answer, unless it lists that status itself.
FAILURES = (
    Answer(400, Failure, "A parameter is wrong, or there is a body"),
    Answer(401, Failure, "The token is missing or invalid"),
    Answer(403, Failure, "The caller lacks the permission"),
    Answer(429, Failure, "Too many callers are being checked"),
    Answer(503, Failure, "The API server or the leader cannot be reached"),
)
_CANNOT_PAUSE = Answer(409, Failure, "The policy has no `safety.ledger`, or this is a dry run")
_OK = Answer(200, str, "ok")


class Route(Enum):
    TRIGGER_RUN = Operation(
        "POST",
        "/api/v1/trigger",
        "Starts a run",
        (
            Answer(200, RunReport, "With `wait`: the run, with its whole report"),
            Answer(202, RunSummary, "The run is queued", {"Location": "The run's path"}),
            Answer(400, Failure, "A parameter or the body is wrong"),
            Answer(413, Failure, "The body is too large"),
            Answer(429, Failure, "Too many runs are waiting, or too many callers being checked"),
            Answer(503, RunSummary | Failure, "The awaited run failed, or none can be started"),
        ),
        ("create", "runs"),
        (
            Parameter("wait", bool, "Answer when the run ends"),
            Parameter("dryRun", bool, "Evict nothing"),
            Parameter("profile", str, "Run only this profile"),
        ),
        Trigger,
    )
    PAUSE = Operation(
        "POST",
        "/api/v1/pause",
        "Stops all evictions, and undoes the open moves",
        (Answer(200, PauseState, "The pause is stored"), _CANNOT_PAUSE),
        ("create", "runs"),
        (Parameter("reason", str, "Why, for every refusal"),),
    )
    RESUME = Operation(
        "POST",
        "/api/v1/resume",
        "Ends a pause",
        (Answer(200, PauseState, "There is no pause"), _CANNOT_PAUSE),
        ("create", "runs"),
    )
    LIST_RUNS = Operation(
        "GET",
        "/api/v1/runs",
        "Lists the waiting runs and the latest ones",
        (Answer(200, RunList, "The runs"),),
        ("list", "runs"),
    )
    GET_RUN = Operation(
        "GET",
        "/api/v1/runs/{id}",
        "Reads one run",
        (
            Answer(200, RunReport | RunSummary, "The run, with its kept report if it is Finished"),
            Answer(404, Failure, "No such run is kept"),
        ),
        ("get", "runs"),
        (Parameter("id", str, "The run's `id`"),),
    )
    LIST_WEBHOOKS = Operation(
        "GET",
        "/api/v1/webhooks",
        "Lists the health of each webhook",
        (Answer(200, WebhookList, "The webhooks"),),
        ("list", "webhooks"),
    )
    GET_STATUS = Operation(
        "GET",
        "/api/v1/status",
        "Reads the state of the service",
        (Answer(200, Status, "The state"),),
        ("get", "status"),
    )
    ADMIT_POD = Operation(
        "POST",
        "/admission/pods",
        "Gates the replacement of a steered move; the API server calls it",
        (Answer(200, AdmissionAnswer, "The pod is allowed"), Answer(400, str, "It is no review")),
        body=AdmissionReview,
    )
    ADMIT_EVICTION = Operation(
        "POST",
        "/admission/evictions",
        "Holds an eviction from a draining node until it is safe; the API server calls it",
        (Answer(200, AdmissionAnswer, "The verdict"), Answer(400, str, "It is no review")),
        body=EvictionReview,
    )
    HEALTH = Operation("GET", "/healthz", "Says that the process answers", (_OK,))
    UPSTREAM_HEALTH = Operation("GET", "/healthz/Descheduler", "The same as /healthz", (_OK,))
    READINESS = Operation(
        "GET",
        "/readyz",
        "Says whether this replica can take calls",
        (_OK, Answer(503, str, "Why it cannot")),
    )
    METRICS = Operation(
        "GET",
        "/metrics",
        "Reads the metrics, unless --disable-metrics is set",
        (Answer(200, str, "Prometheus' text format"),),
    )
