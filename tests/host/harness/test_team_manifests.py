"""`descheduler-sdk test` with a TeamStrategy's manifest."""

import json

from tests.support.http import decisions
from tests.support.teams import team_strategy
from webhook_sdk import evict, strategy
from webhook_sdk.cli import main

CASE = {
    "nodes": [{"name": "n1"}, {"name": "n2"}],
    "pods": [{"name": "web-1", "node": "n1", "namespace": name} for name in ("shop", "bank")],
    "safety": {"placementCheck": False},
    "evicted": ["shop/web-1"],
}


@strategy("Everything")
def everything(request):
    return [evict(pod, "because") for pod in request.candidates]


def test_a_case_runs_with_the_teams_rights_and_args(cli, serve, capsys):
    hook = serve(lambda call: decisions(call.json))
    manifest = cli.file(team_strategy("shop", args={"age": 3}))
    status = main(["test", str(manifest), str(cli.file(CASE)), "--url", hook.url])
    assert status == 0, capsys.readouterr()
    assert hook.calls[0].json["args"] == {"age": 3}
    assert "bank" not in json.dumps(hook.calls[0].json)


def test_the_protocol_check_runs_a_function_as_a_team(cli, capsys):
    manifest = cli.file(team_strategy("shop"))
    status = main(["test", str(manifest), f"{__file__}:everything"])
    printed = capsys.readouterr()
    assert status == 0, printed
    assert "it named none" not in printed.out


def test_a_manifest_alone_is_refused(cli, capsys):
    assert main(["test", str(cli.file(team_strategy("shop")))]) == 2
    assert "say what serves it" in capsys.readouterr().err
