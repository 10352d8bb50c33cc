"""The JSON Schemas, which say what the host and the SDK accept."""

from host.harness.cases import Case
from host.policy.document import PolicyDocument
from host.policy.evictor_args import DEFAULT_EVICTOR, EvictorArgs
from host.policy.resource_spec import ResourceSpec
from host.strategies import BUILT_IN
from tools.schemas.definitions import Schema, definitions_of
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

DIALECT = "https://json-schema.org/draft/2020-12/schema"


def all_schemas() -> dict[str, Schema]:
    return {
        "wire/v1/strategy-request": schema_of(StrategyRequest),
        "wire/v1/strategy-response": schema_of(StrategyResponse),
        "wire/v1/veto-request": schema_of(VetoRequest),
        "wire/v1/veto-response": schema_of(VetoResponse),
        "wire/v1/rank-request": schema_of(RankRequest),
        "wire/v1/rank-response": schema_of(RankResponse),
        "wire/v1/migration-request": schema_of(MigrationRequest),
        "wire/v1/migration-query": schema_of(MigrationQuery),
        "wire/v1/migration-response": schema_of(MigrationResponse),
        "wire/v1/handover-request": schema_of(HandoverRequest),
        "wire/v1/handover-response": schema_of(HandoverResponse),
        "policy/v1alpha2": _policy_schema(),
        "resource/v1alpha1": schema_of(ResourceSpec),
        "case/v1": schema_of(Case),
    }


def schema_of(root: type, *others: type) -> Schema:
    definitions = definitions_of([root, *others])
    return {"$schema": DIALECT, **definitions.pop(root.__name__), "$defs": definitions}


def _policy_schema() -> Schema:
    """As `validate --strict` reads it, with the arguments of each built-in plugin."""
    arguments = {DEFAULT_EVICTOR: EvictorArgs} | {s.name: s.args_type for s in BUILT_IN.values()}
    schema = schema_of(PolicyDocument, *arguments.values())
    definitions = schema["$defs"]
    plugins = definitions["Plugins"]["properties"]
    plugins["preEvictionFilter"] = plugins["preevictionfilter"]
    definitions["Webhook"]["oneOf"] = [
        {"required": ["url"], "properties": {"url": {"minLength": 1}}},
        {"required": ["service"], "properties": {"service": {"type": "object"}}},
    ]
    definitions["PluginConfig"]["allOf"] = [
        {
            "if": {"properties": {"name": {"const": name}}},
            "then": {"properties": {"args": {"$ref": f"#/$defs/{args.__name__}"}}},
        }
        for name, args in arguments.items()
    ]
    for definition in (schema, *definitions.values()):
        definition["additionalProperties"] = False
    return schema
