"""Whatever a webhook answers, the host gives a result or a clear error."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from host.calls.replies import EXTENSION_POINTS, decode_reply
from host.errors import StrategyError
from tests.support.policies import webhook_policy
from webhook_sdk import (
    HandoverResponse,
    MigrationResponse,
    RankResponse,
    StrategyResponse,
    VetoResponse,
)
from webhook_sdk.schema_files import load_schema
from webhook_sdk.testing import node, pod
from webhook_sdk.wire import API_VERSION

PODS = [pod("web-1", "n1"), pod("web-2", "n1"), pod("agent-1", "n1", owner="DaemonSet")]
UID = "the-uid"
TEXT = st.text(max_size=4)
POD_UID = st.sampled_from([*(p["metadata"]["uid"] for p in PODS), "made-up"])
ODD_VALUES = [None, True, 0, 1.5, 10**30, "", "Move", [], [None], [""], [{}], {}, {"podUID": ""}]
NOISE = st.binary(max_size=4) | st.sampled_from([rb"\ud800", b"1e999", b"9" * 5000, b"[" * 5000])

DECISION = st.fixed_dictionaries(
    {"podUID": POD_UID},
    optional={
        "reason": TEXT,
        "intent": st.sampled_from(["Move", "Restart", "Remove"]),
        "targetNodes": st.lists(st.sampled_from(["n1", "n2", "absent"]), max_size=2),
        "expectRefusal": st.booleans(),
        "maxReplicas": st.sampled_from([1, 2.0]),
    },
)
GOOD = {
    StrategyResponse: st.fixed_dictionaries(
        {"evictions": st.lists(DECISION, max_size=4)},
        optional={"replan": st.booleans(), "warnings": st.lists(TEXT, max_size=2)},
    ),
    VetoResponse: st.fixed_dictionaries(
        {"vetoes": st.lists(st.fixed_dictionaries({"podUID": POD_UID, "reason": TEXT}), max_size=3)}
    ),
    RankResponse: st.fixed_dictionaries({"costs": st.dictionaries(POD_UID, st.integers(-9, 9))}),
    MigrationResponse: st.fixed_dictionaries(
        {"replacement": st.none() | TEXT}, optional={"reason": TEXT}
    ),
    HandoverResponse: st.fixed_dictionaries(
        {"done": st.booleans()}, optional={"reason": TEXT, "retryAfterSeconds": st.integers(0, 9)}
    ),
}


@st.composite
def replies(draw, kind):
    """A good reply, or one with a key of some object added, dropped or given an odd value."""
    reply = {"apiVersion": API_VERSION, "kind": kind.__name__, "uid": UID, **draw(GOOD[kind])}
    part = draw(st.sampled_from([reply, *reply.get("evictions", ()), *reply.get("vetoes", ())]))
    key = draw(st.sampled_from([*part, "extra"]))
    match draw(st.sampled_from(["keep", "drop", "set", "set"])):
        case "drop":
            part.pop(key, None)
        case "set":
            part[key] = draw(st.sampled_from(ODD_VALUES))
    return reply


def accepted(body, kind):
    try:
        return isinstance(decode_reply(body, kind, UID), kind)
    except StrategyError as error:
        message = str(error)
    assert message.startswith("its reply ")
    return False


@pytest.mark.parametrize("kind", EXTENSION_POINTS)
def test_the_decoder_agrees_with_the_published_schema(kind):
    validator = Draft202012Validator(load_schema(EXTENSION_POINTS[kind].reply_schema))

    @settings(max_examples=300)
    @given(replies(kind))
    def agrees(reply):
        valid = validator.is_valid(reply) and reply["uid"] == UID
        assert accepted(json.dumps(reply).encode(), kind) == valid

    agrees()


@pytest.mark.parametrize("kind", EXTENSION_POINTS)
@settings(max_examples=200)
@given(data=st.data(), start=st.integers(0, 300), length=st.integers(0, 3), noise=NOISE)
def test_damaged_bytes_are_accepted_only_if_they_are_still_json(kind, data, start, length, noise):
    body = json.dumps(data.draw(replies(kind))).encode()
    body = body[:start] + noise + body[start + length :]
    assert not accepted(body, kind) or json.loads(body)["uid"] == UID


def test_no_reply_evicts_more_than_the_offered_pods_that_it_names(cli, serve):
    hook = serve(None)
    offered = {p["metadata"]["uid"] for p in PODS[:2]}

    @settings(max_examples=40)
    @given(replies(StrategyResponse))
    def holds(reply):
        hook.script = lambda call: json.loads(json.dumps(reply).replace(UID, call.json["uid"]))
        result = cli.plan(webhook_policy(hook.url), [node("n1"), node("n2"), *PODS])
        evicted = [entry["uid"] for entry in result.report["evictions"]]
        if accepted(json.dumps(reply).encode(), StrategyResponse):
            named = {decision["podUID"] for decision in reply["evictions"] or ()}
            assert result.status == 0
            assert sorted(evicted) == sorted(set(evicted) & named & offered)
        else:
            assert (result.status, evicted) == (1, [])
            assert result.errors["Hook"].startswith("its reply ")

    holds()
