"""However a snapshot was saved, it gives the clean file's plan or an error with the cause."""

import gzip
import io
import json

import pytest
import yaml

from host.cluster.snapshot_file import load_snapshot
from host.errors import InputError
from tests.support.policies import EVERY_RUNNING_POD, policy
from webhook_sdk.testing import disruption_budget, node, pod

RULES = policy(EVERY_RUNNING_POD)
NODES = [node("n1"), node("n2")]
PODS = [pod("web", "n1", cpu="250m"), pod("db", "n2", labels={"app": "db"})]
BUDGET = disruption_budget("db", selector={"app": "db"})
OBJECTS = [*NODES, *PODS, BUDGET]


def as_json(*documents):
    return "".join(json.dumps(document, indent=2) + "\n" for document in documents)


def as_yaml(*documents):
    return yaml.safe_dump_all(json.loads(json.dumps(documents)))


def listed(*items, **keys):
    return {"apiVersion": "v1", "kind": "List", "items": list(items), **keys}


def typed(*items):
    """As the API server sends a list: only the list says what its items are."""
    bare = [{k: v for k, v in item.items() if k not in ("apiVersion", "kind")} for item in items]
    return listed(*bare, apiVersion=items[0]["apiVersion"], kind=items[0]["kind"] + "List")


def custom(kind, **keys):
    return {"apiVersion": "example.com/v1", "kind": kind, "metadata": {"name": "n1"}, **keys}


def changed(item, section, **keys):
    return {**item, section: item[section] | keys}


LAYOUTS = {
    "List": [listed(*OBJECTS)],
    "array": [OBJECTS],
    "documents": OBJECTS,
    "several Lists": [listed(*NODES), listed(), listed(*PODS, BUDGET)],
    "overlapping Lists": [listed(*OBJECTS), listed(*PODS)],
    "typed lists": [typed(*NODES), typed(*PODS), typed(BUDGET)],
    "typed lists in a List": [listed(typed(*NODES), typed(*PODS), BUDGET)],
    "null items": [listed(*OBJECTS), listed(items=None)],
    "unknown kinds": [listed(*OBJECTS, custom("Widget", spec=5), custom("Node", status="odd"))],
    "unknown typed list": [listed(*OBJECTS), typed(custom("Service"))],
    "unknown kinds with items": [
        listed(*OBJECTS, custom("Menu", items={"a": 1}), custom("AllowList", items=["a"]))
    ],
    "unknown fields": [listed(*({**item, "future": [{}], "items": [1]} for item in OBJECTS))],
    "nulls": [listed(*NODES, BUDGET, *(changed(p, "spec", volumes=None) for p in PODS))],
}
ENCODINGS = {
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "byte-order mark": lambda text: text.encode("utf-8-sig"),
    "UTF-16": lambda text: text.encode("utf-16"),
    "gzip": lambda text: gzip.compress(text.encode()),
    "comment and marker": lambda text: f"# production\n---\n{text}---\n",
    "trailing comment": lambda text: f"{text}# production\n",
}
both_formats = pytest.mark.parametrize("write", [as_json, as_yaml])


def assert_clean_plan(outcome):
    assert outcome.status == 0, outcome.err
    assert (outcome.evicted, outcome.refused) == (["web"], {"db": "PodDisruptionBudget"})


@both_formats
@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_gives_the_same_plan(cli, write, layout):
    assert_clean_plan(cli.plan(RULES, write(*LAYOUTS[layout])))


@both_formats
@pytest.mark.parametrize("encoding", ENCODINGS)
def test_each_encoding_gives_the_same_plan(cli, write, encoding):
    assert_clean_plan(cli.plan(RULES, ENCODINGS[encoding](write(listed(*OBJECTS)))))


@pytest.mark.parametrize("sort_keys", [True, False])
@pytest.mark.parametrize(
    "layout", ["documents", "several Lists", "overlapping Lists", "typed lists"]
)
def test_yaml_outputs_joined_with_no_marker_are_all_read(cli, layout, sort_keys):
    documents = json.loads(json.dumps(LAYOUTS[layout]))
    text = "".join(yaml.safe_dump(document, sort_keys=sort_keys) for document in documents)

    assert_clean_plan(cli.plan(RULES, text))


def test_a_fault_in_the_second_of_joined_outputs_has_its_line(cli):
    text = as_yaml(listed(*NODES)) + as_yaml(listed(pod("web", "n1", memory="1GB")))
    line = text[: text.index("1GB")].count("\n") + 1

    assert f":{line}: items[0].spec" in cli.plan(RULES, text).err


def test_a_yaml_list_is_refused_wherever_it_is_cut_off(cli):
    first, second = as_yaml(listed(*NODES, *PODS)), as_yaml(listed(BUDGET))
    for end in range(1, len(second) - 1):
        with pytest.raises(InputError):
            load_snapshot(str(cli.file(first + second[:end], "cut.yaml")))


@pytest.mark.parametrize("after", ["", as_yaml(listed(BUDGET))], ids=["alone", "joined"])
def test_a_yaml_list_that_ends_between_items_is_said_to_be_cut_off(cli, after):
    outcome = cli.plan(RULES, as_yaml(listed(*NODES)).removesuffix("kind: List\n") + after)

    assert outcome.status == 2
    assert ":2: items: this list does not end with `kind: List`" in outcome.err


def test_two_items_that_run_together_are_refused(cli):
    text = as_yaml(listed(*OBJECTS)).replace("- apiVersion: policy", "  apiVersion: policy")

    assert "apiVersion is repeated; is a '- ' missing" in cli.plan(RULES, text).err


def test_a_large_yaml_file_is_announced_as_slow_and_still_read(cli, monkeypatch):
    monkeypatch.setattr("host.cluster.snapshot_file._YAML_BYTES_PER_SECOND", 100)

    outcome = cli.plan(RULES, as_yaml(listed(*OBJECTS)))

    assert_clean_plan(outcome)
    assert "JSON is many times faster" in outcome.err


@both_formats
def test_a_cluster_dump_with_its_logs_in_it_is_refused(cli, write):
    logs = "==== START logs for container app of pod default/web ====\n# ready\n"

    outcome = cli.plan(RULES, write(typed(*NODES), typed(*PODS)) + logs)

    assert outcome.status == 2
    assert "--output-directory, or make a snapshot with `descheduler-host snapshot" in outcome.err


def test_a_zipped_snapshot_is_read_from_standard_input(cli, monkeypatch):
    data = gzip.compress(as_json(listed(*OBJECTS)).encode())
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(data)))

    assert_clean_plan(
        cli("plan", "--policy-config-file", cli.file(RULES), "--snapshot", "-", "-o", "json")
    )


@both_formats
def test_an_empty_cluster_is_no_error(cli, write):
    outcome = cli.plan(RULES, write(listed()))

    assert (outcome.status, outcome.evicted) == (0, [])


@both_formats
def test_a_bad_value_is_reported_with_its_line_its_key_and_its_object(cli, write):
    text = write(listed(*NODES, pod("web", "n1", memory="1GB")))
    path, line = cli.file(text), text[: text.index("1GB")].count("\n") + 1

    outcome = cli("plan", "--policy-config-file", cli.file(RULES), "--snapshot", path)

    assert outcome.status == 2
    assert outcome.err.startswith(f"error: {path}:{line}: ")
    assert "spec.containers[0].resources.requests.memory: '1GB' is not a quantity" in outcome.err
    assert '(in Pod "web")' in outcome.err


@both_formats
@pytest.mark.parametrize(
    ("document", "message"),
    [
        (listed(*OBJECTS, metadata={"continue": "abc"}), "only the first page"),
        (listed(*OBJECTS, node("n1", cpu=1)), "listed twice, with different content"),
        (listed(*OBJECTS, changed(PODS[0], "metadata", name="copy")), "copy have the same UID"),
        (listed({"metadata": {"name": "n1"}}), "kind: this key is required"),
        (listed(*NODES, BUDGET | {"kind": "poddisruptionbudget"}), "mean PodDisruptionBudget?"),
        (listed(*PODS, NODES[0] | {"kind": "\uff2eode."}), "did you mean Node?"),
        (listed(*OBJECTS, kind="list"), "did you mean List?"),
        (listed(*OBJECTS, "text"), "is not an API object"),
        (listed(items={"a": 1}), "xpected"),
        (listed(custom("Widget")), "holds no nodes or pods"),
        (changed(PODS[0], "metadata", uid=None), "metadata.uid: a pod needs a UID"),
        (changed(PODS[0], "metadata", name=None), "metadata.name: this key is required\n"),
        (changed(PODS[0], "metadata", creationTimestamp="today"), "metadata.creationTimestamp"),
        (changed(PODS[0], "spec", priority="5"), "spec.priority: expected a whole number"),
    ],
)
def test_a_misleading_snapshot_is_refused(cli, write, document, message):
    outcome = cli.plan(RULES, write(document))

    assert (outcome.status, outcome.out) == (2, "")
    assert message in outcome.err


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "holds no nodes or pods"),
        ("NAME   STATUS\nn1     Ready\n", "use -o json or -o yaml"),
        (as_json(listed(*OBJECTS))[:-40], "truncated"),
        (as_json(listed(*OBJECTS)).replace("\n", "\n// note\n", 2), "start a comment with #"),
        (as_json(listed(*OBJECTS)).replace('",\n', '",\n// note\n', 1), ":3: JSON is malformed"),
    ],
    ids=["empty", "table", "cut off", "comment", "later comment"],
)
def test_a_file_that_is_no_snapshot_is_refused(cli, text, message):
    outcome = cli.plan(RULES, text)

    assert outcome.status == 2
    assert message in outcome.err


def test_a_misspelt_phase_or_taint_effect_gets_one_warning(cli):
    tainted = changed(node("n3"), "spec", taints=[{"key": "a", "effect": "noschedule"}])
    pods = [pod(name, "n1", phase="running") for name in "ab"]

    outcome = cli.plan(RULES, [*OBJECTS, tainted, *pods])

    assert_clean_plan(outcome)
    assert "Node n3 has the unknown taint effect 'noschedule'; did you mean NoSch" in outcome.err
    assert outcome.err.count("unknown phase 'running'") == 1
