"""A strategy that does almost nothing, so that the transport shows. As a program: the host."""

import sys
from collections.abc import Iterator

from webhook_sdk import Decision, StrategyRequest, evict, strategy


@strategy("Restarted")
def restarted(request: StrategyRequest) -> Iterator[Decision]:
    for pod in request.candidates:
        if any(container.restart_count for container in pod.containers):
            yield evict(pod, "a container has restarted")


if __name__ == "__main__":
    import host

    sys.exit(host.main(strategies=[restarted]))
