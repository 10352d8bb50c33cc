"""The JSON Schema of what `conform` accepts for a type.

msgspec's own schema differs: `conform` refuses unknown keys in any record, reads a null key as
absent and a null item as zero, and lets a set repeat an item.
"""

from collections.abc import Iterable
from typing import Any

from jsonschema import Draft202012Validator
from msgspec import inspect

from webhook_sdk.conform import RECORDS, SEQUENCES, unwrap, zero

Schema = dict[str, Any]

_PLAIN = {
    inspect.NoneType: "null",
    inspect.BoolType: "boolean",
    inspect.IntType: "integer",
    inspect.FloatType: "number",
    inspect.StrType: "string",
}
_NUMBER_BOUNDS = {
    "ge": "minimum",
    "gt": "exclusiveMinimum",
    "le": "maximum",
    "lt": "exclusiveMaximum",
    "multiple_of": "multipleOf",
}
_NEVER_NULL_ITEMS = (inspect.BoolType, inspect.LiteralType, *SEQUENCES)
_PARSED_TEXT = (
    inspect.DateTimeType, inspect.DateType, inspect.TimeType, inspect.TimeDeltaType,
    inspect.UUIDType, inspect.BytesType, inspect.ByteArrayType,
)  # fmt: skip


def args_schema(types: Iterable[Any]) -> tuple[Schema, list[str]]:
    """A schema of the args that all these types accept, and the checks that it cannot express."""
    builder = _Builder()
    schemas = [builder.of(inspect.type_info(each), conformed=True) for each in types]
    schema = schemas[0] if len(schemas) == 1 else {"allOf": schemas}
    definitions = {"$defs": builder.definitions} if builder.definitions else {}
    return schema | definitions, sorted(builder.unexpressed)


class _Builder:
    """`conformed` is false inside unions and fixed tuples, which `conform` leaves to msgspec."""

    def __init__(self) -> None:
        self.definitions: dict[str, Schema] = {}
        self.unexpressed: set[str] = set()
        self._open: set[tuple[type, bool]] = set()
        self._recursive: dict[tuple[type, bool], str] = {}

    def of(self, kind: inspect.Type, *, conformed: bool) -> Schema:
        """Returns the schema of a type.

        Where the type is conformed, the caller decides what becomes of null.
        """
        if conformed:
            kind = unwrap(kind)[0]
        if isinstance(kind, inspect.Metadata):
            return self.of(kind.type, conformed=False)
        if isinstance(kind, inspect.UnionType):
            options = [t for t in kind.types if not (conformed and isinstance(t, inspect.NoneType))]
            return {"anyOf": [self.of(option, conformed=False) for option in options]}
        if isinstance(kind, (*RECORDS, inspect.NamedTupleType)):
            return self._named(kind, conformed=conformed)
        if isinstance(kind, inspect.DictType):
            schema: Schema = {"type": "object"}
            if values := self._item(kind.value_type, conformed=conformed):
                schema["additionalProperties"] = values
            if (keys := self.of(kind.key_type, conformed=False)) not in ({}, {"type": "string"}):
                schema["propertyNames"] = keys
            return schema | _bounds(kind, min_length="minProperties", max_length="maxProperties")
        if isinstance(kind, SEQUENCES):
            schema = {"type": "array", "items": self._item(kind.item_type, conformed=conformed)}
            return schema | _bounds(kind, min_length="minItems", max_length="maxItems")
        if isinstance(kind, inspect.TupleType):
            return self._row(kind.item_types, len(kind.item_types))
        return self._scalar(kind)

    def _scalar(self, kind: inspect.Type) -> Schema:
        if isinstance(kind, inspect.LiteralType):
            return {"enum": list(kind.values)}
        if isinstance(kind, inspect.EnumType):
            return {"enum": [member.value for member in kind.cls]}
        if name := _PLAIN.get(type(kind)):
            text = _bounds(kind, min_length="minLength", max_length="maxLength", pattern="pattern")
            return {"type": name} | text | _bounds(kind, **_NUMBER_BOUNDS)
        if not isinstance(kind, inspect.AnyType):
            noun = type(kind).__name__.removesuffix("Type")
            self.unexpressed.add(f"the form of a {noun} value")
        if isinstance(kind, inspect.DecimalType):
            return {"type": ["string", "number"]}
        return {"type": "string"} if isinstance(kind, _PARSED_TEXT) else {}

    def _item(self, kind: inspect.Type, *, conformed: bool) -> Schema:
        schema = self.of(kind, conformed=conformed)
        if not conformed:
            return schema
        inner = unwrap(kind)[0]
        if isinstance(inner, RECORDS):
            takes_null = not any(field.required for field in inner.fields)
        elif (stand_in := zero(inner)) is not None:
            takes_null = Draft202012Validator(schema).is_valid(stand_in)
        else:
            takes_null = _is_optional(kind) and not isinstance(inner, _NEVER_NULL_ITEMS)
        return _or_null(schema) if takes_null else schema

    def _named(self, kind: Any, *, conformed: bool) -> Schema:
        """A type's schema is written in place, unless the type contains itself."""
        key = kind.cls, conformed
        if key in self._open:
            self._recursive.setdefault(key, f"{kind.cls.__name__}{len(self._recursive) + 1}")
        elif key not in self._recursive:
            self._open.add(key)
            schema = self._record(kind, conformed=conformed)
            self._open.remove(key)
            if key not in self._recursive:
                return schema
            self.definitions[self._recursive[key]] = schema
        return {"$ref": f"#/$defs/{self._recursive[key]}"}

    def _record(self, kind: Any, *, conformed: bool) -> Schema:
        if hasattr(kind.cls, "__post_init__"):
            self.unexpressed.add(f"{kind.cls.__name__}.__post_init__")
        required = [field.encode_name for field in kind.fields if field.required]
        if isinstance(kind, inspect.NamedTupleType):
            return self._row([field.type for field in kind.fields], len(required))
        properties = {}
        for field in kind.fields:
            schema = self.of(field.type, conformed=conformed)
            if conformed:
                schema = _not_null(schema) if field.required else _or_null(schema)
            properties[field.encode_name] = schema
        if not conformed and getattr(kind, "tag_field", None):
            properties[kind.tag_field] = {"enum": [kind.tag]}
            required.append(kind.tag_field)
        record = {"type": "object", "properties": properties}
        closed = conformed or getattr(kind, "forbid_unknown_fields", False)
        return (
            record
            | ({"required": required} if required else {})
            | ({"additionalProperties": False} if closed else {})
        )

    def _row(self, types: Iterable[inspect.Type], least: int) -> Schema:
        items = [self.of(item, conformed=False) for item in types]
        row = {"type": "array", "minItems": least, "maxItems": len(items)}
        return row | ({"prefixItems": items} if items else {})


def _bounds(kind: inspect.Type, **keywords: str) -> Schema:
    found = {keyword: getattr(kind, name, None) for name, keyword in keywords.items()}
    return {keyword: value for keyword, value in found.items() if value is not None}


def _is_optional(kind: inspect.Type) -> bool:
    if isinstance(kind, inspect.Metadata):
        return _is_optional(kind.type)
    return isinstance(kind, inspect.UnionType) and kind.includes_none


def _or_null(schema: Schema) -> Schema:
    if isinstance(schema.get("type"), str) and schema["type"] != "null":
        return schema | {"type": [schema["type"], "null"]}
    if "enum" in schema:
        return {"enum": list(dict.fromkeys([*schema["enum"], None]))}
    return {"anyOf": [*schema.get("anyOf", [schema]), {"type": "null"}]} if schema else schema


def _not_null(schema: Schema) -> Schema:
    takes_null = schema in ({}, {"type": "null"}) or None in schema.get("enum", ())
    return schema | {"not": {"type": "null"}} if takes_null else schema
