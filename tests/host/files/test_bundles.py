"""A folder or an archive of API lists reads like the same files joined."""

import gzip
import io
import json
import tarfile
import zipfile

import pytest
import yaml

from tests.support.policies import EVERY_RUNNING_POD, policy
from webhook_sdk.testing import disruption_budget, node, pod

MIB = 2**20


def listed(kind, *items, version="v1"):
    return json.dumps({"kind": f"{kind}List", "apiVersion": version, "items": items}).encode()


BUDGETS = listed(
    "PodDisruptionBudget", disruption_budget("db", selector={"app": "db"}), version="policy/v1"
)
DUMP = {
    "nodes.json": listed("Node", node("n1"), node("n2")),
    "default/pods.json": listed("Pod", pod("web", "n1"), pod("db", "n2", labels={"app": "db"})),
    "default/web/logs.txt": b"==== START logs for container app of pod default/web ====\n\x00\xff",
}
BUNDLE = {
    **DUMP,
    "default/budgets.yaml.gz": gzip.compress(yaml.safe_dump(json.loads(BUDGETS)).encode()),
    "default/._pods.json": b"\x00\x05\x16\x07",
    "analysis.json": b'[{"name": "check"}]',
    "events-errors.json": b'["forbidden"]',
}


def as_tar(files, mode="w"):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode=mode) as archive:
        for name, data in files.items():
            member = tarfile.TarInfo(f"./{name}")
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return buffer.getvalue()


def as_zip(files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return buffer.getvalue()


PACKERS = {"tar": as_tar, "tar.gz": lambda files: as_tar(files, "w:gz"), "zip": as_zip}
every_form = pytest.mark.parametrize("form", ["folder", *PACKERS])


@pytest.fixture
def plan(cli, tmp_path):
    def planned(files, form=None):
        path = tmp_path / "bundle"
        if form == "folder":
            for name, data in files.items():
                (path / name).parent.mkdir(parents=True, exist_ok=True)
                (path / name).write_bytes(data)
        else:
            path.write_bytes(PACKERS[form](files) if form else files)
        rules = cli.file(policy(EVERY_RUNNING_POD))
        return cli("plan", "--policy-config-file", rules, "--snapshot", path, "-o", "json")

    return planned


@every_form
def test_its_lists_are_read_and_its_other_files_are_not(plan, form):
    outcome = plan(BUNDLE, form)

    assert (outcome.evicted, outcome.refused) == (["web"], {"db": "PodDisruptionBudget"})
    assert "no API objects are in analysis.json, events-errors.json" in outcome.err


@pytest.mark.parametrize(
    ("budgets", "warns"),
    [(b"", True), (listed("PodDisruptionBudget", version="policy/v1"), False), (BUDGETS, False)],
)
def test_a_snapshot_with_no_list_of_budgets_says_so(plan, budgets, warns):
    outcome = plan(DUMP | {"budgets.json": budgets}, "folder")

    assert ("the snapshot has no poddisruptionbudgets" in str(outcome.warnings)) == warns


@every_form
def test_a_damaged_list_is_an_error_that_names_its_file(plan, form):
    outcome = plan(DUMP | {"default/budgets.json": BUDGETS[:-20]}, form)

    assert outcome.status == 2
    assert "bundle/default/budgets.json:1: " in outcome.err


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (as_tar(DUMP)[:700], "damaged or cut off"),
        (as_tar({"nodes.json": b"{}", "more.json": b"{}"})[:1024], "its end is missing"),
        (as_zip(DUMP)[:-30], "damaged or cut off"),
        (as_tar(DUMP, "w:xz"), "only tar, tar.gz and zip are read"),
        (as_zip({"logs.txt": b""}), "holds no nodes or pods"),
    ],
    ids=["in a file", "between files", "zip", "xz", "no lists"],
)
def test_an_unusable_archive_is_refused(plan, data, cause):
    outcome = plan(data)

    assert outcome.status == 2
    assert cause in outcome.err


@pytest.mark.parametrize("form", ["tar.gz", "zip"])
def test_a_bomb_is_refused(plan, form):
    assert "at most 500 times" in plan({"pods.json": b" " * 20 * MIB}, form).err


def test_small_bombs_inside_an_archive_add_up(plan):
    small = gzip.compress(b" " * 9 * MIB)

    assert "at most 500 times" in plan({f"{n}.json.gz": small for n in range(9)}, "zip").err


@every_form
def test_too_many_entries_are_refused(plan, form, monkeypatch):
    monkeypatch.setattr("host.files.bundles.MAX_ENTRIES", 4)

    assert "more than the limit of 4 entries" in plan(BUNDLE, form).err
