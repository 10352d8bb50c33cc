"""What the placement check refuses and reserves, in plans on snapshots."""

import pytest

from benchmarks.placement.clusters import bound_volume
from tests.host.placement import shapes
from tests.host.placement.shapes import ZONE, ballast, checked, machine, machines
from tests.support.http import decisions
from tests.support.policies import policy, profile, webhook_policy
from webhook_sdk.testing import pod

ON = {"safety": {"placementCheck": True}}
# The scheduler keeps a pod off n1, so whatever leaves n1 needs another node.
CLOSED_N1 = machine("n1", unschedulable=True)
CLAIM = {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]}


@pytest.fixture
def hook(serve):
    """The URL of a webhook that chooses these pods, with these fields in each decision."""

    def start(*names, **fields):
        def choose(call):
            reply = decisions(call.json, *names)
            return {**reply, "evictions": [{**e, **fields} for e in reply["evictions"]]}

        return serve(choose).url

    return start


@pytest.fixture
def plan(cli, hook):
    def run(objects, *names, **fields):
        outcome = cli.plan(webhook_policy(hook(*names, **fields), ON), objects)
        assert outcome.errors == {}
        return outcome

    return run


def refusals(outcome):
    return {r["name"]: (r["code"], r["message"]) for r in outcome.report["refusals"]}


def moves(outcome):
    return {e["name"]: e["predictedNode"] for e in outcome.report["evictions"]}


def waiting(name, **shape):
    return pod(name, "", phase="Pending", **shape)


def test_a_pod_that_fits_nowhere_stays_and_the_obstacles_are_counted(plan):
    nodes = [CLOSED_N1, *machines(3)[1:], machine("n4", taints=["gpu:NoSchedule"])]
    objects = [*nodes, machine("n5", ready=False), ballast("n2", 9), ballast("n3", 9)]
    message = (
        "no node would take its replacement: 2 short of cpu, 1 not ready, 1 cordoned, "
        "1 with a taint that it does not tolerate"
    )
    outcome = plan([*objects, pod("web-1", "n1", cpu=2)])
    assert refusals(outcome) == {"web-1": ("WouldStayPending", message)}


def test_a_pod_that_would_come_back_stays(plan):
    outcome = plan([*machines(2), ballast("n2", 5), pod("web-1", "n1", cpu=1)])
    assert refusals(outcome) == {"web-1": ("WouldReturn", "the scheduler would put it back on n1")}
    assert outcome.report["refusals"][0]["predictedNode"] == "n1"


def test_a_tie_with_its_own_node_counts_as_coming_back(plan):
    assert plan([*machines(2), pod("web-1", "n2", cpu=1)]).refused == {"web-1": "WouldReturn"}


def test_every_node_of_a_tie_must_be_a_target(plan):
    objects = [CLOSED_N1, *machines(3)[1:], pod("web-1", "n1", cpu=1)]
    message = (
        "it fits n2, but steering is off (moves.steer); it would land on n3, which is not a target"
    )
    assert refusals(plan(objects, targetNodes=["n2"])) == {"web-1": ("WouldMissTarget", message)}
    assert plan(objects, targetNodes=["n2", "n3", "no-such-node"]).evicted == ["web-1"]
    assert plan(objects, targetNodes=[]).refused == {"web-1": "WouldMissTarget"}


@pytest.mark.parametrize("intent", ["Move", "Restart"])
def test_a_pod_that_tolerates_everything_is_not_sent_to_a_dead_node(plan, intent):
    tolerant = pod("web-1", "n1", cpu=1, spec={"tolerations": [{"operator": "Exists"}]})
    nodes = [*machines(2), machine("n3", ready=False)]
    outcome = plan([*nodes, ballast("n1", 6), ballast("n2", 3), tolerant], intent=intent)
    message = "it would land on n3, which is not ready"
    assert refusals(outcome) == {"web-1": ("WouldStayPending", message)}


def test_an_earlier_eviction_keeps_its_room(plan):
    pods = pod("a-1", "n1", cpu=4), pod("b-1", "n1", cpu=4)
    outcome = plan([CLOSED_N1, machine("n2"), ballast("n2", 4), *pods])
    assert (moves(outcome), outcome.refused) == ({"a-1": "n2"}, {"b-1": "WouldStayPending"})


def test_a_refused_eviction_keeps_none(plan):
    pods = pod("a-1", "n1", cpu=6), pod("b-1", "n1", cpu=4)
    outcome = plan([CLOSED_N1, machine("n2"), ballast("n2", 4), *pods], maxUtilization={"cpu": 80})
    assert (moves(outcome), outcome.refused) == ({"b-1": "n2"}, {"a-1": "WouldMissTarget"})


def test_an_earlier_replacement_repels_the_next(plan):
    shape = {"labels": {"app": "web"}, "spec": shapes.avoids("web")}
    pods = pod("web-1", "n1", **shape), pod("web-2", "n1", **shape)
    outcome = plan([CLOSED_N1, machine("n2"), *pods])
    assert (moves(outcome), outcome.refused) == ({"web-1": "n2"}, {"web-2": "WouldStayPending"})


@pytest.mark.parametrize(
    ("queued", "goes"),
    [
        (waiting("job-1", cpu=7), False),
        (waiting("job-1", cpu=11), True),
        (waiting("job-1", cpu=7, spec={"schedulingGates": [{"name": "quota"}]}), True),
    ],
    ids=["it fits", "it fits nowhere", "it is gated"],
)
def test_a_waiting_pod_takes_its_room_first(plan, queued, goes):
    outcome = plan([CLOSED_N1, machine("n2"), queued, pod("web-1", "n1", cpu=4)], "web-1")
    assert outcome.refused == ({} if goes else {"web-1": "WouldStayPending"})
    assert outcome.evicted == (["web-1"] if goes else [])


def test_a_waiting_pod_takes_the_room_that_a_restart_frees(plan):
    objects = [*machines(2), ballast("n2", 10), pod("web-1", "n1", cpu=6)]
    assert moves(plan(objects, "web-1", intent="Restart")) == {"web-1": "n1"}
    outcome = plan([*objects, waiting("job-1", cpu=6)], "web-1", intent="Restart")
    assert outcome.refused == {"web-1": "WouldStayPending"}


def test_each_waiting_pod_of_a_daemon_set_is_tried_on_its_own_node(plan):
    daemons = [
        waiting(f"agent-{on}", cpu=7, owner="DaemonSet", spec=shapes.requires(on))
        for on in ("n1", "n2")
    ]
    outcome = plan([CLOSED_N1, machine("n2"), *daemons, pod("web-1", "n1", cpu=4)], "web-1")
    assert outcome.refused == {"web-1": "WouldStayPending"}


def test_a_restart_may_come_back_unless_its_targets_forbid_that(plan):
    objects = [*machines(2), ballast("n2", 5), pod("web-1", "n1", cpu=1)]
    assert moves(plan(objects, intent="Restart")) == {"web-1": "n1"}
    assert plan(objects, intent="Restart", targetNodes=["n2"]).refused == {
        "web-1": "WouldMissTarget"
    }


def test_a_restart_needs_a_place_and_a_removal_does_not(plan):
    objects = [CLOSED_N1, machine("n2"), ballast("n2", 10), pod("web-1", "n1", cpu=1)]
    assert plan(objects, intent="Restart").refused == {"web-1": "WouldStayPending"}
    assert moves(plan(objects, intent="Remove")) == {"web-1": None}


def test_another_schedulers_pod_is_judged_by_the_filters_alone(plan):
    objects = [*machines(2), pod("web-1", "n1", cpu=1, spec={"schedulerName": "other"})]
    assert moves(plan([*objects, ballast("n2", 5)])) == {"web-1": "n2"}
    assert plan([*objects, ballast("n2", 10)]).refused == {"web-1": "WouldReturn"}


@pytest.mark.parametrize(("top", "own"), [(True, False), (False, True)])
def test_a_profile_overrides_the_top_level_setting(cli, top, own):
    profiles = [profile(shapes.LOW, safety={"placementCheck": own})]
    document = policy(profiles=profiles, safety={"placementCheck": top})
    outcome = cli.plan(document, [*machines(2), pod("web-1", "n1", cpu=8)])
    assert outcome.evicted == ([] if own else ["web-1"])
    assert outcome.refused == ({"web-1": "WouldReturn"} if own else {})


def test_a_big_pod_stays_and_a_small_one_relieves_the_node(cli):
    pods = pod("a-1", "n1", cpu=6), pod("b-1", "n1", cpu=3), ballast("n2", 2)
    outcome = cli.plan(checked(shapes.LOW), [*machines(2), *pods])
    assert (moves(outcome), outcome.refused) == ({"b-1": "n2"}, {"a-1": "WouldMissTarget"})


def test_max_utilization_counts_earlier_replacements(plan):
    pods = [pod(f"web-{i}", "n1", cpu=3) for i in (1, 2, 3)]
    outcome = plan([CLOSED_N1, machine("n2"), *pods], maxUtilization={"cpu": 60})
    message = "it would land on n2, and take it to cpu 90%, over 60%"
    assert moves(outcome) == {"web-1": "n2", "web-2": "n2"}
    assert refusals(outcome) == {"web-3": ("WouldMissTarget", message)}


def test_max_replicas_counts_only_the_pods_own_controller(plan):
    pods = [pod("web-1", "n1"), pod("web-2", "n1"), pod("web-3", "n2"), pod("db-1", "n2")]
    outcome = plan([CLOSED_N1, machine("n2"), *pods], "web-1", "web-2", maxReplicas=2)
    message = "it would land on n2, which already has its share of 2"
    assert moves(outcome) == {"web-1": "n2"}
    assert refusals(outcome) == {"web-2": ("WouldMissTarget", message)}


def test_a_pod_follows_its_volume(plan):
    volume, claim = bound_volume("data", "default")
    volume["metadata"]["labels"] = {ZONE: "x"}
    nodes = [machine("n1", "x", unschedulable=True), machine("n2", "x"), machine("n3", "y")]
    objects = [*nodes, volume, claim, ballast("n2", 5), pod("db-1", "n1", cpu=1, spec=CLAIM)]
    assert moves(plan(objects)) == {"db-1": "n2"}


def test_a_volumes_match_fields_are_ignored_as_the_scheduler_ignores_them(plan):
    volume, claim = bound_volume("data", "default")
    term = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["n1"]}]}
    volume["spec"]["nodeAffinity"] = {"required": {"nodeSelectorTerms": [term]}}
    objects = [CLOSED_N1, machine("n2"), volume, claim, pod("db-1", "n1", spec=CLAIM)]
    assert moves(plan(objects)) == {"db-1": "n2"}


@pytest.mark.parametrize("known", [[], bound_volume("data", "default")[1:]], ids=["none", "claim"])
def test_a_pod_whose_volume_is_unknown_stays(plan, known):
    objects = [CLOSED_N1, machine("n2"), *known, pod("db-1", "n1", spec=CLAIM)]
    cause = "it is not among the objects that were read"
    cause = "the snapshot has no persistentvolumes" if known else cause
    message = f"the volume of claim data is unknown: {cause}"
    assert refusals(plan(objects)) == {"db-1": ("PlacementUnknown", message)}
    assert plan(objects, intent="Remove").evicted == ["db-1"]


@pytest.mark.parametrize("dry_run", [True, False])
def test_a_webhook_in_a_dry_run_reserves_nothing(cli, hook, dry_run):
    webhooks = [
        {"name": "First", "url": hook("a-1"), "dryRun": dry_run},
        {"name": "Second", "url": hook("b-1")},
    ]
    pods = pod("a-1", "n1", cpu=4), pod("b-1", "n1", cpu=4), ballast("n2", 4)
    document = policy({"First": {}, "Second": {}}, webhooks=webhooks, **ON)
    outcome = cli.plan(document, [CLOSED_N1, machine("n2"), *pods])
    assert moves(outcome) == ({"b-1": "n2"} if dry_run else {"a-1": "n2"})
    assert outcome.refused == ({"a-1": "DryRun"} if dry_run else {"b-1": "WouldStayPending"})


@pytest.mark.parametrize(
    ("taints", "evicted"), [([], []), (["node.kubernetes.io/unschedulable:NoSchedule"], ["web-1"])]
)
def test_a_cordon_ends_a_spreads_domain_only_by_its_taint(plan, taints, evicted):
    spec = shapes.spreads("web", hard="kubernetes.io/hostname")
    spec["topologySpreadConstraints"][0]["nodeTaintsPolicy"] = "Honor"
    pods = [pod(f"web-{n}", f"n{n}", labels={"app": "web"}, spec=spec) for n in (1, 2)]
    nodes = machine("n1", unschedulable=True, taints=taints), machine("n2")
    assert plan([*nodes, *pods], "web-1").evicted == evicted
