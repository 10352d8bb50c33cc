"""The OpenAPI document: the webhooks that the host calls, and the routes that it serves.

The JSON Schemas say what a reader accepts. This says what the host sends, so far more is required.
"""

from typing import Any, get_args

import msgspec
from msgspec import inspect

from host.cycle.report import Report
from host.service.answers import RunReport
from host.service.routes import FAILURES, Answer, Operation, Route
from tools.schemas.definitions import Schema, definitions_of, structs_in
from webhook_sdk import (
    HandoverRequest,
    HandoverResponse,
    MigrationQuery,
    MigrationRequest,
    MigrationResponse,
    RankRequest,
    RankResponse,
    StrategyRequest,
    StrategyResponse,
    VetoRequest,
    VetoResponse,
)

# The requests and the reply of each kind of webhook, and what it is asked.
WEBHOOKS: dict[str, tuple[Any, Any, str]] = {
    "strategy": (StrategyRequest, StrategyResponse, "Which pods should go?"),
    "veto": (VetoRequest, VetoResponse, "Which of these evictions must not happen?"),
    "rank": (RankRequest, RankResponse, "What would evicting each pod cost?"),
    "migration": (MigrationRequest | MigrationQuery, MigrationResponse, "What replaces this pod?"),
    "handover": (HandoverRequest, HandoverResponse, "Is this phase of a move over?"),
}

_REF = "#/components/schemas/{name}"
_BEARER = {"type": "http", "scheme": "bearer"}


def openapi_document() -> Schema:
    operations = [route.value for route in Route]
    answers = _members(*(answer.body for one in operations for answer in _answers(one)))
    api = _sent_by_host([*answers, Report])
    run, report = api[RunReport.__name__], api[Report.__name__]
    run["properties"] = report["properties"] | run["properties"]
    run["required"] = list(dict.fromkeys([*run["required"], *report["required"]]))
    bodies = definitions_of(_members(*(one.body for one in operations)), _REF)
    paths: Schema = {}
    for route in Route:
        paths.setdefault(route.value.path, {})[route.value.method.lower()] = _operation(route)
    return {
        "openapi": "3.1.0",
        "info": {
            "title": "descheduler-host",
            "version": "v1",
            "description": "`webhooks` are the calls that the host makes, and `paths` are those "
            "that it serves. What the host sends gains fields and words in later releases, so "
            "ignore those that you do not know.",
            "license": {"name": "Apache 2.0", "identifier": "Apache-2.0"},
        },
        "servers": [{"url": "https://localhost:10258"}],
        "webhooks": {name: {"post": _webhook(name)} for name in WEBHOOKS},
        "paths": paths,
        "components": {
            "schemas": _joined(wire_definitions(), api, bodies),
            "securitySchemes": {
                "kubernetesToken": {**_BEARER, "description": "A token that the cluster accepts"},
                "webhookToken": {**_BEARER, "description": "The registration's `tokenFile`"},
            },
        },
    }


def wire_definitions() -> dict[str, Schema]:
    """The part of the document that a webhook needs."""
    requests, replies, _ = zip(*WEBHOOKS.values(), strict=True)
    return _joined(_sent_by_host(_members(*requests)), definitions_of(replies, _REF))


def _sent_by_host(roots: list[Any]) -> dict[str, Schema]:
    """Every field is required, unless the encoder can leave it out."""
    definitions = definitions_of(roots, _REF)
    for struct in structs_in(roots):
        definition = definitions[struct.__name__]
        definition["required"] = []
        for field in msgspec.structs.fields(struct):
            entry = definition["properties"][field.encode_name]
            omitted = field.default is msgspec.UNSET or struct.__struct_config__.omit_defaults
            if field.required or not omitted:
                definition["required"].append(field.encode_name)
                entry.pop("default", None)
            _add_formats(entry, inspect.type_info(field.type))
    return definitions


def _add_formats(schema: Schema, kind: inspect.Type) -> None:
    """msgspec gives a time no format, since it may lack a zone. The host's times all have one."""
    match kind:
        case inspect.DateTimeType():
            schema["format"] = "date-time"
        case inspect.IntType():
            schema["format"] = "int64"
        case inspect.CollectionType(item_type=item) if "items" in schema:
            _add_formats(schema["items"], item)
        case inspect.DictType(value_type=value) if "additionalProperties" in schema:
            _add_formats(schema["additionalProperties"], value)
        case inspect.UnionType(types=(only, inspect.NoneType())):
            [choice] = [choice for choice in schema["anyOf"] if choice != {"type": "null"}]
            _add_formats(choice, only)


def _joined(*parts: dict[str, Schema]) -> dict[str, Schema]:
    joined: dict[str, Schema] = {}
    for part in parts:
        for name, definition in part.items():
            known = joined.setdefault(name, definition)
            assert known == definition, f"two types are called {name}; rename one"
    return dict(sorted(joined.items()))


def _webhook(name: str) -> Schema:
    request, reply, summary = WEBHOOKS[name]
    encoding = {
        "name": "Content-Encoding",
        "in": "header",
        "description": "Sent if the registration has `compress: true`",
        "schema": {"enum": ["gzip"]},
    }
    return {
        "operationId": name,
        "summary": summary,
        "security": [{}, {"webhookToken": []}],
        "parameters": [encoding],
        "requestBody": {"required": True, "content": _content(request)},
        "responses": {
            "200": {"description": "The reply", "content": _content(reply)},
            "default": {"description": "The call has failed"},
        },
    }


def _operation(route: Route) -> Schema:
    operation, (first, *rest) = route.value, route.name.lower().split("_")
    described: Schema = {
        "operationId": first + "".join(map(str.title, rest)),
        "summary": operation.summary,
        "security": [{"kubernetesToken": []}] if operation.permission else [],
    }
    if operation.permission:
        verb, resource = operation.permission
        described["description"] = f"Needs `{verb}` on `{resource}` in `descheduler-host.io`."
    for name, kind, meaning in operation.parameters:
        in_path = f"{{{name}}}" in operation.path
        place = {"name": name, "in": "path" if in_path else "query", "required": in_path}
        described.setdefault("parameters", []).append(
            {**place, "description": meaning, "schema": msgspec.json.schema(kind)}
        )
    if operation.body:
        required = any(field.required for field in msgspec.structs.fields(operation.body))
        described["requestBody"] = {"required": required, "content": _content(operation.body)}
    return described | {"responses": {str(a.status): _response(a) for a in _answers(operation)}}


def _answers(operation: Operation) -> list[Answer]:
    shared = FAILURES if operation.permission else ()
    by_status = {answer.status: answer for answer in (*shared, *operation.answers)}
    return [by_status[status] for status in sorted(by_status)]


def _response(answer: Answer) -> Schema:
    response: Schema = {"description": answer.meaning, "content": _content(answer.body)}
    for name, meaning in answer.headers.items():
        header = {"description": meaning, "required": True, "schema": {"type": "string"}}
        response.setdefault("headers", {})[name] = header
    return response


def _content(body: Any) -> Schema:
    if body is str:
        return {"text/plain": {"schema": {"type": "string"}}}
    choices, _ = msgspec.json.schema_components(_members(body), ref_template=_REF)
    return {"application/json": {"schema": {"anyOf": [*choices]} if choices[1:] else choices[0]}}


def _members(*bodies: Any) -> list[Any]:
    """Unions are taken apart, since msgspec can describe only unions of tagged structs."""
    return [member for body in bodies if body for member in get_args(body) or [body]]
