"""The wire's part of the OpenAPI document as Go and as TypeScript.

Each public generator needs its language's toolchain and a download. These need neither, and stop at
any schema that they cannot express.
"""

import json
import re
import textwrap
from collections.abc import Iterator

from tools.schemas.definitions import Schema

# Go's tools recognize a generated file by this wording.
_HEADER = "// Code generated from descheduler-host's schemas/openapi.json. DO NOT EDIT."
_GO_TYPES = {"string": "string", "integer": "int64", "number": "float64", "boolean": "bool"}
_TYPESCRIPT_TYPES = _GO_TYPES | {"integer": "number", "number": "number", "boolean": "boolean"}
# A plain slice would not do: one that append never grew is nil, which is sent as "any node".
_GO_TARGETS = """
// Targets are the nodes on which a pod should land. The zero value means any node.
type Targets struct{ names []string }

// OnlyNodes means these nodes and no others. With no names, or a nil slice, no node would do.
func OnlyNodes(names ...string) Targets { return Targets{append([]string{}, names...)} }

// Names returns nil only if any node would do.
func (t Targets) Names() []string { return t.names }

func (t Targets) MarshalJSON() ([]byte, error) { return json.Marshal(t.names) }

func (t *Targets) UnmarshalJSON(data []byte) error { return json.Unmarshal(data, &t.names) }"""


def typescript_types(definitions: dict[str, Schema]) -> str:
    lines = [_HEADER]
    for name, definition in definitions.items():
        lines += ["", *_typescript_comment(definition, ""), f"export interface {name} {{"]
        for key, field in definition["properties"].items():
            mark = "" if key in definition["required"] else "?"
            lines += [*_typescript_comment(field, "  "), f"  {key}{mark}: {_typescript(field)};"]
        lines.append("}")
    return "\n".join([*lines, ""])


def _typescript(schema: Schema) -> str:
    match schema:
        case {"$ref": str(reference)}:
            return reference.rpartition("/")[2]
        case {"anyOf": choices}:
            return " | ".join(map(_typescript, choices))
        case {"enum": words}:
            return " | ".join(map(json.dumps, words))
        case {"type": "null"}:
            return "null"
        case {"type": "array", "items": item}:
            return f"({text})[]" if "|" in (text := _typescript(item)) else f"{text}[]"
        case {"type": "object"}:
            value = schema.get("additionalProperties")
            return f"Record<string, {_typescript(value) if value else 'unknown'}>"
    return _TYPESCRIPT_TYPES[schema["type"]]


def _typescript_comment(schema: Schema, indent: str) -> list[str]:
    lines = _wrapped(schema["description"].replace("*/", r"*\/"))
    if len(lines) > 1:
        return [f"{indent}/**", *(f"{indent} * {line}" for line in lines), f"{indent} */"]
    return [f"{indent}/** {line} */" for line in lines]


def go_types(definitions: dict[str, Schema]) -> str:
    lines = [
        _HEADER,
        "",
        "package main",
        "",
        'import (\n\t"encoding/json"\n\t"time"\n)',
        _GO_TARGETS,
    ]
    words: dict[str, list[str]] = {}
    for name, definition in definitions.items():
        lines += ["", *_go_comment(definition, ""), f"type {name} struct {{"]
        for key, field in definition["properties"].items():
            kind, optional = _go(field), key not in definition["required"]
            if len(field.get("enum", ())) > 1:
                kind = _go_name(key)
                assert words.setdefault(kind, field["enum"]) == field["enum"], f"two {kind} types"
            # An optional string that is empty is left out, so it needs no pointer.
            kind = "string" if optional and kind == "*string" else kind
            kind = "Targets" if (name, key) == ("Decision", "targetNodes") else kind
            # Unlike omitempty, omitzero keeps an empty list, which does not mean what null does.
            tag = f'`json:"{key}{",omitzero" * optional}"`'
            lines += [*_go_comment(field, "\t"), f"\t{_go_name(key)} {kind} {tag}"]
        lines.append("}")
    return "\n".join([*lines, *_go_constants(words), ""])


def _go(schema: Schema) -> str:
    match schema:
        case {"$ref": str(reference)}:
            return reference.rpartition("/")[2]
        case {"anyOf": [only, {"type": "null"}] | [{"type": "null"}, only]}:
            kind = _go(only)
            return kind if kind.startswith(("[]", "map[")) else f"*{kind}"
        case {"enum": [str(), *_]}:
            return "string"
        case {"format": "date-time"}:
            return "time.Time"
        case {"type": "array", "items": item}:
            return f"[]{_go(item)}"
        case {"type": "object"}:
            value = schema.get("additionalProperties")
            return f"map[string]{_go(value) if value else 'any'}"
    # Were the zero value left out, the host would read the default in its place.
    return "*" * bool(schema.get("default")) + _GO_TYPES[schema["type"]]


def _go_constants(words: dict[str, list[str]]) -> Iterator[str]:
    for kind, values in words.items():
        yield from ("", f"type {kind} string", "")
        yield from (f"const {kind}{value} {kind} = {json.dumps(value)}" for value in values)


def _go_name(key: str) -> str:
    return re.sub("^(uid|api|qos|.)", lambda found: found[0].upper(), key)


def _go_comment(schema: Schema, indent: str) -> list[str]:
    return [f"{indent}// {line}" for line in _wrapped(schema["description"])]


def _wrapped(text: str) -> list[str]:
    return textwrap.wrap(text, 90, break_long_words=False, break_on_hyphens=False)
