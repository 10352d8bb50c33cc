import pytest

from host.pipeline.report import POD_GONE, POD_REPLACED
from tests.pacing.bench import paced, refused
from webhook_sdk.testing import pod


@pytest.mark.parametrize("answer", [POD_GONE, POD_REPLACED], ids=lambda answer: answer.code)
def test_a_replica_found_to_be_gone_counts_as_unavailable(bench, answer):
    bench.answer = lambda eviction: answer if eviction.name == "web-1" else None
    pods = [pod("web-1", "n1"), pod("web-2", "n1")]
    report = bench.cycle(paced(maxUnavailablePerWorkload=1), pods)
    assert refused(report) == {"web-1": answer.code, "web-2": "WorkloadUnavailable"}
