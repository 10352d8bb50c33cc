"""Many callers that wait for one large report."""

import asyncio
import gc
from concurrent.futures import ThreadPoolExecutor

from host import Report
from host.service import api
from host.service.forwarding import PIECE_BYTES
from host.service.queue import RunQueue
from host.service.runs import Order
from tests.support.policies import EVERY_RUNNING_POD, policy
from webhook_sdk.testing import NOW, node, pod


def test_a_report_is_encoded_once_and_not_kept(monkeypatch):
    encoded = []
    monkeypatch.setattr(api, "as_json", lambda value: encoded.append(value) or "{}")
    routes, run = api.Api(None, None, None), RunQueue(0).submit("Trigger", Order("All", True))
    report = Report(now=NOW, dry_run=True)

    async def answer(callers):
        await asyncio.gather(*(routes._with_report(run, report) for _ in range(callers)))

    asyncio.run(answer(200))
    assert len(encoded) == 1
    gc.collect()
    asyncio.run(answer(1))
    assert len(encoded) == 2


def test_each_caller_gets_the_whole_report_from_either_replica(cluster, start_service):
    cluster.api.add(
        node("n1"), node("n2"), *(pod(f"web-{i}".ljust(250, "x"), "n1") for i in range(150))
    )
    arguments = policy(EVERY_RUNNING_POD), "--leader-elect", "--dry-run", "--v=0"
    replicas = [start_service(*arguments).finished(1), start_service(*arguments).ready()]
    with ThreadPoolExecutor(20) as pool:
        path = "/api/v1/trigger?wait=true"
        answers = list(pool.map(lambda replica: replica.request("POST", path), replicas * 10))
    for answer in answers:
        assert answer.headers["Content-Type"] == "application/json; charset=utf-8"
        assert int(answer.headers["Content-Length"]) == len(answer.text) > PIECE_BYTES
        assert len(answer.json["evictions"]) == 150
