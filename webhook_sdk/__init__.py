"""Write strategies and the other kinds of webhook for descheduler-host.

The names in `__all__` are the public API, with `webhook_sdk.testing`. Other modules may change.
"""

from msgspec import Meta

from webhook_sdk.conform import ArgumentError
from webhook_sdk.decisions import Plan, RunAgain, State, Summary, evict, eviction_order, keep
from webhook_sdk.durations import Duration, parse_duration
from webhook_sdk.fit import Fit
from webhook_sdk.functions import (
    Args,
    Declined,
    Handover,
    Migration,
    NotYet,
    Ranker,
    Strategy,
    UsageQuery,
    Veto,
    handover,
    migration,
    ranker,
    strategy,
    veto,
)
from webhook_sdk.handover_wire import HandoverRequest, HandoverResponse
from webhook_sdk.layout import Layout
from webhook_sdk.migration_wire import MigrationQuery, MigrationRequest, MigrationResponse
from webhook_sdk.node_index import NodeIndex, NodeSet
from webhook_sdk.pod_index import PodIndex
from webhook_sdk.rank_wire import RankRequest, RankResponse
from webhook_sdk.selectors import selector_problem, selects
from webhook_sdk.shapes import (
    Affinity,
    LabelSelector,
    NodeAffinity,
    NodeSelector,
    NodeSelectorTerm,
    PodAffinity,
    PodAffinityTerm,
    PreferredTerm,
    Requirement,
    Taint,
    Toleration,
    TopologySpreadConstraint,
    WeightedPodAffinityTerm,
)
from webhook_sdk.taints import tolerates
from webhook_sdk.views import (
    Condition,
    Container,
    Gang,
    HostPort,
    Node,
    Owner,
    Pod,
    Totals,
    Workload,
)
from webhook_sdk.wire import (
    Budget,
    Cause,
    Decision,
    Group,
    Objection,
    Outcome,
    PastDecision,
    ProposedEviction,
    StrategyRequest,
    StrategyResponse,
    VetoRequest,
    VetoResponse,
)

__all__ = [
    "Affinity", "Args", "ArgumentError", "Budget", "Cause", "Condition", "Container", "Decision",
    "Declined", "Duration", "Fit", "Gang", "Group", "Handover", "HandoverRequest",
    "HandoverResponse", "HostPort",
    "LabelSelector", "Layout", "Meta", "Migration", "MigrationQuery",
    "MigrationRequest", "MigrationResponse", "Node", "NodeAffinity", "NodeIndex", "NodeSelector",
    "NodeSelectorTerm", "NodeSet", "NotYet", "Objection", "Outcome", "Owner", "PastDecision",
    "Plan", "Pod", "PodAffinity", "PodAffinityTerm", "PodIndex", "PreferredTerm",
    "ProposedEviction",
    "RankRequest", "RankResponse", "Ranker", "Requirement", "RunAgain",
    "State", "Strategy", "StrategyRequest",
    "StrategyResponse", "Summary", "Taint", "Toleration", "TopologySpreadConstraint", "Totals",
    "UsageQuery", "Veto", "VetoRequest", "VetoResponse", "WeightedPodAffinityTerm", "Workload",
    "evict", "eviction_order", "handover", "keep", "migration", "parse_duration", "ranker",
    "selector_problem", "selects", "strategy", "tolerates", "veto",
]  # fmt: skip
