"""From what a strategy yields or returns to a reply that the host which asked can read."""

from collections.abc import Iterable

from msgspec.structs import replace

from webhook_sdk.decisions import Plan, RunAgain, State, Summary
from webhook_sdk.wire import (
    API_VERSION,
    CLOSE_NODES,
    GROUPS,
    MAX_LOAD,
    PERIODIC,
    REPLAN,
    RUN_AGAIN,
    SPREAD,
    STATE,
    SUMMARY,
    Decision,
    Group,
    StrategyRequest,
    StrategyResponse,
)

Part = Decision | Group | State | Summary | RunAgain

_CAUSES = {
    GROUPS: "the request does not allow them",
    STATE: "the registration's scope is not Cluster",
    RUN_AGAIN: "the registration's scope is not Cluster",
    CLOSE_NODES: "the policy lacks moves.closeNodes or mayCloseNodes",
}
# By capability, the fields that only refine a decision, as they are when left out.
_REFINEMENTS: dict[str, dict[str, object]] = {
    MAX_LOAD: {"max_load": None},
    SPREAD: {"spread": None},
    PERIODIC: {"periodic": False},
}


class UnsupportedError(Exception):
    """The function needs something that the request does not hold or allow."""


def parts_of(plan: Plan) -> list[Part]:
    return [*plan.decisions, *plan.others]


def strategy_response(
    request: StrategyRequest, parts: Iterable[Part], plan: Plan | None
) -> StrategyResponse:
    """Builds the reply from what the function gave, with only the fields that the host offers.

    A host rejects a whole reply for one field that it does not know. So a field that only refines
    a decision is left out, and a strategy that would do harm without its groups or state fails.
    """
    allowed, decisions, groups, state, summary = request.capabilities, [], {}, None, None
    run_again = None
    for part in parts:
        match part:
            case Decision():
                decisions.append(part)
            case Group():
                groups[part.name] = part
            case State():
                state = part.value
            case Summary():
                summary = part.text
            case RunAgain():
                run_again = part.after_seconds
    for name in (decision.group for decision in decisions):
        if name is not None and name not in groups:
            groups[name] = Group(name=name)
    needs = {
        GROUPS: bool(groups),
        STATE: state is not None,
        RUN_AGAIN: run_again is not None,
        CLOSE_NODES: any(group.close_nodes for group in groups.values()),
    }
    for capability in (name for name, used in needs.items() if used and name not in allowed):
        raise UnsupportedError(f"it needs {capability}: {_CAUSES[capability]}")
    for left_out in (fields for name, fields in _REFINEMENTS.items() if name not in allowed):
        decisions = [replace(decision, **left_out) for decision in decisions]
    counted = plan if any(decision.counts_toward for decision in decisions) else None
    return StrategyResponse(
        api_version=API_VERSION,
        kind="StrategyResponse",
        uid=request.uid,
        evictions=tuple(decisions),
        replan=plan is not None and REPLAN in allowed,
        warnings=tuple(plan.warnings) if plan and plan.warnings else None,
        goals=counted.goals if counted else None,
        caps=counted.caps if counted else None,
        groups=tuple(groups.values()) or None,
        state=state,
        summary=summary if SUMMARY in allowed else None,
        run_again_after_seconds=run_again,
    )
