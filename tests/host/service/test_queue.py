"""The queue, on a clock that the test moves."""

from concurrent.futures import Future

import pytest

from host.cycle.report import Eviction, Report
from host.service.answers import Trigger
from host.service.queue import (
    KEPT_ENTRIES,
    KEPT_RUNS,
    MAX_URGENT_IN_A_ROW,
    MAX_WAITING,
    QueueFullError,
    RunQueue,
)
from host.service.runs import Order
from webhook_sdk.testing import NOW

TAINTED, ADDED = {"n1": {"NodeTainted"}}, {"n1": {"NodeAdded"}}
REAL, DRY, URGENT = Order("All"), Order("All", dry_run=True), Order("All", urgent=True)
EMPTY = Report(now=NOW, dry_run=False)


class Clock:
    now = 0.0

    def __call__(self):
        return self.now


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def queue(clock):
    return RunQueue(1, clock)


def test_equal_requests_that_wait_are_one_run(queue):
    run = queue.submit("Timer", REAL)
    assert queue.submit("Trigger", REAL) is run
    assert run.causes == {"Timer", "Trigger"}
    assert (queue.take(0), queue.take(0)) == (run, None)


def test_a_request_never_joins_a_run_that_has_started(queue):
    queue.submit("Timer", REAL)
    assert queue.take(0) is not queue.submit("Trigger", REAL)


@pytest.mark.parametrize(
    "other",
    [
        DRY,
        Order("All", profile="batch"),
        Order("Nodes"),
        Order("All", trigger=Trigger(data={"a": 1})),
    ],
)
def test_unequal_requests_stay_apart(queue, other):
    first = queue.submit("Trigger", REAL)
    assert queue.submit("Trigger", other) is not first


def test_the_gap_runs_from_the_end_of_an_evicting_run_and_spares_dry_runs(queue, clock):
    queue.submit("Timer", REAL)
    first = queue.take(0)
    real, dry = queue.submit("Trigger", REAL), queue.submit("Trigger", DRY)
    clock.now = 10
    queue.finish(first, EMPTY)

    clock.now = 10.9
    assert (queue.take(0), queue.take(0)) == (dry, None)
    queue.finish(dry, EMPTY)
    clock.now = 11
    assert queue.take(0) is real


def test_a_burst_is_one_run_that_starts_once_it_is_quiet(queue, clock):
    run = queue.submit("NodeEvent", Order("Nodes"), events=TAINTED, debounce=2)
    clock.now = 1
    queue.submit("NodeEvent", Order("Nodes"), events=ADDED, debounce=2)
    clock.now = 2.5
    assert queue.take(0) is None
    clock.now = 3
    assert queue.take(0) is run
    assert run.describe().events == ["NodeAdded", "NodeTainted"]


def test_events_that_never_stop_cannot_put_the_run_off_for_ever(queue, clock):
    started = []
    for clock.now in range(25):
        queue.submit("NodeEvent", Order("Nodes"), events=TAINTED, debounce=2)
        started += [clock.now] if queue.take(0) else []
    assert started == [20]


def test_those_who_wait_get_the_whole_report_and_what_is_kept_is_bounded(queue):
    entry = Eviction(**dict.fromkeys(Eviction.__struct_fields__, "x"))
    report = Report(now=NOW, dry_run=True, evictions=[entry] * (KEPT_ENTRIES + 1))
    for _ in range(KEPT_RUNS + 1):
        run = queue.submit("Trigger", DRY, waiter=(waiter := Future()))
        queue.finish(queue.take(0), report)

    assert waiter.result(0) is report
    assert len(run.report.evictions) == KEPT_ENTRIES
    assert run.describe().eviction_count == KEPT_ENTRIES + 1
    assert len(queue.runs()) == KEPT_RUNS


def test_abandoning_answers_those_who_still_wait(queue):
    gone, waiting = Future(), Future()
    queue.submit("Trigger", REAL, waiter=gone)
    run = queue.submit("Trigger", REAL, waiter=waiting)
    gone.cancel()
    queue.abandon("the lease is lost")
    assert waiting.result(0) is None
    assert (run.state, run.describe().error) == ("Failed", "the lease is lost")


def test_urgent_runs_go_first_and_ignore_the_gap_but_starve_nobody(queue):
    ordinary, taken = queue.submit("Timer", REAL), []
    for _ in range(MAX_URGENT_IN_A_ROW + 1):
        queue.submit("Trigger", URGENT)
        taken.append(run := queue.take(0))
        queue.finish(run, EMPTY)
    assert taken.index(ordinary) == MAX_URGENT_IN_A_ROW
    assert queue.take(0).order == URGENT


def test_triggers_with_bodies_are_bounded_but_crowd_out_no_tick_and_no_urgent_one(queue):
    for number in range(MAX_WAITING):
        queue.submit("Trigger", Order("All", trigger=Trigger(data={"n": number})))
    with pytest.raises(QueueFullError):
        queue.submit("Trigger", Order("All", trigger=Trigger(nodes=("n1",))))
    queue.submit("Timer", REAL)
    queue.submit("Trigger", URGENT._replace(trigger=Trigger(nodes=("n1",))))
    assert len(queue.runs()) == MAX_WAITING + 2
