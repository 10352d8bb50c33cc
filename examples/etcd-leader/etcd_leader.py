"""Hands etcd's leadership over before a member moves, and waits until it has caught up again."""

import json
import os
from contextlib import suppress
from typing import Any
from urllib.request import urlopen

from webhook_sdk import HandoverRequest, NotYet, handover

ENDPOINTS = os.environ.get("ETCD_ENDPOINTS", "").split(",")
if not all(ENDPOINTS):
    raise RuntimeError("set ETCD_ENDPOINTS to the members' client URLs, with commas between them")


def ask(urls: list[str], path: str, **fields: str) -> dict[str, Any]:
    """The first answer of etcd's HTTP gateway at these URLs. It is empty if there is none."""
    body = json.dumps(fields).encode()
    for url in urls:
        with suppress(OSError), urlopen(f"{url}/v3/{path}", body, timeout=2) as reply:
            return dict(json.load(reply))
    return {}


def status_of(member: dict[str, Any]) -> dict[str, Any]:
    return ask(member.get("clientURLs", []), "maintenance/status")


def has_caught_up(member: dict[str, Any], leader: dict[str, Any]) -> bool:
    """The leader is asked first, so that later writes cannot keep a healthy member behind."""
    committed, status = status_of(leader).get("raftIndex"), status_of(member)
    follows = status.get("leader") == leader["ID"] and not status.get("errors")
    return bool(committed and follows and int(status["raftAppliedIndex"]) >= int(committed))


@handover("EtcdLeader")
def hand_over(request: HandoverRequest) -> bool | NotYet:
    if request.phase == "Abort":
        return True  # one leader is as good as another, so there is nothing to undo
    members = ask(ENDPOINTS, "cluster/member/list").get("members", [])
    leader = next((m for m in members if status_of(m).get("leader") == m["ID"]), None)
    moving = next((m for m in members if m.get("name") == request.pod.name), None)
    if not leader:
        return NotYet("etcd has no leader")
    if not moving:
        return NotYet(f"etcd has no member named {request.pod.name}")
    if request.phase == "Verify":
        return has_caught_up(moving, leader) or NotYet("it has not caught up", 1)

    others = [m for m in members if m is not moving and not m.get("isLearner")]
    if len(others) < 2:
        return NotYet("etcd would lose its quorum")
    if behind := [m.get("name", m["ID"]) for m in others if not has_caught_up(m, leader)]:
        return NotYet(f"waiting for {', '.join(behind)}")
    if moving is leader:
        ask(leader["clientURLs"], "maintenance/transfer-leadership", targetID=others[0]["ID"])
        return NotYet("it is handing its leadership over", 1)
    return True
