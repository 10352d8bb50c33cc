import pytest

from tests.support.processes import ROOT


@pytest.mark.parametrize(
    "path", sorted((ROOT / "examples" / "policies").glob("*.yaml")), ids=lambda path: path.name
)
def test_an_example_policy_is_valid_with_no_warning(cli, path):
    outcome = cli("validate", path, "--strict")

    assert (outcome.status, outcome.err) == (0, "")
    assert "enables no strategy" not in outcome.out
