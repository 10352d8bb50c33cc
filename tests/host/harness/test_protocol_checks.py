"""Each protocol check fails on a webhook that has its fault."""

from itertools import count
from types import SimpleNamespace

import pytest
from jsonschema import validate

from host.harness import probing, protocol
from tests.support.http import Reply, decisions
from tests.support.processes import BIN, run
from tests.webhook_sdk.servers import FUNCTIONS
from webhook_sdk import Group, UsageQuery, strategy
from webhook_sdk.schema_files import load_schema
from webhook_sdk.testing import check_protocol


def good(request):
    reply = decisions(request)
    return reply | {"evictions": reply["evictions"][:2]}


def naming(request, *entries):
    return good(request) | {"evictions": list(entries)}


def failures(outcome):
    return [line for line in outcome.out.splitlines() if line.startswith("FAIL")]


def test_a_sound_webhook_passes_and_gets_requests_that_follow_the_schema(sdk, serve):
    hook = serve(lambda call: good(call.json))
    outcome = sdk("test", "--url", hook.url, "--args", "{limit: 3}", "--timeout=5m")
    assert (outcome.status, outcome.out.splitlines()[-1]) == (0, "7 passed, 0 failed")
    assert {call.json["args"]["limit"] for call in hook.calls} == {3}
    for call in hook.calls[:-1]:
        validate(call.json, load_schema("wire/v1/strategy-request"))


SCHEMA, OFFERED = "follows the schema", "only pods that were offered"
FAULTS = {
    "type": (
        lambda r: naming(r, {"podUID": 7}),
        SCHEMA,
        "$.evictions[0].podUID: 7 is not of type 'string'",
    ),
    "misspelt key": (
        lambda r: naming(r, {"podUid": "a"}),
        SCHEMA,
        "$.evictions[0]: 'podUID' is a required property",
    ),
    "intent": (
        lambda r: naming(r, {"podUID": "a", "intent": "Go"}),
        SCHEMA,
        "$.evictions[0].intent: 'Go' is not one of ['Move', 'Remove', 'Restart']",
    ),
    "extra key": (lambda r: good(r) | {"ok": True}, SCHEMA, "$: Additional properties"),
    "version": (lambda r: good(r) | {"apiVersion": "v2"}, SCHEMA, "$.apiVersion: 'v2' is not"),
    "uid": (lambda r: good(r) | {"uid": "mine"}, SCHEMA, "$.uid: expected the request's uid"),
    "not JSON": (lambda r: Reply(200, b"<html>"), SCHEMA, "not valid JSON"),
    "status": (lambda r: Reply(404, b"\x1b[2Jno"), SCHEMA, r"HTTP 404: \x1b[2Jno"),
    "protected pod": (
        lambda r: naming(r, *({"podUID": pod["uid"]} for pod in r["otherPods"][:1])),
        OFFERED,
        "$.evictions[*].podUID: expected a candidate, once; got kube-system/agent-0x0: it is prot",
    ),
    "duplicate": (
        lambda r: naming(r, *good(r)["evictions"] * 2),
        OFFERED,
        "$.evictions[*].podUID: expected a candidate, once",
    ),
    "strict decoder": (
        lambda r: Reply(400, b"unknown field") if "addedLater" in r else good(r),
        "ignores request fields",
        "HTTP 400: unknown field",
    ),
    "strict about pods": (
        lambda r: Reply(400) if any("addedLater" in pod for pod in r["candidates"]) else good(r),
        "ignores request fields",
        "HTTP 400",
    ),
    "strict about containers": (
        lambda r: (
            Reply(400)
            if "addedLater" in str([p["containers"] for p in r["candidates"]])
            else good(r)
        ),
        "ignores request fields",
        "HTTP 400",
    ),
    "unknown target": (
        lambda r: naming(r, *(d | {"targetNodes": ["nowhere"]} for d in good(r)["evictions"])),
        "nodes that exist",
        "$.evictions[*].targetNodes: expected the names of nodes, got 'nowhere'",
    ),
    "empty": (lambda r: good(r) if r["nodes"] else Reply(500), "empty cluster", "HTTP 500"),
    "invents a pod": (
        lambda r: good(r) if r["nodes"] else naming(r, {"podUID": "old"}),
        "empty cluster",
        "$.evictions[0].podUID: expected nothing, got old",
    ),
    "body limit": (
        lambda r: Reply(413) if len(r["candidates"]) > 1000 else good(r),
        "5,000 pods",
        "HTTP 413",
    ),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_fails_its_check(sdk, serve, fault):
    answer, check, cause = FAULTS[fault]
    outcome = sdk("test", "--url", serve(lambda call: answer(call.json)).url, "--timeout=5m")
    assert outcome.status == 1
    assert check in failures(outcome)[0]
    assert cause in outcome.out


@pytest.fixture
def nothing_large(monkeypatch):
    monkeypatch.setattr(protocol, "LARGE_NODES", 5)


@pytest.mark.usefixtures("nothing_large")
def test_every_kind_of_object_gets_an_unknown_field_and_no_map_does(sdk, serve):
    def replanning(call):
        refused = [p for p in call.json["candidates"] if p["refusal"] or p["disruptionBudget"]]
        chosen = [{"podUID": p["uid"]} for p in refused if call.json["round"] == 1]
        return decisions(call.json, evictions=chosen, replan=True)

    hook = serve(replanning)
    sdk("test", "--url", hook.url, "--timeout=5m")
    found = set()

    def visit(value):
        if isinstance(value, dict) and "addedLater" in value:
            found.add(frozenset(value.keys() - {"addedLater"}))
        for inner in value.values() if isinstance(value, dict) else value:
            if isinstance(inner, dict | list):
                visit(inner)

    visit([call.json for call in hook.calls if "addedLater" in call.json])
    schema = load_schema("wire/v1/strategy-request")
    assert found == {frozenset(d["properties"]) for d in (schema, *schema["$defs"].values())}


@pytest.mark.usefixtures("nothing_large")
def test_a_function_gets_what_it_declares_and_so_does_its_url(registered):
    seen = []

    @strategy(
        "Needy",
        include=["pendingPods", "unreadyNodes"],
        annotations=["a.example/*"],
        usage=lambda args: UsageQuery(source="KubernetesMetrics"),
    )
    def needy(request):
        seen.append(request)
        return [Group(name="g", close_nodes=("node-0",))] if request.nodes else []

    check_protocol(needy, webhook={"timeout": "5m"})
    first = seen[0]
    assert (first.included, first.other_pods) == (("pendingPods", "unreadyNodes"), ())
    assert [pod.name for pod in first.pending_pods] == ["waiting-0"]
    assert (first.nodes[0].usage["cpu"], first.nodes[-1].ready) == (1000, False)
    check_protocol(registered(needy)["url"], webhook={"timeout": "5m"})


@pytest.mark.usefixtures("nothing_large")
def test_a_ranker_is_checked_as_a_ranker(sdk, serve):
    def check(costs):
        def rank(call):
            head = {"apiVersion": "descheduler-host.io/v1", "kind": "RankResponse"}
            pods = call.json["candidates"][:3]
            return {**head, "uid": call.json["uid"], "costs": dict(map(costs, pods))}

        return sdk("test", "--ranker", "--timeout=5m", "--url", serve(rank).url)

    assert check(lambda pod: (pod["uid"], 1.5)).out.endswith("7 passed, 0 failed\n")
    assert "'high' is not of type 'number'" in check(lambda pod: (pod["uid"], "high")).out
    numbers = count()
    wrong = check(lambda pod: (pod["name"], next(numbers)))
    assert "$.costs: expected the uids of candidates as keys, got 'choosy-0x6'" in wrong.out
    assert "FAIL it gives the same answer twice" in failures(wrong)


def test_a_changing_answer_fails(sdk, serve):
    def rotating(call):
        chosen = call.json["candidates"][len(hook.calls) :][:1]
        return naming(call.json, *({"podUID": pod["uid"]} for pod in chosen))

    hook = serve(rotating)
    outcome = sdk("test", "--url", hook.url, "--timeout=5m")
    assert (outcome.status, failures(outcome)[0]) == (1, "FAIL it gives the same answer twice")
    assert "$.evictions[0].podUID: expected " in outcome.out


def test_a_slow_answer_fails(sdk, serve, monkeypatch):
    seconds = count(step=200)
    monkeypatch.setattr(probing, "time", SimpleNamespace(monotonic=lambda: next(seconds)))
    outcome = sdk("test", "--url", serve(lambda call: good(call.json)).url, "--timeout=5m")
    [failure] = failures(outcome)
    assert outcome.status == 1
    assert "half of its timeout" in failure
    assert "expected at most 150 s, took 200 s" in outcome.out


def test_a_veto_is_checked_as_a_veto(sdk, serve):
    def review(call, vetoes):
        head = {"apiVersion": "descheduler-host.io/v1", "kind": "VetoResponse"}
        return {**head, "uid": call.json["uid"], "vetoes": vetoes}

    def check(vetoes):
        return sdk("test", "--veto", "--url", serve(lambda call: review(call, vetoes)).url)

    assert check([]).status == 0
    assert "$.vetoes[0]: 'podUID' is a required property" in check([{}]).out
    assert "it vetoed other, which it was not asked about" in check([{"podUID": "other"}]).out


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["functions:faulty", "--args={fault: raise}"], "by zero (functions.py:"),
        (["functions:held", "--timeout=200ms"], "did not answer within its timeout"),
    ],
)
def test_a_function_that_raises_or_hangs_fails_without_a_traceback(cli, tmp_path, arguments, cause):
    cli.file(FUNCTIONS, "functions.py")
    done = run(BIN / "descheduler-sdk", "test", *arguments, cwd=tmp_path)
    assert (done.returncode, done.stderr) == (1, "")
    assert cause in done.stdout


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "say what to test"),
        (["--url", "not a url"], "url"),
        (["functions:sync", "--timeout=soon"], "timeout"),
        (["functions:sync", "--args=[1]"], "--args: expected a mapping"),
        (["functions:sync", "--args={a: 1}", "cases.yaml"], "a case has its own args"),
    ],
)
def test_bad_flags_exit_2(sdk, cli, arguments, cause):
    cli.file(FUNCTIONS, "functions.py")
    outcome = sdk("test", *arguments)
    assert outcome.status == 2
    assert cause in outcome.err
