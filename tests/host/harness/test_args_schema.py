"""The schema that is made from a type agrees with the parser of that type."""

from dataclasses import dataclass
from datetime import date
from enum import Enum
from typing import Annotated, Any, Literal, NamedTuple, TypedDict

import pytest
from msgspec import Struct, defstruct

from host.harness.args_schema import args_schema
from host.policy.args_schema import ArgsSchema
from host.strategies import BUILT_IN
from webhook_sdk import Args, LabelSelector, Meta
from webhook_sdk.conform import ConformError, conform


class Colour(Enum):
    RED = "a"


class Loose(Struct):
    a: int = 0


class Tree(Args, frozen=True):
    a: "list[Tree]" = []


class Left(Struct, tag="a"):
    a: int = 0


class Right(Struct, tag="b", forbid_unknown_fields=True):
    pass


class Pair(NamedTuple):
    a: int
    b: str = ""


class Needed(TypedDict):
    a: int | None


@dataclass
class Plain:
    a: str = ""


Positive = Annotated[int, Meta(gt=0, le=5)]
Word = Annotated[str, Meta(pattern="^a", min_length=1, max_length=2, title="a word")]
TYPES = [
    Any, None, bool, int, float, str, Positive, Word, Colour, Literal["a", 1], Literal["a", None],
    Annotated[float, Meta(multiple_of=0.5, lt=7)], int | None, Positive | None, Word | None,
    int | str, int | str | None, list[int] | str, Loose, Loose | None, Loose | str, Tree, Left,
    Left | Right, Pair, Needed, Plain, LabelSelector, tuple[int, str], tuple[Loose, int | None],
    list[int] | None, Literal["a"] | None, Colour | None, tuple[int, str] | None, Pair | None,
    set[int], Annotated[list[int], Meta(min_length=2)], dict[Word, int], dict[int, int],
    Annotated[dict[str, Any], Meta(min_length=1)], Annotated[bool | None, Meta(title="a switch")],
]  # fmt: skip
VALUES = [
    None, True, 0, 1, 7, -1, 0.5, 0.7, "", "a", "abc", "b", "1", [], [1], [1, 1], [1, "a"], [None],
    [1, "a", 2], [{"z": 1}, None], {}, {"a": 1}, {"a": None}, {"a": "a"}, {"z": 1}, {"1": 1},
    {"a": [{"a": [None]}]}, {"a": [{"z": 1}]}, {"type": "a"}, {"type": "b", "z": 1},
    {"type": "a", "z": 1}, {"matchLabels": {"a": None}}, {"matchExpressions": [None]},
]  # fmt: skip


def parses(args, kind):
    try:
        conform(args, kind)
    except ConformError:
        return False
    return True


@pytest.mark.parametrize("kind", TYPES, ids=str)
def test_the_schema_and_the_parser_agree(kind):
    places = [
        (("x", kind), VALUES),
        (("x", kind, None), VALUES),
        (("x", list[kind]), [[value] for value in VALUES]),
        (("x", dict[str, kind]), [{"k": value} for value in VALUES]),
    ]
    for field, values in places:
        holder = defstruct("Holder", [field], bases=(Args,), frozen=True)
        schema, unexpressed = args_schema([holder])
        checker = ArgsSchema(schema)
        assert unexpressed == []
        for args in [{}, {"y": 1}, *({"x": value} for value in values)]:
            assert (not checker.problems_with(args)) == parses(args, holder), (field, args)


@pytest.mark.parametrize("name", BUILT_IN)
def test_the_args_of_a_built_in_give_a_usable_schema(name):
    schema, _ = args_schema([BUILT_IN[name].args_type])
    assert "unknown key" in ArgsSchema(schema).problems_with({"nonsense": 1})[-1].message


def test_what_no_schema_can_say_is_named():
    class Dated(Args, frozen=True):
        day: date

        def __post_init__(self):
            pass

    assert args_schema([Dated])[1] == ["Dated.__post_init__", "the form of a Date value"]
