"""Case files, good and bad."""

import pytest

from tests.support.resources import resource

RULE = """
from webhook_sdk import evict, strategy

@strategy("Marked", annotations=["a.example/*"])
def decide(request):
    return [evict(pod, "marked") for pod in request.candidates if pod.labels or pod.annotations]
"""
CLUSTER = """nodes: [{name: n1, unschedulable: true}, {name: n2}]
pods:
  - {name: a-1, node: n1, labels: {go: "yes"}}
  - {name: b-1, node: n1, namespace: shop, annotations: {a.example/go: "1"}}
  - {name: c-1, node: n1}
  - {name: d-1, node: n1, owner: DaemonSet, labels: {go: "yes"}}
"""
GOOD = CLUSTER + "evicted: [a-1, shop/b-1]\n"
ONE_NODE = GOOD.replace(", unschedulable: true}, {name: n2}", "}")


@pytest.fixture
def check(sdk, cli):
    def checked(text, target="rule:decide"):
        cli.file(RULE, "rule.py")
        return sdk("test", target, cli.file(text, "cases.yaml").name)

    return checked


def test_each_document_is_a_case(check):
    outcome = check(f"name: first\n{GOOD}---\nevicted: []\n")
    assert outcome.status == 0
    assert outcome.out.splitlines()[0] == "ok   cases.yaml:1 first"
    assert outcome.out.endswith("2 passed, 0 failed\n")


def test_a_failure_shows_the_difference_and_later_cases_still_run(check):
    outcome = check(f"{CLUSTER}evicted: [shop/b-1, c-1]\nrefused: {{a-1: Vetoed}}\n---\n{GOOD}")
    assert outcome.status == 1
    assert [line.strip() for line in outcome.out.splitlines()] == [
        "FAIL cases.yaml:1",
        "- c-1 should go, but was not chosen, or is protected and was not offered",
        "+ a-1 should stay, but was evicted: marked",
        "! a-1 should be refused with Vetoed, but was evicted",
        "ok   cases.yaml:10",
        "1 passed, 1 failed",
    ]


def test_the_hosts_own_refusals_are_shown(check):
    outcome = check(ONE_NODE + "evictor: {nodeFit: true}")
    assert "- a-1 should go, but was refused: NoNodeFits" in outcome.out


def test_the_safeguards_are_on_and_a_failure_says_how_to_do_without(check):
    assert "give the case `safety: {placementCheck: false}`" in check(ONE_NODE).out
    assert check(ONE_NODE + "safety: {placementCheck: false}").status == 0


def test_a_case_sets_the_registration_and_the_protections(check):
    settings = "webhook: {namespaces: {include: [default]}}\nevictor: {evictDaemonSetPods: true}\n"
    assert check(f"{CLUSTER}{settings}evicted: [a-1, d-1]").status == 0


def test_a_registration_that_hides_what_the_function_declares_fails_the_case(check):
    outcome = check(f"{CLUSTER}webhook: {{annotations: []}}\nevicted: []")
    assert outcome.status == 1
    assert "its registration lacks annotations: [a.example/*]" in outcome.out


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "holds no case"),
        ("nodes: [", "is not valid YAML"),
        ("- a", "expected a mapping, got a list"),
        (CLUSTER, "evicted: this key is required"),
        (GOOD + "arg: {}", "cases.yaml:8: arg: unknown key; did you mean args?"),
        (
            CLUSTER + "evicted: [a-2]",
            "cases.yaml:7: evicted: there is no pod a-2; did you mean a-1",
        ),
        (GOOD + "refused: {c-1: Nope}", "refused"),
        (GOOD.replace("c-1, node: n1", "c-1, node: n3"), "c-1 is on the unknown node n3"),
        (GOOD.replace("d-1", "c-1"), "Pod c-1: there are two of this name"),
        (GOOD.replace("name: c-1", "name: c-1, age: old"), "cases.yaml:5: pods[2].age"),
        (GOOD.replace("name: c-1", "name: c-1, cpu: lots"), "lots"),
        (GOOD.replace("name: c-1", "name: c-1, spec: {containers: 1}"), "spec.containers"),
        (GOOD.replace("name: n1", "name: n1, taints: [x]"), "write a taint as key=value"),
        (GOOD + "objects: [{kind: Secret, apiVersion: v1}]", "does not read this kind"),
        (GOOD + "objects: [{kind: [1]}]", "does not read this kind"),
        (GOOD + "webhook: {scope: Planet}", "scope"),
        (GOOD + "now: yesterday", "now"),
        (GOOD + "safety: {placementChek: true}", "did you mean placementCheck?"),
        (GOOD + "moves: {surge: Sometimes}", "moves.surge"),
        (GOOD + "targets: {a-1: [n3]}", "cases.yaml:8: targets: there is no node n3"),
        (GOOD + "then: [{evicted: [a-1]}]", "then[0].evicted: there is no pod a-1"),
        (GOOD + "then: [{evicted: [], after: 999999999h}]", "then[0].after"),
    ],
    ids=lambda value: value[-25:],
)
def test_a_bad_case_is_an_input_error_that_names_the_place(check, text, cause):
    outcome = check(text)
    assert outcome.status == 2
    assert outcome.err.startswith("error: cases.yaml")
    assert cause in outcome.err


def test_a_folder_runs_its_files_and_a_missing_path_is_an_error(sdk, cli, tmp_path):
    cli.file(RULE, "rule.py")
    (tmp_path / "cases").mkdir()
    for name in ("a.yaml", "b.yml", "README.md"):
        cli.file(GOOD, f"cases/{name}")
    assert sdk("test", "rule:decide", "cases").out.endswith("2 passed, 0 failed\n")
    assert "nope.yaml: cannot be read" in sdk("test", "rule:decide", "nope.yaml").err


@pytest.mark.cel
def test_a_resource_is_tested_from_its_file(check, cli):
    file = cli.file(resource("size(pod.labels) > 0 || size(pod.annotations) > 0"))
    assert check(GOOD + "args: {annotations: [a.example/*]}", file).status == 0
    assert "- shop/b-1 should go" in check(GOOD, file).out
    assert "has no registration; use args" in check(GOOD + "webhook: {dryRun: true}", file).err


@pytest.mark.cel
def test_a_resources_errors_and_warnings_are_shown(check, cli, sdk):
    broken = check(GOOD, cli.file(resource("pod.nmae == ''")))
    assert broken.status == 1
    assert "pod has no field nmae" in broken.out

    shaky = cli.file(resource("pod.labels.go == 'yes'"))
    assert "warning: spec.when failed for 2 pods" in check(CLUSTER + "evicted: [a-1]", shaky).out
    assert sdk("test", shaky).status == 1
    assert sdk("test", cli.file(resource("has(pod.labels.go)"))).status == 0


@pytest.mark.parametrize(
    ("content", "cause"),
    [(GOOD, "expected one DeschedulerStrategy, found 0"), (resource("true", "Big"), "lower-case")],
    ids=["a case file", "a bad name"],
)
def test_a_file_that_is_no_resource_is_explained(sdk, cli, content, cause):
    outcome = sdk("test", cli.file(content))
    assert outcome.status == 2
    assert cause in outcome.err


LATE_RULE = """
from webhook_sdk import RunAgain, evict, strategy

@strategy("Late")
def decide(request):
    if request.cause.kind == "Trigger":
        return [RunAgain(120)]
    named = (pod for pod in request.candidates if pod.node in request.cause.nodes)
    return [evict(pod, "") for pod in named if pod.name == request.cause.data["pod"]]
"""


def test_a_case_gives_a_cause_and_waits_for_a_late_answer(check, cli):
    cli.file(LATE_RULE, "late.py")
    case = CLUSTER + "cause: {nodes: [n1], data: {pod: c-1}}\nevicted: [c-1]\n"
    assert check(case, "late:decide").status == 0
    assert check(case.replace("[n1]", "[n2]"), "late:decide").status == 1
    assert "did you mean" in check(case.replace("{nodes", "{node"), "late:decide").err
