"""Where a pod goes that is migrated: it stays until its replacement runs, and never returns."""

from collections.abc import Iterable

from host.cluster.snapshot import PodRecord
from host.pipeline.landings import Landings, Prediction
from host.pipeline.report import Code, Refused
from webhook_sdk import Decision


def destination(
    landings: Landings,
    record: PodRecord,
    decision: Decision,
    names: Iterable[str],
    *,
    ours_to_choose: bool,
) -> Prediction:
    """A migration webhook is told the node. For a background eviction the scheduler picks it."""
    if not landings.enabled:
        return Prediction()
    from host.placement.occupancy import Presence
    from host.placement.volumes import UnknownVolumeError

    pod = record.view
    if ours_to_choose and decision.target_nodes is not None:
        names = decision.target_nodes
    try:
        landing = landings.predictor.best(
            record, Presence.LEAVING, [n for n in names if n != pod.node]
        )
    except UnknownVolumeError as error:
        return Prediction(None, Refused(Code.PLACEMENT_UNKNOWN, str(error)))
    if not landing.nodes:
        return Prediction(
            None,
            Refused(Code.WOULD_STAY_PENDING, f"no other node would take it: {landing.obstacles}"),
        )
    verdicts = landings.judge(pod, decision, landing.nodes)
    return next((v for v in verdicts if bool(v.refused) != ours_to_choose), verdicts[0])
