import pytest

from tests.support.policies import policy
from webhook_sdk import StrategyRequest, evict, strategy
from webhook_sdk.testing import node


@pytest.fixture
def choose_all(cli):
    """Plans with a strategy that chooses every candidate, on the nodes n1 and n2."""

    @strategy("All")
    def everything(request: StrategyRequest):
        return [evict(pod, "because") for pod in request.candidates]

    def plan(objects, evictor=None, **top):
        rules = policy({"All": {}}, evictor=evictor, **top)
        return cli.plan(rules, [node("n1"), node("n2"), *objects], strategies=[everything])

    return plan
