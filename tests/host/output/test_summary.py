"""The line that ends a run."""

from datetime import UTC, datetime

import pytest

from host.cycle.report import Eviction, Report
from host.output.summary import summarize


@pytest.mark.parametrize(
    ("method", "word"), [("Evict", "eviction"), ("Surge", "surge"), ("Migrate", "migration")]
)
def test_a_move_that_has_only_begun_is_named_after_its_method(method, word):
    names = "namespace", "name", "uid", "node", "profile", "strategy", "reason", "intent"
    entry = Eviction(**dict.fromkeys(names, "a"), method=method, in_progress=True)
    report = Report(now=datetime.now(UTC), dry_run=False, evictions=[entry])
    assert summarize(report) == f"0 pods evicted, 1 {word} begun, 0 refused, 0 errors."
