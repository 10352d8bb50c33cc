"""--webhook-url tries a local build under the production policy."""

import base64
import ssl

import pytest
import trustme

from host.errors import InputError
from host.policy.loading import load_policy
from host.runs.redirecting import redirected_webhooks
from tests.support.http import decisions
from tests.support.policies import EVERY_RUNNING_POD, policy, webhook_policy
from tests.support.tls import server_tls
from webhook_sdk import keep, veto
from webhook_sdk.testing import node, pod

CLUSTER = [node("n1"), node("n2"), pod("a", "n1"), pod("b", "n1")]


@pytest.fixture
def production(serve):
    """No test may let a call reach it."""
    server = serve(lambda call: decisions(call.json))
    yield server
    assert not server.calls


@pytest.fixture
def local(serve):
    return serve(lambda call: decisions(call.json))


def test_the_local_build_decides_within_the_registrations_limits(cli, production, local):
    rules = webhook_policy(production.url, maxEvictionsPerCycle=1)
    outcome = cli.plan(rules, CLUSTER, "--webhook-url", f"Hook={local.url}/new?key=hidden")
    assert (outcome.status, len(outcome.evicted), len(outcome.refused)) == (0, 1, 1)
    assert (local.calls[0].path, local.calls[0].query) == ("/new", {"key": "hidden"})
    assert f"go to {local.url} (--webhook-url)" in outcome.warnings[0]


@pytest.mark.parametrize("command", [["explain", "default/a"], ["simulate"], ["plan"]])
def test_every_preview_takes_it_and_says_so(cli, production, local, command):
    inputs = cli.inputs(webhook_policy(production.url), CLUSTER)
    outcome = cli(*command, *inputs, f"--webhook-url=Hook={local.url}")
    assert (outcome.status, bool(local.calls)) == (0, True)
    assert "--webhook-url" in outcome.out + outcome.err


def test_both_policies_of_a_comparison_call_the_local_build(cli, production, local):
    old = cli.file(webhook_policy(production.url, maxEvictionsPerCycle=1))
    flags = "--compare", old, f"--webhook-url=Hook={local.url}"
    assert cli.plan(webhook_policy(production.url), CLUSTER, *flags).status == 0
    assert len(local.calls) >= 2


def test_each_flag_redirects_one_webhook_and_the_others_stay(cli, production, local, registered):
    freeze = veto("Freeze")(lambda request: [keep(e.pod, "frozen") for e in request.evictions])
    webhooks = [{"name": name, "url": production.url} for name in ("Hook", "Freeze")]
    flags = f"--webhook-url=Freeze={registered(freeze)['url']}", f"--webhook-url=Hook={local.url}"
    rules = policy({"Hook": {}}, vetoes=["Freeze"], webhooks=webhooks)
    assert set(cli.plan(rules, CLUSTER, *flags).refused) == {"a", "b"}
    webhooks[0]["url"] = f"{local.url}/registered"
    assert set(cli.plan(rules, CLUSTER, flags[0]).refused) == {"a", "b"}
    assert local.calls[-1].path == "/registered"


@pytest.mark.parametrize("trust", ["caFile", "caBundle"])
def test_the_files_of_production_may_be_absent(cli, production, local, trust):
    bundle = base64.b64encode(trustme.CA().cert_pem.bytes()).decode()
    files = dict.fromkeys(("tokenFile", "certFile", "keyFile"), "absent")
    files[trust] = bundle if trust == "caBundle" else "absent"
    rules = webhook_policy(production.url.replace("http:", "https:"), **files)
    assert cli.plan(rules, CLUSTER, f"--webhook-url=Hook={local.url}").evicted == ["a", "b"]


def test_a_service_gives_way_to_the_url(cli, local):
    written = webhook_policy("", service={"namespace": "tools", "name": "hook"})
    webhooks = redirected_webhooks(load_policy(str(cli.file(written))), {"Hook": local.url})
    assert webhooks["Hook"].endpoint == local.url


def test_no_credential_goes_to_the_new_address(cli, production, serve, monkeypatch):
    issuer = trustme.CA()
    tls = server_tls(issuer, clients=issuer)
    tls.verify_mode = ssl.CERT_OPTIONAL
    local = serve(lambda call: decisions(call.json), tls)
    pair = issuer.issue_cert("host", common_name="host").private_key_and_cert_chain_pem.bytes()
    files = {"tokenFile": "secret", "certFile": pair, "keyFile": pair}
    files["caFile"] = issuer.cert_pem.bytes()
    files = {key: str(cli.file(content)) for key, content in files.items()}
    rules = webhook_policy(production.url.replace("http:", "https:"), **files)
    flag = f"--webhook-url=Hook={local.url}"
    assert "certificate" in cli.plan(rules, CLUSTER, flag).errors["Hook"]
    monkeypatch.setenv("SSL_CERT_FILE", files["caFile"])
    assert cli.plan(rules, CLUSTER, flag).evicted == ["a", "b"]
    assert {(call.headers["Authorization"], call.client) for call in local.calls} == {(None, None)}


def test_a_webhook_that_no_profile_enables_gets_a_warning(cli, production, local):
    rules = policy(EVERY_RUNNING_POD, webhooks=[{"name": "Hook", "url": production.url}])
    outcome = cli.plan(rules, CLUSTER, f"--webhook-url=Hook={local.url}")
    assert "--webhook-url has no effect" in outcome.warnings[0]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (["Hok={url}"], "--webhook-url: there is no webhook 'Hok'; did you mean Hook?"),
        (["{url}"], "expected NAME=URL"),
        (["{url}/?a=b"], "expected NAME=URL"),
        (["Hook="], "expected NAME=URL"),
        (["Hook=nowhere"], "expected a URL such as"),
        (["Hook={url}", "Hook={url}"], "only once"),
        (["Skipped={url}"], "only once"),
        (["StepDown={url}"], "never calls a handover webhook"),
    ],
)
def test_a_mistake_is_refused_before_any_call(cli, production, values, message):
    rules = webhook_policy(production.url, {"safety": {"ledger": "default/ledger"}})
    handover = {"handover": {}, "labelSelector": {"matchLabels": {"app": "db"}}}
    rules["webhooks"] += [
        {"name": "Skipped", "url": production.url},
        {"name": "StepDown", "url": production.url, **handover},
    ]
    flags = [f"--webhook-url={value.format(url=production.url)}" for value in values]
    outcome = cli.plan(rules, CLUSTER, "--skip-webhook=Skipped", *flags)
    assert outcome.status == 2
    assert message in outcome.err


def test_plain_http_beyond_loopback_needs_the_registrations_consent(cli, production):
    rules = load_policy(str(cli.file(webhook_policy(production.url))))
    with pytest.raises(InputError, match="needs allowInsecureHTTP"):
        redirected_webhooks(rules, {"Hook": "http://build.invalid"})
