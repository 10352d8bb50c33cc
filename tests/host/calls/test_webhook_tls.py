"""Who the host trusts, and how it proves who it is."""

import base64
import ssl

import pytest
import trustme

from tests.support.http import Reply, decisions
from tests.support.policies import policy, webhook_policy
from tests.support.tls import server_tls
from webhook_sdk.testing import node, pod

CLUSTER = [node("n1"), node("n2"), pod("web-1", "n1")]
CA, STRANGER = trustme.CA(), trustme.CA()
CLIENT = {"caFile": "ca.pem", "certFile": "client.pem", "keyFile": "client.key"}


def agree(call):
    return decisions(call.json)


def write_files(cli, *, trusted=CA, issuer=CA, token="right"):
    issued = issuer.issue_cert("descheduler")
    cli.file(trusted.cert_pem.bytes(), "ca.pem")
    cli.file(issued.cert_chain_pems[0].bytes(), "client.pem")
    cli.file(issued.private_key_pem.bytes(), "client.key")
    cli.file(f"{token}\n", "token")


def test_files_beside_the_policy_give_a_ca_a_client_certificate_and_a_token(cli, serve):
    write_files(cli)
    hook = serve(agree, server_tls(CA, clients=CA))
    result = cli.plan(webhook_policy(hook.url, tokenFile="token", **CLIENT), CLUSTER)
    assert result.evicted == ["web-1"]
    assert hook.calls[0].headers["Authorization"] == "Bearer right"


@pytest.mark.parametrize("encode", [bytes, base64.b64encode])
def test_a_ca_bundle_is_pem_or_base64_of_pem(cli, serve, encode):
    hook, bundle = serve(agree, server_tls(CA)), encode(CA.cert_pem.bytes()).decode()
    assert cli.plan(webhook_policy(hook.url, caBundle=bundle), CLUSTER).evicted == ["web-1"]


@pytest.mark.parametrize(
    ("url", "registration", "cause"),
    [
        ("https://127.0.0.1", {"caBundle": "?"}, "neither PEM nor base64"),
        ("https://127.0.0.1", {"caBundle": "aGVsbG8="}, "is not usable PEM"),
        ("https://127.0.0.1", {"caBundle": "aGVsbG8=", "caFile": "ca.pem"}, "not both"),
        ("http://127.0.0.1", {"caBundle": "aGVsbG8="}, "caBundle needs https"),
    ],
)
def test_a_bad_ca_bundle_is_refused_when_the_policy_loads(cli, url, registration, cause):
    result = cli.plan(webhook_policy(url, **registration), CLUSTER)
    assert result.status == 2
    assert cause in result.err


@pytest.mark.parametrize(
    "registration",
    [{}, {"caFile": "ca.pem"}, {"caBundle": STRANGER.cert_pem.bytes().decode()}],
    ids=["system", "another", "inline"],
)
def test_an_untrusted_server_is_sent_nothing(cli, serve, registration):
    write_files(cli, trusted=STRANGER)
    hook = serve(agree, server_tls(CA))
    result = cli.plan(webhook_policy(hook.url, **registration), CLUSTER)
    assert "its certificate is not trusted" in result.errors["Hook"]
    assert (result.evicted, hook.calls) == ([], [])


@pytest.mark.parametrize("is_the_issuer", [True, False])
def test_an_intermediate_is_trusted_without_its_root_or_siblings(cli, serve, is_the_issuer):
    issuer = CA.create_child_ca()
    write_files(cli, trusted=issuer if is_the_issuer else CA.create_child_ca())
    hook = serve(agree, server_tls(issuer))
    result = cli.plan(webhook_policy(hook.url, caFile="ca.pem"), CLUSTER)
    assert result.evicted == ["web-1"] * is_the_issuer


def test_a_certificate_for_another_name_is_not_trusted(cli, serve):
    write_files(cli)
    hook = serve(agree, server_tls(CA, "other.example"))
    result = cli.plan(webhook_policy(hook.url, caFile="ca.pem"), CLUSTER)
    assert "not valid for '127.0.0.1'" in result.errors["Hook"]
    assert hook.calls == []


@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
@pytest.mark.parametrize("registration", [{"caFile": "ca.pem"}, CLIENT], ids=["none", "foreign"])
def test_a_rejected_client_certificate_is_named(cli, serve, registration, version):
    write_files(cli, issuer=STRANGER)
    tls = server_tls(CA, clients=CA)
    tls.maximum_version = version
    hook = serve(agree, tls)
    result = cli.plan(webhook_policy(hook.url, **registration), CLUSTER)
    assert "certFile" in result.errors["Hook"]
    assert (result.evicted, hook.calls) == ([], [])


@pytest.mark.parametrize(
    "stale", [{"trusted": STRANGER}, {"issuer": STRANGER}, {"token": "old"}], ids="".join
)
def test_a_file_that_changes_is_read_again(cli, serve, stale):
    def guarded(call):
        return agree(call) if call.headers["Authorization"] == "Bearer right" else Reply(401)

    def rotate(call):
        write_files(cli)
        return decisions(call.json, evictions=[])

    write_files(cli, **stale)
    url = serve(guarded, server_tls(CA, clients=CA)).url
    webhooks = [
        {"name": "Hook", "url": url, "tokenFile": "token", "retries": 0, **CLIENT},
        {"name": "Rotate", "url": serve(rotate).url},
    ]
    rules = policy({"Hook": {}, "Rotate": {}}, webhooks=webhooks)
    rules["profiles"].append(policy({"Hook": {}})["profiles"][0] | {"name": "later"})

    report = cli.plan(rules, CLUSTER).report

    assert [error["profile"] for error in report["errors"]] == ["main"]
    assert [entry["profile"] for entry in report["evictions"]] == ["later"]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("ca.pem", None, "its caFile"),
        ("ca.pem", "", "caFile is not usable PEM"),
        ("ca.pem", "SECRET", "caFile is not usable PEM"),
        ("client.key", None, "its keyFile"),
        ("client.key", "SECRET", "certFile and keyFile are not a usable PEM pair"),
        ("token", None, "its tokenFile"),
        ("token", " \n", "tokenFile must hold one line"),
        ("token", "SECRET\r\nX-Forged: 1", "tokenFile must hold one line"),
        ("token", b"SECRET\xff", "tokenFile must hold one line"),
    ],
)
def test_an_unusable_file_is_named_and_not_shown(cli, serve, tmp_path, name, content, cause):
    write_files(cli)
    if content is None:
        (tmp_path / name).unlink()
    else:
        cli.file(content, name)
    hook = serve(agree, server_tls(CA))
    result = cli.plan(webhook_policy(hook.url, tokenFile="token", **CLIENT), CLUSTER)
    assert cause in result.errors["Hook"]
    assert "SECRET" not in result.out + result.err
    assert hook.calls == []


def test_one_webhooks_token_and_cookies_never_reach_another(cli, serve):
    write_files(cli)
    hook = serve(lambda call: Reply(200, agree(call), {"Set-Cookie": "session=1"}))
    webhooks = [
        {"name": "First", "url": hook.url, "tokenFile": "token"},
        {"name": "Second", "url": hook.url},
    ]
    cli.plan(policy({"First": {}, "Second": {}}, webhooks=webhooks), CLUSTER)
    assert [call.headers["Authorization"] for call in hook.calls] == ["Bearer right", None]
    assert hook.calls[1].headers["Cookie"] is None
