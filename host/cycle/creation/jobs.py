"""What a Job does when one of its pods is evicted. To the Job, that is a failure like any other."""

from msgspec.structs import replace

from host.cluster.objects import FailureRule, Job
from host.cluster.records import PodRecord

INDEX_FAILURES = "batch.kubernetes.io/job-index-failure-count"

_DEFAULT_BACKOFF_LIMIT = 6
_ENDING = ("Failed", "FailureTarget", "Complete", "SuccessCriteriaMet")
# These are the exit codes of a process that SIGKILL or SIGTERM ends.
_EXIT_CODES = {137, 143}


def why_not_retried(job: Job, record: PodRecord, already_leaving: int) -> str | None:
    """Says why the Job would not run the pod again, as a clause that follows the Job's name."""
    spec, status = job.spec, job.status
    if spec.suspend or any(c.type in _ENDING and c.status == "True" for c in status.conditions):
        return "is suspended or ending"
    if spec.completions is None and status.succeeded:
        return "starts no more pods, since one has succeeded"
    actions = _possible_actions(job)
    if fatal := actions - {"Ignore", "Count"}:
        return f"has a podFailurePolicy that may answer {min(fatal)}"
    if actions == {"Ignore"}:
        return None
    limit = spec.backoff_limit
    if (per_index := spec.backoff_limit_per_index) is None:
        limit = _DEFAULT_BACKOFF_LIMIT if limit is None else limit
    elif _index_failures(record) >= per_index:
        return f"has no retries left for this index (backoffLimitPerIndex is {per_index})"
    failed = status.failed + len(status.uncounted_terminated_pods.failed) + already_leaving
    if limit is not None and failed >= limit:
        return f"has no retries left (backoffLimit is {limit})"
    return None


def after_eviction(job: Job, replacement: PodRecord) -> tuple[Job, PodRecord]:
    """The Job and the new pod, with the failure counted."""
    if _possible_actions(job) == {"Ignore"}:
        return job, replacement
    counted = {**replacement.annotations, INDEX_FAILURES: str(_index_failures(replacement) + 1)}
    status = replace(job.status, failed=job.status.failed + 1)
    return replace(job, status=status), replace(replacement, annotations=counted)


def _possible_actions(job: Job) -> set[str]:
    """The first rule that matches decides, and which exit code a container gives is not known."""
    actions: set[str] = set()
    for rule in job.spec.pod_failure_policy.rules:
        if any((c.type, c.status) == ("DisruptionTarget", "True") for c in rule.on_pod_conditions):
            return actions | {rule.action}
        if _matches_a_signal(rule):
            actions.add(rule.action)
    return actions | {"Count"}


def _matches_a_signal(rule: FailureRule) -> bool:
    if (codes := rule.on_exit_codes) is None:
        return False
    listed = _EXIT_CODES.intersection(codes.values)
    return bool(listed) if codes.operator == "In" else listed != _EXIT_CODES


def _index_failures(record: PodRecord) -> int:
    text = record.annotations.get(INDEX_FAILURES, "")
    return int(text) if text.isascii() and text.isdigit() else 0
