import json
import sys

import pytest

from benchmarks.generator import PODS_PER_NODE, generate
from benchmarks.untidy import SHAPES, generate_untidy
from tests.support.policies import policy
from tests.support.processes import ROOT, run


def test_the_generator_is_seeded():
    cluster = list(generate(10, seed=1))
    assert cluster == list(generate(10, seed=1)) != list(generate(10, seed=2))
    assert sum(item["kind"] == "Pod" for item in cluster) == 10 * PODS_PER_NODE


@pytest.mark.parametrize("shape", SHAPES)
def test_an_untidy_cluster_gives_the_placement_check_work(cli, shape):
    rules = policy({"RemovePodsViolatingNodeTaints": {}}, safety={"placementCheck": True})
    outcome = cli.plan(rules, list(generate_untidy(shape, 12)))
    assert outcome.errors == {}
    assert len(outcome.evicted) + len(outcome.refused) > 10


def test_a_tiny_run_gives_its_figures(tmp_path):
    file = tmp_path / "figures.json"
    flags = "--nodes=10", "--only=plan,remote,eligible", f"--json={file}"
    done = run(sys.executable, "-m", "benchmarks", *flags, cwd=ROOT)
    assert done.returncode == 0, done.stderr
    figures = json.loads(file.read_text())["figures"]
    assert [figure["verdict"] in ("met", "missed") for figure in figures] == [True] * 10 + [False]
    assert all(figure["measure"] in done.stdout for figure in figures)
    assert "1,500 of 1,500 pods" in done.stdout


def test_the_packing_part_compares_plans_with_their_bounds(tmp_path):
    file = tmp_path / "figures.json"
    flags = "--nodes=10", "--only=packing", f"--json={file}"
    done = run(sys.executable, "-m", "benchmarks", *flags, cwd=ROOT)
    assert done.returncode == 0, done.stderr
    gains = [f["value"] for f in json.loads(file.read_text())["figures"] if f["unit"] == "%"]
    assert len(gains) == 4
    assert all(50 <= percent <= 100 for percent in gains)
