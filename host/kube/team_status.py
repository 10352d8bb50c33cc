"""Writing the status of each TeamStrategy, in the background and with nothing of other teams."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from msgspec.structs import replace

from host.cluster.objects import TeamStrategy
from host.cluster.snapshot import Snapshot
from host.cycle.report import PER_CYCLE_CODES, Code, Notice, Refusal, Report
from host.cycle.teams import roster
from host.kube.client import ApiClient
from host.kube.strategy_status import write_status
from host.kube.write_queue import WriteQueue
from host.policy.teams import TeamSettings

MAX_WAITING = 5000
# Of one namespace in one cycle, so that a flood of objects delays no other team's status.
MAX_TOLD_WHY_IDLE = 10
# It multiplies the host's rate of requests. A status takes two, and every team has one.
_RATE_FACTOR = 10

# The messages of these codes tell only of the team's own pods and of the policy.
_OWN_CODES = {
    *PER_CYCLE_CODES, Code.NOT_OFFERED, Code.DUPLICATE, Code.NAMESPACE_NOT_SELECTED,
    Code.NO_NODE_FITS, Code.OUTSIDE_WINDOW, Code.RATE_LIMIT, Code.COOLDOWN, Code.WOULD_RETURN,
    Code.WORKLOAD_UNAVAILABLE, Code.WOULD_NOT_BE_REPLACED, Code.SURGE_UNDER_WAY, Code.POD_GONE,
    Code.POD_REPLACED, Code.DISRUPTION_BUDGET, Code.OVERLAPPING_BUDGETS,
}  # fmt: skip
_GENERAL_CAUSES = {
    Code.WOULD_STAY_PENDING: "no node would take its replacement",
    Code.WOULD_MISS_TARGET: "its replacement would not land where the decision needs it",
    Code.VETOED: "one of the cluster's vetoes objects",
}
_WITHHELD = "the host's own report has the cause"


class TeamStatusWriter:
    """Use it on the event loop only. Of the statuses that wait, each object keeps the latest."""

    def __init__(self, client: ApiClient) -> None:
        self._client = client.with_own_throttle(_RATE_FACTOR)
        self._latest: dict[str, tuple[TeamStrategy, Report]] = {}
        self._queue = WriteQueue("statuses of TeamStrategies", self._write, 0)
        self.close = self._queue.close

    async def add(self, statuses: list[tuple[TeamStrategy, Report]]) -> None:
        for team, report in statuses:
            if team.label not in self._latest:
                if len(self._latest) >= MAX_WAITING:
                    continue
                self._queue.add(team.label)
            self._latest[team.label] = team, report

    async def _write(self, label: str) -> None:
        team, report = self._latest.pop(label)
        await write_status(self._client, team, label, report)


def team_reports(
    settings: TeamSettings, snapshot: Snapshot, report: Report
) -> Iterator[tuple[TeamStrategy, Report]]:
    """Gives each TeamStrategy that has news with the part of the report that its team may read."""
    parts = defaultdict[str, Report](lambda: Report(now=report.now, dry_run=report.dry_run))
    for section in ("strategies", "evictions", "refusals", "errors", "warnings"):
        for entry in getattr(report, section):
            shown = _for_team(entry) if isinstance(entry, Refusal) else entry
            getattr(parts[entry.strategy], section).append(shown)
    told = Counter[str]()
    for team, why_idle in roster(settings, snapshot):
        part, status = parts[team.label], team.status
        if why_idle is None:
            if part.strategies:
                yield team, part
        elif (status.message, status.observed_generation) != (why_idle, team.metadata.generation):
            told[team.namespace] += 1
            if told[team.namespace] <= MAX_TOLD_WHY_IDLE:
                part.errors = [Notice(strategy=team.label, message=why_idle)]
                yield team, part


def _for_team(refusal: Refusal) -> Refusal:
    # The verdicts on a decision's targets can tell how full other teams have made a node.
    if refusal.code in _OWN_CODES and not refusal.targets:
        return refusal
    return replace(refusal, message=_GENERAL_CAUSES.get(refusal.code, _WITHHELD))
