"""What each answer of the Eviction API means."""

from host.cycle.report import POD_GONE, POD_REPLACED, Code, Refused
from host.kube.answers import Answer
from host.kube.client import explain


def interpret(answer: Answer) -> Refused | None:
    """Returns the refusal that an answer stands for, or None if the pod is being deleted."""
    if answer.ok:
        return None
    code, message = answer.code, answer.message
    if answer.overloaded:
        return Refused(Code.API_OVERLOADED, f"the API server is overloaded: {message}")
    if (cause := answer.cause("DisruptionBudget")) is not None:
        return Refused(Code.DISRUPTION_BUDGET, cause or message)
    # By convention, a webhook answers 429 to have an eviction tried again later.
    if answer.from_admission:
        return Refused(Code.ADMISSION_DENIED, message, passes=code == 429)
    if code == 401 or (code == 403 and answer.mentions("cannot create")):
        return Refused(Code.FORBIDDEN, explain(answer, "create pods/eviction"))
    if code == 500 and answer.mentions("more than one poddisruptionbudget"):
        return Refused(Code.OVERLAPPING_BUDGETS, message)
    # The server passes on a 404 or 409 that it met while it updated the budget.
    if code in (403, 404, 409, 429, 504) and answer.about_budget:
        return Refused(Code.DISRUPTION_BUDGET, message)
    return _by_status_code(answer)


def _by_status_code(answer: Answer) -> Refused:
    code, message = answer.code, answer.message
    if code < 500 and answer.status is None:  # A proxy's answer says nothing about the pod.
        return Refused(Code.API_ERROR, f"HTTP {code}: {message}")
    # That wording is for a path that is not served.
    if code == 404 and not answer.mentions("could not find the requested resource"):
        return POD_GONE
    # The server also conflicts with a pod that keeps changing, which is still the same pod.
    if code == 409 and not answer.mentions("resourceversion", "has been modified"):
        return POD_REPLACED
    if code in (403, 429):
        return Refused(Code.ADMISSION_DENIED, message, passes=code == 429)
    # A storage timeout or a proxy's error can come after the deletion was committed.
    if code >= 500 and "failed calling webhook" not in message:
        return Refused(Code.OUTCOME_UNKNOWN, f"it may have been evicted: HTTP {code}: {message}")
    return Refused(Code.API_ERROR, f"HTTP {code}: {message}")
