"""Comparing a node's load with bounds that are percentages."""

from collections.abc import Mapping

from webhook_sdk.views import Resources


def first_excess(load: Resources, size: Resources, percentages: Mapping[str, float]) -> str | None:
    """Describes the first resource that is over its percentage, as in `cpu 90%, over 60%`.

    A resource that the node does not have is passed over.
    """
    for resource, most in percentages.items():
        if load.get(resource) is not None and size.get(resource):
            percent = load[resource] * 100 / size[resource]
            if round(percent, 9) > round(most, 9):
                return f"{resource} {round(percent, 2):g}%, over {round(most, 2):g}%"
    return None
