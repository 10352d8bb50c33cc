"""What a strategy is told of a refusal. It is often less than the report says."""

from host.cycle.report import PER_CYCLE_CODES, PLACEMENT_CODES, Code, Refused
from host.text import printable
from webhook_sdk import Outcome

MAX_MESSAGE = 512

# A strategy hears the messages of these codes, which are the host's own words on the strategy's own
# pod. Other messages quote vetoes, webhooks, people or the API server, or name pods that the
# strategy was not shown. So a new code is withheld until it is listed here.
_DISCLOSED_CODES = {
    *PER_CYCLE_CODES, *PLACEMENT_CODES, Code.PLACEMENT_UNKNOWN, Code.WOULD_NOT_BE_REPLACED,
    Code.DUPLICATE, Code.NAMESPACE_NOT_SELECTED, Code.OUTSIDE_WINDOW, Code.RATE_LIMIT,
    Code.WORKLOAD_UNAVAILABLE, Code.CLUSTER_UNHEALTHY, Code.NODE_CHANGED, Code.WORKLOAD_CHANGED,
    Code.SURGE_UNDER_WAY, Code.DRY_RUN, Code.STALE_SNAPSHOT, Code.LEASE_LOST, Code.STOPPED,
    Code.DISRUPTION_BUDGET, Code.OVERLAPPING_BUDGETS, Code.POD_GONE, Code.POD_REPLACED,
}  # fmt: skip
_SUBSTITUTES = {
    Code.NOT_OFFERED: "it is not among the request's candidates",
    Code.VETOED: "a veto objects, and the host's report has its reason",
    Code.COOLDOWN: "its workload is left alone for now, and the host's report says why",
}
_WITHHELD = "the host's report has the cause"


def for_strategy(refused: Refused) -> Refused:
    code = refused.code
    if (told := refused.redacted or (refused if code in _DISCLOSED_CODES else None)) is None:
        return Refused(code, _SUBSTITUTES.get(code, _WITHHELD))
    return Refused(code, printable(told.message, MAX_MESSAGE), targets=told.targets)


def outcome_of(uid: str, refused: Refused | None, *, evicted: bool = False) -> Outcome:
    if refused is None:
        return Outcome(pod_uid=uid, evicted=evicted)
    told = for_strategy(refused)
    return Outcome(
        pod_uid=uid,
        evicted=evicted,
        code=told.code.value,
        message=told.message,
        targets=told.targets,
    )
