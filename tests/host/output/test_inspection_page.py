"""The page of an inspection, in a real browser."""

import pytest

from tests.host.output.test_page import browser, rows
from tests.support.policies import policy
from webhook_sdk.testing import node, pod

__all__ = ["browser"]
pytestmark = pytest.mark.xdist_group("browser")


@pytest.mark.parametrize("size", [31, 5000])
def test_it_groups_the_findings_and_finds_a_node(cli, browser, size):
    nodes = [node(f"n{i:04}") for i in range(size)]
    busy = [pod(f"web-{i}", f"n{i:04}", cpu=5) for i in range(size)]
    odd = [pod("<img src=x>", "n0007", owner=""), pod("db-0", "n0008", owner="StatefulSet")]
    inputs = cli.inputs(policy(), [*nodes, *busy, *odd])[2:]
    file = cli.file(cli("inspect", *inputs, "-o", "html").out, "inspection.html")
    with browser.new_page() as page:
        page.goto(file.as_uri())

        headline = page.locator("#headline").inner_text()
        assert f"2 of {size:,} nodes would not drain." in headline
        assert "prices are estimates" in headline
        assert [row[3] for row in rows(page, "findings")] == [
            "default/db",
            "default/<img src=x>",
            "default/db",
        ]
        assert "guardDrains: true" in page.locator("#a-policy-to-start-from").inner_text()
        assert page.locator("*").count() < 3000
        page.get_by_label("Filter").fill("n0007")
        assert [row[0] for row in rows(page, "nodes")] == ["n0007 (1 blocker)"]
        assert [row[2] for row in rows(page, "blockers-by-node")] == ["NoController"]
