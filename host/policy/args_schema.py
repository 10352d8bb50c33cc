"""Checking a webhook's args against its `argsSchema`. Only a policy that has one loads this."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from jsonschema import Draft202012Validator, ValidationError, validators
from jsonschema.exceptions import best_match
from referencing import Registry
from referencing.exceptions import Unresolvable
from referencing.jsonschema import specification_with

from host.text import printable
from webhook_sdk.conform import ConformError, KeyPath, Problem, suggest

MAX_SCHEMA_BYTES = 64 * 1024
# References can multiply the work of a small schema without bound.
MAX_STEPS = 200_000

_MAX_MESSAGE = 300
_REFERENCES = ("$ref", "$dynamicRef", "$recursiveRef")
_DIALECTS = {
    dialect.META_SCHEMA["$schema"].removesuffix("#"): dialect
    for dialect in (
        Draft202012Validator,
        validators.Draft201909Validator,
        validators.Draft7Validator,
        validators.Draft6Validator,
        validators.Draft4Validator,
    )
}


class _TooMuchWorkError(Exception):
    pass


class ArgsSchema:
    """A webhook's `argsSchema`. Making one raises ConformError if the schema cannot be used."""

    def __init__(self, written: Mapping[str, Any]) -> None:
        if len(json.dumps(written, separators=(",", ":"))) > MAX_SCHEMA_BYTES:
            raise ConformError([Problem((), f"it is over {MAX_SCHEMA_BYTES >> 10} KiB as JSON")])
        # On meeting `$schema`, jsonschema would switch to a validator that counts no steps.
        schema = dict(written)
        uri = str(schema.pop("$schema", next(iter(_DIALECTS)))).removesuffix("#")
        if (dialect := _DIALECTS.get(uri)) is None:
            raise ConformError([Problem(("$schema",), f"unknown draft; {suggest(uri, _DIALECTS)}")])
        meta = dialect(dialect.META_SCHEMA, format_checker=dialect.FORMAT_CHECKER)
        if faults := _problems(meta.iter_errors(schema)) or [*_bad_references(schema, uri, meta)]:
            raise ConformError(faults)
        keywords = {name: self._counting(check) for name, check in dialect.VALIDATORS.items()}
        counting = validators.extend(dialect, keywords)  # type: ignore[no-untyped-call]
        # Unlike the default registry, an empty one fetches nothing.
        self._validator, self._steps = counting(schema, registry=Registry()), 0

    def problems_with(self, args: Mapping[str, Any]) -> list[Problem]:
        try:
            return _problems(self._validator.iter_errors(args))
        except _TooMuchWorkError:
            cause = f"takes over {MAX_STEPS:,} steps"
        except RecursionError:
            cause = "refers to itself without end"
        except Exception as error:  # noqa: BLE001 - jsonschema has many, as for multipleOf on .inf
            cause = f"fails on them: {error}"
        return [Problem((), f"cannot be checked: the webhook's argsSchema {cause}")]

    def _counting(self, check: Callable[..., Any]) -> Callable[..., Any]:
        def counted(*arguments: Any) -> Any:
            self._steps += 1
            if self._steps > MAX_STEPS:
                raise _TooMuchWorkError
            return check(*arguments)

        return counted


def _bad_references(schema: dict[str, Any], dialect: str, meta: Any) -> Iterator[Problem]:
    """All of them, since the args at hand may never lead to one that is broken."""
    paths, specification = dict(_mappings(schema, ())), specification_with(dialect)
    pending = [(schema, Registry().resolver_with_root(specification.create_resource(schema)))]
    seen = set()
    while pending:
        part, resolver = pending.pop()
        if not isinstance(part, dict) or id(part) in seen:
            continue
        seen.add(id(part))
        path = paths[id(part)]
        if "$schema" in part:
            yield Problem((*path, "$schema"), "it is allowed only at the top")
            continue
        for inner in specification.subresources_of(part):
            if not isinstance(inner, dict):
                continue
            try:
                within = resolver.in_subresource(specification.create_resource(inner))
            except ValueError as error:
                yield Problem(paths[id(inner)], f"its id is no URI: {error}")
            else:
                pending.append((inner, within))
        for key in filter(part.__contains__, _REFERENCES):
            if not str(part[key]).startswith("#"):
                yield Problem((*path, key), "it must start with #, since nothing is fetched")
                continue
            try:
                target = resolver.lookup(part[key])
            except (Unresolvable, AttributeError, TypeError, ValueError):
                target = None
            if target and (id(target.contents) in seen or meta.is_valid(target.contents)):
                pending.append((target.contents, target.resolver))
            else:
                yield Problem((*path, key), "it points at no schema")


def _mappings(value: Any, path: KeyPath) -> Iterator[tuple[int, KeyPath]]:
    """The identity and path of each mapping in a value."""
    if isinstance(value, dict):
        yield id(value), path
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _mappings(item, (*path, key))


def _problems(errors: Iterator[ValidationError]) -> list[Problem]:
    return list(dict.fromkeys(problem for error in errors for problem in _explained(error)))


def _explained(error: ValidationError) -> Iterator[Problem]:
    """Rewords a schema error like the policy's other errors, at the key that is to blame."""
    path: KeyPath = tuple(error.absolute_path)
    schema: Any = error.schema
    value: Any = error.instance
    if error.context:
        for cause in _likeliest_branch(error):
            yield from _explained(cause)
    elif error.validator == "required":
        missing = (key for key in schema["required"] if key not in value)
        yield from (Problem((*path, key), "this key is required") for key in missing)
    elif error.validator == "additionalProperties":
        known, patterns = schema.get("properties", {}), schema.get("patternProperties", {})
        for key in value:
            if key not in known and not any(re.search(pattern, key) for pattern in patterns):
                yield Problem((*path, key), f"unknown key; {suggest(key, [*known, *patterns])}")
    else:
        yield Problem(path, printable(error.message, _MAX_MESSAGE))


def _likeliest_branch(error: ValidationError) -> list[ValidationError]:
    """Picks the faults of the branch of an anyOf or oneOf that the author most likely meant."""
    causes = error.context or []
    unmeant = {c.relative_schema_path[0] for c in causes if c.validator == "type" and not c.path}
    meant = [cause for cause in causes if cause.relative_schema_path[0] not in unmeant]
    if len({cause.relative_schema_path[0] for cause in meant}) == 1:
        return meant
    best = best_match(meant or causes[:1])
    return [best]
