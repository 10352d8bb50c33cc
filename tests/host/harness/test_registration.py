"""`descheduler-sdk registration`, and its output pasted into a policy."""

import pytest
import yaml

RULES = """
from typing import Literal
from webhook_sdk import Args, UsageQuery, migration, ranker, strategy, veto

class Price(Args, frozen=True):
    max_price: float
    mode: Literal["y", "on", "1e3"] = "y"

class Wider(Price, frozen=True):
    zone: str = ""

@strategy("Spot", include=["otherPods"], annotations=["spot.example/*"],
          usage=lambda args: UsageQuery(source="Prometheus", query=f"up > {args.max_price}"))
def spot(request, args: Price): ...

@veto("Hold", annotations=["*"])
def hold(request): ...

@ranker("Cost", include=["pendingPods", "unreadyNodes"], annotations=["cost"])
def cost(request, args: Price): ...

@strategy("PodLifeTime")
def taken(request): ...

def find(query, args: Price): ...

@migration("Mover", find=find)
def mover(request, args: Wider): ...
"""
POLICY = """\
apiVersion: descheduler/v1alpha2
safety: {ledger: kube-system/ledger}
metricsProviders: [{source: Prometheus, prometheus: {url: "https://prometheus.example"}}]
profiles: [{name: main, pluginConfig: [CONFIG], plugins: {PLUGINS}}]
webhooks:
"""


@pytest.fixture
def register(sdk, tmp_path):
    (tmp_path / "rules.py").write_text(RULES)
    return lambda function, *flags: sdk("registration", f"rules.py:{function}", *flags)


@pytest.fixture
def validate(cli):
    def pasted(entry, config="", plugins=""):
        text = POLICY.replace("CONFIG", config).replace("PLUGINS", plugins) + entry
        return cli("validate", "--strict", cli.file(text))

    return pasted


def test_a_strategys_entry_passes_and_catches_a_typo(register, validate):
    text = register("spot", "--args", "{maxPrice: 2}").out
    [entry] = yaml.safe_load(text)
    assert (entry["name"], entry["url"]) == ("Spot", "http://127.0.0.1:8080/Spot")
    assert (entry["include"], entry["annotations"]) == (["otherPods"], ["spot.example/*"])
    assert entry["usage"] == {"source": "Prometheus", "query": "up > 2.0"}

    enabled = "deschedule: {enabled: [Spot]}"
    for mode in ("y", "on", "1e3"):
        config = f"{{name: Spot, args: {{maxPrice: 2, mode: '{mode}'}}}}"
        assert validate(text, config, enabled).status == 0
    typo = validate(text, "{name: Spot, args: {maxPrise: 2}}", enabled)
    assert "args.maxPrise: unknown key; did you mean maxPrice?" in typo.err


def test_usage_that_cannot_be_known_is_left_to_the_reader(register):
    text = register("spot").out
    assert "usage" not in yaml.safe_load(text)[0]
    assert "# `usage` is missing, as it depends on the args: maxPrice" in text


@pytest.mark.parametrize(
    ("url", "extra"),
    [("https://a.example/Hold", {}), ("http://a.example/", {"allowInsecureHTTP": True})],
)
def test_a_veto_with_no_args_at_a_given_url(register, validate, url, extra):
    text = register("hold", "--url", url).out
    assert yaml.safe_load(text) == [{"name": "Hold", "url": url, "annotations": ["*"], **extra}]
    assert validate(text, plugins="preevictionfilter: {enabled: [Hold]}").status == 0


def test_a_migrations_args_must_suit_both_of_its_functions(register, validate):
    text = register("mover", "--args", "{maxPrice: 3}").out
    assert yaml.safe_load(text)[0]["migration"] == {"args": {"maxPrice": 3}}
    assert validate(text).status == 0
    wider = text.replace("maxPrice: 3", "{maxPrice: 3, zone: a}")
    assert "migration.args.zone: unknown key" in validate(wider).err


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        (["mover"], "--args: maxPrice: this key is required"),
        (["spot", "--args", "{maxPrise: 1}"], "did you mean maxPrice?"),
        (["taken"], "name: this name is taken"),
        (["hold", "--name", "a b"], "name: expected a name"),
        (["hold", "--url", "ftp://a.example/"], "url: "),
        (["hold", "--url", "http://["], "url: "),
        (["find"], "is a plain function"),
    ],
)
def test_an_entry_that_would_not_load_is_not_printed(register, arguments, error):
    outcome = register(*arguments)
    assert (outcome.status, outcome.out) == (2, "")
    assert error in outcome.err


def test_a_ranker_is_registered_with_the_pods_that_it_asks_for(register, validate):
    entry = register("cost").out
    [keys] = yaml.safe_load(entry)
    assert (keys["include"], keys["annotations"]) == (["pendingPods", "unreadyNodes"], ["cost"])
    assert "under a profile's sort" in entry
    enabled = "sort: {enabled: [Cost]}"
    assert validate(entry, "{name: Cost, args: {maxPrice: 1}}", enabled).status == 0
    assert "maxPrise" in validate(entry, "{name: Cost, args: {maxPrise: 1}}", enabled).err
