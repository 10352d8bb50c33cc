"""Turns what a person wrote into a typed value, or says where and how it is wrong.

msgspec alone stops at the first fault, and neither suggests a name nor reads null as absent.
"""

import difflib
import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar

import msgspec
from msgspec import inspect

T = TypeVar("T")
KeyPath = tuple[str | int, ...]

RECORDS = (inspect.StructType, inspect.DataclassType, inspect.TypedDictType)
SEQUENCES = (inspect.ListType, inspect.VarTupleType, inspect.SetType, inspect.FrozenSetType)
_LOCATED = re.compile(r"(?P<message>.*) - at (?:`key` in )?`\$(?P<path>.*)`", re.DOTALL)
_STEP = re.compile(r"\.([^.\[]+)|\[(\d+)\]")


class ArgumentError(ValueError):
    """Raise this from `__post_init__` of a strategy's arguments to blame one key."""

    def __init__(self, key: str, message: str) -> None:
        super().__init__(message)
        self.key = key


@dataclass(frozen=True)
class Problem:
    """Something wrong with the value at a path."""

    path: KeyPath
    message: str

    def __str__(self) -> str:
        return f"{format_path(self.path)}: {self.message}" if self.path else self.message


class ConformError(ValueError):
    """A value does not have the expected form."""

    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = list(problems)
        super().__init__("; ".join(map(str, self.problems)))


def format_path(path: KeyPath) -> str:
    steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in path)
    return "".join(steps).removeprefix(".")


def problem_from(error: msgspec.ValidationError, base: KeyPath = ()) -> Problem:
    """Turns msgspec's error into a Problem. msgspec reports the path only inside its message."""
    message, path = str(error), base
    if located := _LOCATED.fullmatch(message):
        message = located["message"]
        path += tuple(key or int(index) for key, index in _STEP.findall(located["path"]))
    if isinstance(error.__cause__, ArgumentError):
        path += tuple(error.__cause__.key.split("."))
    return Problem(path, message)


def nearest(name: str, choices: Iterable[str]) -> str | None:
    folded = {choice.lower(): choice for choice in choices}
    close = difflib.get_close_matches(name.lower()[:100], folded, n=1, cutoff=0.6)
    return folded[close[0]] if close else None


def suggest(name: str, choices: Iterable[str]) -> str:
    """The nearest valid name, or else all of them."""
    choices = list(choices)
    if match := nearest(name, choices):
        return f"did you mean {match}?"
    return f"expected one of {', '.join(choices)}" if choices else "nothing is expected here"


def conform(value: object, into: type[T], path: KeyPath = ()) -> T:
    """Convert strictly: an unknown key at any depth is an error. Raises ConformError."""
    return Conformer().convert(value, into, path)


@cache
def _describe(annotation: Any) -> inspect.Type:
    return inspect.type_info(annotation)


class Conformer:
    """Converts one value, and collects its faults. Subclasses decide on unknown keys."""

    def __init__(self) -> None:
        self.errors: list[Problem] = []

    def convert(self, value: object, into: type[T], path: KeyPath = ()) -> T:
        annotation: Any = into
        cleaned = self._clean(value, _describe(annotation), path)
        if self.errors:
            raise ConformError(self.errors)
        try:
            return msgspec.convert(cleaned, into)
        except msgspec.ValidationError as error:
            raise ConformError([problem_from(error, path)]) from None

    def unknown_key(self, path: KeyPath, known: list[str], record: type) -> str | None:
        """Deal with the key at the end of `path`. Return a known key to read it as, or None."""
        self.errors.append(Problem(path, f"unknown key; {suggest(str(path[-1]), known)}"))
        return None

    def _clean(self, value: Any, expected: inspect.Type, path: KeyPath) -> Any:
        expected, title = unwrap(expected)
        if value is None:
            value = zero(expected)
        if isinstance(expected, RECORDS) and isinstance(value, Mapping):
            return self._clean_record(value, expected, path)
        if isinstance(expected, inspect.DictType) and isinstance(value, Mapping):
            return {k: self._clean(v, expected.value_type, (*path, k)) for k, v in value.items()}
        if isinstance(expected, SEQUENCES) and isinstance(value, list | tuple):
            item_type = expected.item_type
            return [self._clean(item, item_type, (*path, i)) for i, item in enumerate(value)]
        if isinstance(expected, inspect.IntType) and isinstance(value, float) and value % 1 == 0:
            value = int(value)  # Go also reads 1e3 and 5.0 as integers.
        if wanted := _mismatch(value, expected):
            hint = "" if title else _hint(value, expected)
            message = f"expected {title or wanted}, got {_show(value)}{hint}"
            self.errors.append(Problem(path, message))
        return value

    def _clean_record(self, value: Mapping[str, Any], record: Any, path: KeyPath) -> dict[str, Any]:
        fields = {field.encode_name: field for field in record.fields}
        cleaned = {}
        for key, item in value.items():
            name = key if key in fields else self.unknown_key((*path, key), [*fields], record.cls)
            if name is not None and item is not None:
                cleaned[name] = self._clean(item, fields[name].type, (*path, key))
        for name, field in fields.items():
            if field.required and name not in cleaned:
                self.errors.append(Problem((*path, name), "this key is required"))
        return cleaned


def unwrap(expected: inspect.Type) -> tuple[inspect.Type, str | None]:
    """Look through `| None` and Annotated. A Meta title says what is accepted."""
    if isinstance(expected, inspect.UnionType):
        options = [option for option in expected.types if not isinstance(option, inspect.NoneType)]
        expected = options[0] if len(options) == 1 else expected
    if isinstance(expected, inspect.Metadata):
        return unwrap(expected.type)[0], (expected.extra_json_schema or {}).get("title")
    return expected, None


def zero(expected: inspect.Type) -> Any:
    """What a null list item or map value stands for."""
    if isinstance(expected, (*RECORDS, inspect.DictType)):
        return {}
    if isinstance(expected, inspect.IntType | inspect.FloatType):
        return 0
    return "" if isinstance(expected, inspect.StrType) else None


def _mismatch(value: Any, expected: inspect.Type) -> str | None:
    """What was expected, if the value is something else. Rarer types are left to msgspec."""
    if isinstance(expected, (*RECORDS, inspect.DictType)):
        return "a mapping"
    if isinstance(expected, SEQUENCES):
        return "a list"
    if isinstance(expected, inspect.BoolType):
        return None if isinstance(value, bool) else "true or false"
    if isinstance(expected, inspect.LiteralType):
        choices = ", ".join(str(choice) or '""' for choice in expected.values)
        return None if value in expected.values else f"one of {choices}"
    if isinstance(expected, inspect.StrType):
        if not isinstance(value, str):
            return "a string"
        fits = expected.pattern is None or re.search(expected.pattern, value)
        return None if fits else f"text that matches {expected.pattern}"
    if isinstance(expected, inspect.IntType | inspect.FloatType):
        return _number_mismatch(value, expected)
    return None


def _number_mismatch(value: Any, expected: inspect.IntType | inspect.FloatType) -> str | None:
    whole, low, high = isinstance(expected, inspect.IntType), expected.ge, expected.le
    if (
        type(value) in ((int,) if whole else (int, float))
        and (low is None or value >= low)
        and (high is None or value <= high)
    ):
        return None
    wanted = "a whole number" if whole else "a number"
    if low is not None:
        return f"{wanted}, {low} or more" if high is None else f"{wanted} from {low} to {high}"
    return wanted if high is None else f"{wanted} up to {high}"


def _hint(value: Any, expected: inspect.Type) -> str:
    if isinstance(expected, inspect.StrType) and isinstance(value, bool):
        return '; YAML reads yes, no, on, off, y, n, true and false as booleans: add quotes ("yes")'
    if isinstance(expected, inspect.StrType) and isinstance(value, int | float):
        return f'; write "{value}", with quotes'
    if not isinstance(value, str):
        return ""
    if isinstance(expected, inspect.IntType | inspect.FloatType):
        number = re.fullmatch(r"\s*(-?[0-9.]+)\s*%?\s*", value)
        return f"; write {number[1]}, with no quotes or percent sign" if number else ""
    if isinstance(expected, inspect.BoolType):
        return "; write it without quotes"
    if isinstance(expected, inspect.LiteralType):
        match = nearest(value, map(str, expected.values))
        return f"; did you mean {match}?" if match else ""
    return f"; write [{value[:60]}]" if isinstance(expected, SEQUENCES) else ""


def _show(value: Any) -> str:
    if isinstance(value, Mapping):
        return "a mapping"
    if isinstance(value, list | tuple):
        return "a list"
    text = json.dumps(value, default=str, ensure_ascii=False)
    return text if len(text) <= 60 else f"{text[:57]}..."
