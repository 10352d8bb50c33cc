"""What a policy with no `safety` key spares, whichever way it is run."""

import pytest

from host import Descheduler
from tests.support.http import decisions
from tests.support.policies import UNGUARDED, plain_policy, profile, webhook_policy
from webhook_sdk import Group, evict, strategy
from webhook_sdk.testing import NOW, node, pod, run

TAINTS = {"RemovePodsViolatingNodeTaints": {}}
CLUSTER = [
    node("n1", taints=["old:NoSchedule"]),
    node("n2"),
    pod("web-1", "n1"),
    pod("web-2", "n1"),
    pod("big-1", "n1", cpu=9),
    pod("kept-1", "n1", annotations={"karpenter.sh/do-not-disrupt": "true"}),
]
SPARED = ["web-1"], {"web-2": "WorkloadUnavailable", "big-1": "WouldStayPending"}


@strategy("All")
def everything(request):
    return [evict(candidate, "all") for candidate in request.candidates]


@strategy("Gang")
def gang(request):
    yield Group(name="gang")
    yield from (evict(p, "gang", group="gang") for p in request.candidates if "web" in p.name)


def test_the_command_the_library_and_the_harness_spare_the_same_pods(cli):
    outcome, result = cli.plan(plain_policy(TAINTS), CLUSTER), run(everything, CLUSTER)
    file = cli.file({"apiVersion": "v1", "kind": "List", "items": CLUSTER})
    report = Descheduler(plain_policy(TAINTS)).plan(snapshot=str(file), now=NOW)
    library = [e.name for e in report.evictions], {r.name: r.code for r in report.refusals}
    assert (outcome.evicted, outcome.refused) == (result.evicted, result.refused) == SPARED
    assert library == SPARED


def test_a_policy_can_turn_them_off(cli):
    assert len(cli.plan(plain_policy(TAINTS, safety=UNGUARDED), CLUSTER).evicted) == 4


def test_a_plan_says_which_key_spares_each_pod(cli):
    sections = cli("plan", *cli.inputs(plain_policy(TAINTS), CLUSTER)).out.split("\n\n")
    keys = {
        "web-2": "maxUnavailablePerWorkload",
        "big-1": "placementCheck",
        "kept-1": "honorOptOuts",
    }
    for name, key in keys.items():
        [section] = [text for text in sections if f"\ndefault/{name}" in text]
        assert section.startswith(f"Spared by safety.{key}")


def test_one_profile_can_move_a_gang_while_the_others_stay_guarded(cli):
    gangs = profile({"Gang": {}}, name="gangs", safety={"maxUnavailablePerWorkload": "100%"})
    objects = [*CLUSTER[:4], pod("db-1", "n1"), pod("db-2", "n1")]
    rules = plain_policy(TAINTS)
    rules["profiles"].insert(0, gangs)
    outcome = cli.plan(rules, objects, strategies=[gang])
    assert (outcome.evicted, list(outcome.refused)) == (["web-1", "web-2", "db-1"], ["db-2"])


@pytest.mark.parametrize("targets", [[], ["n1"]])
def test_targets_bind_unless_the_check_is_off_and_then_a_warning_says_so(cli, serve, targets):
    chosen = [{"podUID": CLUSTER[2]["metadata"]["uid"], "targetNodes": targets}]
    unguarded = webhook_policy(serve(lambda call: decisions(call.json, evictions=chosen)).url)
    assert cli.plan(unguarded | {"safety": {}}, CLUSTER).refused == {"web-1": "WouldMissTarget"}
    outcome = cli.plan(unguarded, CLUSTER)
    assert outcome.evicted == ["web-1"]
    assert outcome.warnings == ["its targetNodes is ignored, since safety.placementCheck is off"]


def test_a_snapshot_that_lacks_a_kind_keeps_only_the_pods_that_depend_on_it(cli):
    claim = {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]}
    items = [*CLUSTER[:3], pod("job-1", "n1", owner="Job"), pod("db-1", "n1", spec=claim)]
    outcome = cli.plan(plain_policy(TAINTS), {"apiVersion": "v1", "kind": "List", "items": items})
    assert outcome.evicted == ["web-1"]
    assert outcome.refused == dict.fromkeys(["db-1", "job-1"], "PlacementUnknown")
    [warning] = outcome.warnings
    assert "replicasets.apps, jobs.batch, persistentvolumeclaims" in warning
