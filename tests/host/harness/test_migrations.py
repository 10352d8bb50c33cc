"""`@migration`, its server, and its protocol check."""

import json

import pytest

from tests.support.http import Reply
from tests.webhook_sdk.servers import sdk_server
from webhook_sdk import Args, Declined, migration, strategy
from webhook_sdk.testing import check_migration, check_protocol, node, pod

SOLO = {"pod": pod("solo", "n1", owner=""), "node": "n2"}


class Settings(Args, frozen=True):
    suffix: str = "copy"


def webhook(copies):
    """It ignores the fields that it does not know, and starts a copy for each request."""

    def answer(call):
        message = call.json
        if message["kind"] == "MigrationRequest":
            copies[message["pod"]["uid"]] = f"copy-on-{message['targetNode']['name']}"
        name = copies.get(message.get("podUID") or message["pod"]["uid"])
        envelope = {"apiVersion": "descheduler-host.io/v1", "kind": "MigrationResponse"}
        return envelope | {"uid": message["uid"], "replacement": name}

    return answer


def test_a_function_is_asked_to_start_exactly_once():
    started = []

    async def find(query, args: Settings):
        return f"solo-{args.suffix}" if (query.pod_uid, "n2") in started else None

    @migration(find=find)
    def start(request, args: Settings):
        started.append((request.pod.uid, request.target_node.name))
        return f"{request.pod.name}-{args.suffix}"

    assert check_migration(start, **SOLO, args={"suffix": "twin"}) == "solo-twin"
    assert started == [(SOLO["pod"]["metadata"]["uid"], "n2")]


def test_a_function_may_decline():
    assert check_migration(migration("No", find=lambda q: None)(lambda r: Declined("no"))) is None


@pytest.mark.parametrize(
    ("start", "find", "message"),
    [
        (lambda r: None, lambda q: None, "must return a pod's name or Declined"),
        (lambda r: "copy", lambda q: False, "must return a pod's name or None"),
        (lambda r: "copy", lambda q: None, "expected copy, got null"),
        (lambda r: "copy", lambda q: "copy", "unknown pod gives null\n.*got 'copy'"),
        (lambda r: "solo", lambda q: None, "expected the name of a new pod"),
    ],
)
def test_a_faulty_function_fails_the_check(start, find, message):
    with pytest.raises(AssertionError, match=message):
        check_migration(migration("Faulty", find=find)(start), **SOLO)


def test_the_checks_are_not_mixed_up():
    with pytest.raises(TypeError, match="check_migration is for migration webhooks"):
        check_protocol(migration("M", find=lambda q: None)(lambda r: "copy"))
    with pytest.raises(TypeError, match="check_migration is for migration webhooks"):
        check_migration(strategy("S")(lambda r: []))


def test_the_command_warns_and_names_what_it_started(sdk, serve, tmp_path):
    (tmp_path / "pod.json").write_text(json.dumps(SOLO["pod"]))
    url = serve(webhook({})).url
    outcome = sdk("test", "--url", url, "--migration", "--pod", "pod.json", "--node", "n2")
    assert outcome.out.startswith("This really asks the webhook to start a replacement")
    assert "it started default/copy-on-n2" in outcome.out
    assert (outcome.status, outcome.out.splitlines()[-1]) == (0, "5 passed, 0 failed")


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda call, reply: reply | {"uid": "other"}, "$.uid: expected the request's uid"),
        (lambda call, reply: reply | {"extra": 1}, "'extra' was unexpected"),
        (lambda call, reply: Reply(400) if "addedLater" in call.json else reply, "HTTP 400"),
    ],
)
def test_nothing_is_started_by_a_webhook_that_cannot_answer_a_query(sdk, serve, spoil, message):
    copies = {}
    server = serve(lambda call: spoil(call, webhook(copies)(call)))
    outcome = sdk("test", "--url", server.url, "--migration")
    assert (outcome.status, copies) == (1, {})
    assert message in outcome.out


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--migration", "cases.yaml"], "only a protocol check"),
        (["--node", "n2"], "are for a migration webhook"),
        (["--migration", "--node", "n2"], "give both"),
        (["--migration", "--node", "n2", "--pod", "node.json"], "expected a Pod"),
        (["--migration", "--timeout", "soon"], "timeout"),
    ],
)
def test_bad_flags_are_explained(sdk, serve, tmp_path, flags, message):
    (tmp_path / "node.json").write_text(json.dumps(node("n1")))
    server = serve(webhook({}))
    outcome = sdk("test", "--url", server.url, *flags)
    assert (outcome.status, server.calls) == (2, [])
    assert message in outcome.err


def test_serve_starts_something_only_for_a_real_request(tmp_path):
    envelope = {"uid": "r1", "migration": "Mover"}
    request = envelope | {"pod": {"uid": "p1", "name": "solo"}, "targetNode": {"name": "n2"}}
    query = envelope | {"podUID": "p1", "namespace": "default", "name": "solo"}
    with sdk_server(tmp_path, ["sync", "mover"]) as server:

        def named(kind, message):
            return json.loads(server.call("/", {"kind": kind, **message})[1])["replacement"]

        assert server.call("/", request)[0] == 400
        assert named("MigrationRequest", request | {"dryRun": True}) is None
        assert named("MigrationQuery", query) is None
        assert named("MigrationRequest", request) == named("MigrationQuery", query) == "solo-n2"
