"""What the guard remembers of the tools that ask. tests/system/test_guard.py has real drains."""

import time

import pytest

from host.cycle.events import Delayed
from host.cycle.report import Code, Eviction, Refused
from host.service.held_evictions import ASKING_SECONDS, REMEMBER_SECONDS, HeldEvictions
from webhook_sdk import Pod

WEB, DB = (Pod(uid=name, namespace="shop", name=name, node="n1") for name in ("web", "db"))


@pytest.fixture
def wait(monkeypatch):
    now = [1000.0]
    monkeypatch.setattr(time, "time", lambda: now[0])
    return lambda seconds: now.__setitem__(0, now[0] + seconds)


def delayed(pod):
    names = {"uid": pod.uid, "namespace": pod.namespace, "name": pod.name, "node": pod.node}
    entry = Eviction(**names, profile="(guard)", strategy="GuardDrains", reason="", intent="Move")
    return Delayed(entry=entry, refused=Refused(Code.WORKLOAD_UNAVAILABLE, "one is starting"))


def test_pods_get_their_turn_in_the_order_of_their_first_calls():
    held = HeldEvictions()
    for pod in (DB, WEB, DB):
        held.note_call(pod)
    assert held.cause().data == {"pods": ["db", "web"]}


def test_a_pod_that_a_run_neither_moves_nor_delays_is_let_through():
    held = HeldEvictions()
    web, db = held.note_call(WEB), held.note_call(DB)
    held.note_run(held.cause(), [delayed(DB)], {})
    assert (web.verdict, db.verdict, db.message) == ("Unhelped", "Held", "one is starting")


def test_a_call_during_a_run_waits_for_the_next():
    held = HeldEvictions()
    held.note_call(DB)
    cause, late = held.cause(), held.note_call(WEB)
    held.note_run(cause, [], {})
    assert late.verdict == "Undecided"


def test_no_move_begins_for_a_tool_that_has_stopped_asking(wait):
    held = HeldEvictions()
    held.note_call(WEB)
    wait(ASKING_SECONDS + 1)
    assert held.cause() is None


@pytest.mark.parametrize(("pause", "is_same"), [(120, True), (REMEMBER_SECONDS + 1, False)])
def test_a_tool_that_asks_seldom_keeps_its_deadline(wait, pause, is_same):
    held = HeldEvictions()
    first = held.note_call(WEB).first_call
    wait(pause)
    assert (held.note_call(WEB).first_call == first) == is_same


@pytest.mark.parametrize(("patience", "verdict"), [(60, "Last"), (10, "Undecided")])
def test_the_hosts_own_pod_waits_for_the_others_only_until_its_deadline(wait, patience, verdict):
    held = HeldEvictions()
    own = held.note_call(DB)
    held.keep_for_last(own, own.first_call + patience)
    held.note_call(WEB)
    assert held.cause().data == {"pods": ["web"]}
    wait(10)
    held.keep_for_last(own, own.first_call + patience)
    assert own.verdict == verdict
