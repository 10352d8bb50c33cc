from collections.abc import Iterator

from webhook_sdk import Args, Decision, StrategyRequest, evict, strategy


class Settings(Args, frozen=True):
    max_restarts: int = 5  # maxRestarts in the policy


@strategy("TemplateName")
def decide(request: StrategyRequest, args: Settings) -> Iterator[Decision]:
    for pod in request.candidates:
        restarts = sum(container.restart_count for container in pod.containers)
        if restarts > args.max_restarts:
            yield evict(pod, f"{restarts} restarts", intent="Restart")
