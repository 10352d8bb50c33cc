"""Version 1 of the messages between the host and strategies. It only grows by optional fields."""

from collections.abc import Mapping
from datetime import datetime
from typing import Annotated, Any, Final, Literal

from msgspec import Meta

from webhook_sdk.shapes import Labels, Record
from webhook_sdk.views import EPOCH, Node, Pod

API_VERSION: Final = "descheduler-host.io/v1"

# The capabilities.
REPLAN: Final = "replan"
GOALS: Final = "goals"
MAX_LOAD: Final = "maxLoad"
SPREAD: Final = "spread"
GROUPS: Final = "groups"
STATE: Final = "state"
SUMMARY: Final = "summary"
CLOSE_NODES: Final = "closeNodes"
MAKE_ROOM_FOR: Final = "makeRoomFor"
PERIODIC: Final = "periodic"
RUN_AGAIN: Final = "runAgainAfterSeconds"

# Shared by the host and the SDK's server, so that neither sends what the other turns away.
MAX_REQUEST_BYTES: Final = 512 * 2**20
MAX_REPLY_BYTES: Final = 32 * 2**20
MAX_STATE_BYTES: Final = 16 * 2**10
MAX_PAST_DECISIONS: Final = 100
MAX_GROUPS: Final = 10_000
MAX_NAMES_IN_GROUP: Final = 5000

ApiVersion = Literal["descheduler-host.io/v1"]
Intent = Literal["Move", "Restart", "Remove"]
Pace = Literal["Together", "Gradual"]
GroupName = Annotated[str, Meta(min_length=1, max_length=512)]
Names = Annotated[tuple[str, ...], Meta(max_length=MAX_NAMES_IN_GROUP)]


def _with_pod_uid(name: str) -> str:
    first, *rest = name.split("_")
    return first + "".join("UID" if word == "uid" else word.title() for word in rest)


class Budget(Record, frozen=True, kw_only=True):
    """How many more evictions the host will admit. What is not listed has no limit."""

    total: int | None = None
    """Evictions left for this strategy in this cycle; null if there is no limit."""
    nodes: Mapping[str, int] = {}
    """Evictions left, by node name."""
    namespaces: Mapping[str, int] = {}
    """Evictions left, by namespace."""
    disruption_budgets: Mapping[str, int] = {}
    """With `include: [forecasts]`: disruptions left, by `namespace/name` of the
    PodDisruptionBudget."""
    closed_nodes: int = 0
    """How many more nodes the reply's groups may close."""
    group_entries: int | None = None
    """For a strategy that may close nodes: about how many groups, members and pods in `makeRoomFor`
    the ledger has room for, all together. Groups beyond that are refused."""


class Outcome(Record, frozen=True, kw_only=True, rename=_with_pod_uid):
    """What became of a decision of an earlier round."""

    pod_uid: str
    """The pod that the decision named."""
    evicted: bool
    """Whether the pod is to be treated as gone."""
    code: str | None = None
    """The refusal code, if there was one."""
    predicted_node: str | None = None
    """Where the replacement of an evicted pod is predicted to land, if that is known."""
    cause: str | None = None
    """For the member that kept its group from being admitted: the code of its own refusal."""
    may_retry: bool = False
    """The pod was refused only because another member of its group was, so a later round may decide
    on it again.
    """
    message: str = ""
    """Why it was refused, for people. It never quotes vetoes or other webhooks."""
    targets: Mapping[str, str] = {}
    """If the pod had no useful place, this maps each of the decision's first 20 `targetNodes` to
    why the pod would not land there. Only the first 1,000 such refusals of a run have this.
    """


class PastDecision(Record, frozen=True, kw_only=True, rename=_with_pod_uid):
    """What became of a decision of an earlier run."""

    pod_uid: str
    """The pod that the decision named."""
    evicted: bool
    """Whether the pod was evicted, may have been, or is being moved."""
    code: str | None = None
    """The code of the refusal or failure, if there was one."""
    predicted_node: str | None = None
    """Where the replacement was predicted to land, if that is known."""
    landed_node: str | None = None
    """Where it did land, once that is known."""
    namespace: str = ""
    """The pod's namespace. This and the next two are empty if it was no candidate."""
    name: str = ""
    """The pod's name."""
    node: str = ""
    """The node that the pod was on."""
    decided_at: datetime = EPOCH
    """The `now` of the run that evicted the pod or refused to."""
    message: str = ""
    """Why the decision was refused.

    Once the refusals take 64 KiB, the oldest lose this and `targets`.
    """
    targets: Mapping[str, str] = {}
    """Why the pod would not land on each of the decision's `targetNodes`, as in an outcome."""


class Cause(Record, frozen=True, kw_only=True):
    """Why a strategy is being asked."""

    kind: str = "Tick"
    """Tick for the timer, a single run or a plan. Trigger for a call to the API. NodeEvent for a
    change of nodes. RunAgain if the strategy has asked for it. FollowUp if something that held its
    decisions back has changed."""
    nodes: tuple[str, ...] = ()
    """The nodes that the trigger named, or that have changed. RunAgain and FollowUp repeat the
    `nodes` and `data` of the call that they follow."""
    data: Mapping[str, Any] = {}
    """The `data` of the trigger's body."""


class Request(Record, frozen=True, kw_only=True):
    """What every request carries."""

    api_version: ApiVersion = API_VERSION
    """The version of the wire."""
    uid: str
    """Identifies the request. The reply must repeat it. A retry has the same one."""
    capabilities: tuple[str, ...] = ()
    """The optional reply features that this call allows. `replan` allows the reply's `replan`
    and a decision's `expectRefusal`. `goals` allows the reply's `goals` and `caps` and a
    decision's `countsToward`. `groups` also allows a decision's `group`. Each of the others
    allows the field of its name."""
    profile: str = ""
    """The profile that is running."""
    now: datetime = EPOCH
    """The time of the cycle. Use it instead of a clock, so that plans can be repeated."""
    dry_run: bool = False
    """True when nothing will be evicted, whatever the reply."""
    timeout_seconds: float = 10.0
    """How long the host will wait for the reply."""
    args: Mapping[str, Any] = {}
    """The `args` of the profile's `pluginConfig` entry, as written."""
    included: tuple[str, ...] | None = None
    """The registration's `include`. Fail the call if something that you need is not listed."""
    annotation_keys: tuple[str, ...] | None = None
    """The registration's `annotations`. Pods and nodes seem to have no others."""


class StrategyRequest(Request, frozen=True, kw_only=True):
    """Asks a strategy which pods should go. The host always sends every field."""

    kind: Literal["StrategyRequest"] = "StrategyRequest"
    """The kind of message."""
    strategy: str = ""
    """The name under which the strategy is enabled."""
    placement_check: bool = False
    """Whether the host checks where each pod would land. If not, a plain eviction ignores its
    decision's `targetNodes`, `maxUtilization`, `maxReplicas`, `maxLoad` and `spread`."""
    budget: Budget = Budget()
    """What is left of the eviction limits."""
    nodes: tuple[Node, ...] = ()
    """The profile's ready nodes, by name; with `include: [unreadyNodes]` the others too. In a
    batch, those of the batch's candidates."""
    candidates: tuple[Pod, ...] = ()
    """The pods that may be chosen, in any phase, by namespace and name. They have passed the
    protections."""
    other_pods: tuple[Pod, ...] = ()
    """With `include: [otherPods]`: the other active pods on `nodes`. They cannot be chosen."""
    namespace_labels: Mapping[str, Labels] = {}
    """With `include: [otherPods]`: the labels of each namespace."""
    round: int = 1
    """1 at first, and one more each time that the strategy is asked to replan."""
    outcomes: tuple[Outcome, ...] = ()
    """What became of the decisions of earlier rounds. Pods and nodes are as in round 1."""
    pending_pods: tuple[Pod, ...] = ()
    """With `include: [pendingPods]`: the pods that wait for a node. A decision may name one,
    unless it is protected."""
    state: Mapping[str, Any] = {}
    """What this strategy of this profile last gave as `state`; at first empty. It is the same in
    all rounds."""
    history: tuple[PastDecision, ...] = ()
    """With `include: [history]`: this strategy's latest 100 moves and 100 refusals in this profile,
    the oldest first and one for each pod. It is the same in all rounds."""
    steering: bool = False
    """Whether the host lands each replacement on one of its decision's `targetNodes`. If not, the
    scheduler picks among all open nodes, and a pick outside `targetNodes` refuses the move."""
    scheduler_scoring: Mapping[str, str] = {}
    """LeastAllocated or MostAllocated, by each `schedulerName` that means kube-scheduler."""
    scheduler_versions: tuple[int, ...] = ()
    """The lowest and the highest minor version of Kubernetes that the scheduler may have."""
    cause: Cause = Cause()
    """Why the strategy is being asked."""
    objects: Mapping[str, tuple[dict[str, Any], ...]] = {}
    """For each name under the registration's `objects`: all such objects, by namespace and name,
    with their name, namespace, UID, labels and the granted fields. A list is empty only if there
    are none. Fail the call if a name that you need is missing."""
    node_sets: tuple[tuple[str, ...], ...] = ()
    """With `include: [eligibleNodes]`: the sets that this request's pods point to, each with its
    nodes' names in order. In a batch they also name the nodes of other batches."""

    def eligible_for(self, pod: Pod) -> tuple[str, ...] | None:
        """The nodes that the pod's `eligible_nodes` points to. None if the host cannot tell."""
        return None if pod.eligible_nodes is None else self.node_sets[pod.eligible_nodes]


class Decision(
    Record,
    frozen=True,
    kw_only=True,
    omit_defaults=True,
    forbid_unknown_fields=True,
    rename=_with_pod_uid,
):
    """A proposal to evict one candidate."""

    pod_uid: str
    """The candidate's `uid`."""
    reason: str = ""
    """Why, for people. The host keeps the first 256 characters."""
    intent: Intent = "Move"
    """Move: the pod should land elsewhere. Restart: anywhere will do. Remove: it needs no place."""
    target_nodes: tuple[str, ...] | None = None
    """For a move or a restart: landing outside these nodes would achieve nothing. Null means any
    node, and an empty list that none would do."""
    max_utilization: Mapping[str, float] | None = None
    """For a move: the percentages of allocatable, by resource, that the landing node's requests
    must not exceed, counting this pod and the replacements of earlier evictions."""
    max_replicas: int | None = None
    """For a move: the most pods of this pod's controller that the landing node may then hold."""
    expect_refusal: bool = False
    """The plan already assumes that this is refused. The host reports why, never evicts the pod
    and does not replan for it. Needs the `replan` capability."""
    max_load: Mapping[str, float] | None = None
    """For a move: the percentages of allocatable, by resource, that the landing node's load must
    not exceed once terminating pods have gone, and this pod and the replacements of earlier
    evictions have arrived. Load is measured usage if the registration asks for KubernetesMetrics,
    and otherwise requests. With a Prometheus query, each percentage bounds the node's sample, and
    the node must expect no other replacement. Needs the `maxLoad` capability."""
    spread: tuple[int, ...] | None = None
    """For a move: positions, from 0, in the pod's `topologySpreadConstraints`. Counting earlier
    moves, this one must even out one of them that is violated, and make none of them worse. Needs
    the `spread` capability."""
    counts_toward: Mapping[str, int] | None = None
    """The amounts that evicting this pod subtracts from the reply's `goals` and `caps`, by name.

    The host passes over the decision if one of these caps is used up, or if it names goals and all
    of them are met. Needs the `goals` capability.
    """
    group: GroupName | None = None
    """The name of one of the reply's `groups`. Needs the `groups` capability."""
    periodic: bool = False
    """For a restart: it is meant to recur, as one by age is, so choosing the replacement starts no
    cooldown. Needs the `periodic` capability."""


class Group(Record, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """Decisions that the host admits all together, or not at all."""

    name: GroupName
    """What its decisions give as their `group`."""
    pace: Pace = "Together"
    """Together: every limit and budget must have room for all of them now. Gradual: all must be
    able to go in the end, and limits only delay them, across runs."""
    reason: str = ""
    """Why, for people. The host keeps the first 256 characters."""
    close_nodes: Names | None = None
    """Nodes to close to new pods before the reply's first eviction. Needs the `closeNodes`
    capability."""
    make_room_for: Names | None = None
    """The UIDs of `pendingPods` that alone may enter the closed nodes. The nodes reopen once
    these pods have a node. Needs `closeNodes`, and the `makeRoomFor` capability."""


class StrategyResponse(
    Record, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True
):
    """A strategy's decisions. A reply with an unknown field is rejected as a whole."""

    api_version: ApiVersion
    """The version of the wire."""
    kind: Literal["StrategyResponse"]
    """The kind of message."""
    uid: str
    """The request's `uid`."""
    evictions: tuple[Decision, ...] | None
    """The decisions, most wanted first. Null counts as an empty list."""
    replan: bool = False
    """Call again, with the outcomes, if a decision is refused. Needs the `replan` capability."""
    warnings: tuple[str, ...] | None = None
    """Notes for the report. The host keeps the first 20."""
    goals: Mapping[str, int] | None = None
    """Amounts that the evictions should reach, under names of the strategy's choice. Needs the
    `goals` capability."""
    caps: Mapping[str, int] | None = None
    """Amounts that the evictions may use up. The last one may overshoot. Needs the `goals`
    capability."""
    groups: Annotated[tuple[Group, ...], Meta(max_length=MAX_GROUPS)] | None = None
    """The groups that decisions name. Needs the `groups` capability."""
    state: Mapping[str, Any] | None = None
    """Up to 16 KiB of JSON to be sent back in the next run. Null keeps what there was. Needs the
    `state` capability."""
    summary: str | None = None
    """One sentence on what the strategy saw, for the report and `explain`. The host keeps the
    first 512 characters. Needs the `summary` capability."""
    run_again_after_seconds: Annotated[float, Meta(ge=0)] | None = None
    """Asks to be called again after so long, with the cause RunAgain. The host waits from 1 to
    3,600 seconds. Needs the `runAgainAfterSeconds` capability."""


class ProposedEviction(Record, frozen=True, kw_only=True):
    """An eviction that is about to be tried."""

    pod: Pod
    """The pod."""
    strategy: str = ""
    """The strategy that chose it."""
    reason: str = ""
    """The strategy's reason."""
    intent: str = "Move"
    """The decision's intent."""


class VetoRequest(Request, frozen=True, kw_only=True):
    """Asks whether some evictions must not happen. The host always sends every field."""

    kind: Literal["VetoRequest"] = "VetoRequest"
    """The kind of message."""
    veto: str = ""
    """The name under which the veto is enabled."""
    evictions: tuple[ProposedEviction, ...] = ()
    """The evictions to review."""
    nodes: tuple[Node, ...] = ()
    """The nodes that their pods are on."""


class Objection(
    Record, frozen=True, kw_only=True, forbid_unknown_fields=True, rename=_with_pod_uid
):
    """A veto of one eviction."""

    pod_uid: str
    """The `uid` of the pod that must stay."""
    reason: str = ""
    """Why, for people. The host keeps the first 256 characters."""


class VetoResponse(Record, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The evictions that must not happen. A reply with an unknown field is rejected as a whole."""

    api_version: ApiVersion
    """The version of the wire."""
    kind: Literal["VetoResponse"]
    """The kind of message."""
    uid: str
    """The request's `uid`."""
    vetoes: tuple[Objection, ...] | None
    """The objections. An empty list, or null, lets every eviction through."""
