"""Asking a profile's vetoes, in batches, just before the moves that they concern."""

from collections.abc import Iterable
from itertools import chain, islice, tee

from host.cycle.calls import Calls
from host.cycle.candidates.disclosure import Disclosure
from host.cycle.candidates.selection import Selection
from host.cycle.journal import Journal
from host.cycle.move import MAX_REASON, Move
from host.cycle.report import Code, Refused
from host.errors import StrategyError
from host.policy.model import Step
from host.text import printable
from webhook_sdk import ProposedEviction, VetoRequest, VetoResponse


class Vetoes:
    """Asks the vetoes, and remembers their verdicts for one run of a strategy."""

    def __init__(self, selection: Selection, calls: Calls, journal: Journal) -> None:
        self._calls, self._journal, self._profile = calls, journal, selection.profile.name
        self._nodes = selection.state.nodes
        self._verdicts: dict[tuple[Step, str], Refused | None] = {}
        self._disclosures = {
            step: Disclosure(step, selection.model) for step in selection.profile.vetoes
        }

    def refusal(self, move: Move, later: Iterable[Move]) -> Refused | None:
        """Returns the first objection. Each call to a veto also covers some `later` moves."""
        failed, uid = self._calls.failed, move.pod.uid
        queues = tee(chain([move], later), len(self._disclosures))
        for (step, disclosure), queue in zip(self._disclosures.items(), queues, strict=True):
            if not disclosure.selects(move.pod):
                continue
            if (step, uid) not in self._verdicts and step.name not in failed:
                shown = (other for other in queue if disclosure.selects(other.pod))
                self._ask(step, list(islice(shown, step.settings.batch_size)))
            if (step, uid) not in self._verdicts:
                return Refused(Code.VETO_FAILED, f"{step.name} failed: {failed[step.name]}")
            if verdict := self._verdicts[step, uid]:
                return verdict
        return None

    def _ask(self, step: Step, batch: list[Move]) -> None:
        journal, settings = self._journal, step.settings
        try:
            reasons = self._objections(step, batch)
        except StrategyError as error:
            if settings.failure_policy == "Fail" and not settings.dry_run:
                self._calls.failed[step.name] = str(error)
                journal.error(self._profile, step.name, str(error))
                return
            journal.warn(self._profile, step.name, f"ignored after a failure: {error}")
            reasons = {}
        for pod in (move.pod for move in batch):
            objects = pod.uid in reasons and not settings.dry_run
            message = f"{step.name}: {reasons.get(pod.uid) or 'no reason given'}"
            self._verdicts[step, pod.uid] = Refused(Code.VETOED, message) if objects else None
            if pod.uid in reasons and settings.dry_run:
                note = f"would keep {pod.namespace}/{pod.name}: {reasons[pod.uid]}"
                journal.warn(self._profile, step.name, note)

    def _objections(self, step: Step, batch: list[Move]) -> dict[str, str]:
        disclosure = self._disclosures[step]
        pods = disclosure.pods(move.candidate for move in batch)
        names = sorted({pod.node for pod in pods if pod.node in self._nodes})
        request = VetoRequest(
            **self._calls.envelope(step, self._profile),
            veto=step.name,
            evictions=tuple(
                ProposedEviction(pod=pod, strategy=e.strategy, reason=e.reason, intent=e.intent)
                for pod, e in zip(pods, map(Move.entry, batch), strict=True)
            ),
            nodes=tuple(disclosure.nodes(self._nodes[name] for name in names)),
        )
        [reply] = self._calls.call(step, [request], VetoResponse)
        reasons = {o.pod_uid: printable(o.reason, MAX_REASON) for o in reply.vetoes or ()}
        # The veto meant to keep some pod, so it is not safe to let all go because it misnamed that
        # one.
        if strangers := reasons.keys() - {pod.uid for pod in pods}:
            raise StrategyError(
                f"it vetoed {printable(min(strangers), 64)}, which it was not asked about"
            )
        return reasons
