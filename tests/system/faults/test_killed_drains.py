"""A sample of the kills that `make faults` makes at every write."""

import pytest

from tests.system.faults.killed_drains import kill_drain, kill_guard


@pytest.mark.parametrize(("trial", "step"), [(kill_drain, 5), (kill_guard, 2)])
def test_a_kill_leaves_nothing_behind_and_blocks_no_eviction(cluster, tmp_path, trial, step):
    assert trial(cluster, tmp_path, "after", step)
