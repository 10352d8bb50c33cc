"""The policy to start from. It turns on only what the findings call for, and no safeguard off."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from host.files.yaml_documents import Document
from host.policy.catalog import Catalog
from host.policy.document import API_VERSION, KIND
from host.policy.evictor_args import DEFAULT_EVICTOR
from host.policy.loading import build_policy
from host.policy.model import Policy
from host.policy.unwrapping import key_ignoring_case

PROFILE, CONSOLIDATE, MAKE_ROOM = "start", "ConsolidateNodes", "MakeRoomForPendingPods"
# Nothing reads or writes this ledger. Its name differs from any running host's, so that host's
# marks are left alone.
UNUSED_LEDGER = "kube-system/descheduler-host-inspect"

_LEDGER = "kube-system/descheduler-host-ledger"
_GUARDED = {"SingleReplica", "BudgetAllowsNothing", "ReplicasShareNode"}

Written = dict[str, Any]


def facts_in(written: Mapping[str, Any], price_annotation: str | None) -> Written:
    """Extracts what a user's policy says of the cluster itself: its prices and its scheduler."""
    prices = _parts(_parts(written, "prices").get("prices"), "annotation", "query", "table")
    prices |= {"annotation": price_annotation} if price_annotation else {}
    safety = _parts(written, "safety").get("safety")
    facts = {"prices": prices, "safety": _parts(safety, "schedulerScoring", "schedulerNames")}
    facts |= _parts(written, "metricsProviders") if "query" in prices else {}
    return {key: value for key, value in facts.items() if value}


def _parts(section: Any, *keys: str) -> Written:
    found = {key: section.get(key_ignoring_case(section, key)) for key in keys if section}
    return {key: value for key, value in found.items() if value}


def starting_policy(codes: Collection[str], facts: Written) -> Written:
    """Returns the policy to suggest for findings with these codes."""
    packing = [MAKE_ROOM] * ("PendingPodCouldStart" in codes)
    packing += [CONSOLIDATE] * ("NodeCouldBeEmptied" in codes)
    # Spreading replicas would undo the packing.
    spreading = ["RemoveDuplicates"] * ("ReplicasShareNode" in codes and not packing)
    moves: Written = {"guardDrains": True} if _GUARDED.intersection(codes) else {}
    moves |= {"closeNodes": True} if packing else {}
    policy: Written = {"apiVersion": API_VERSION, "kind": KIND, **facts}
    if moves:
        policy["safety"] = {"ledger": _LEDGER, **facts.get("safety", {})}
        policy["moves"] = {"surge": "Always", **moves}
    profile: Written = {"name": PROFILE, "plugins": {"balance": {"enabled": packing or spreading}}}
    profile |= {"pluginConfig": [{"name": name} for name in spreading]} if spreading else {}
    return policy | {"profiles": [profile] if packing or spreading else []}


def trial_policy(facts: Written, *, evicts_empty_dirs: bool = False) -> Policy:
    """Returns the starting policy with both packing strategies and no limit on closed nodes."""
    written = starting_policy({"PendingPodCouldStart", "NodeCouldBeEmptied"}, facts)
    written["safety"]["ledger"] = UNUSED_LEDGER
    written["moves"]["maxClosedNodes"], written["minNodes"] = "100%", 1
    evictor = {"name": DEFAULT_EVICTOR, "args": {"evictEmptyDirPods": evicts_empty_dirs}}
    written["profiles"][0]["pluginConfig"] = [evictor]
    return build_policy(Document("the starting policy", written), Catalog(), Path())
