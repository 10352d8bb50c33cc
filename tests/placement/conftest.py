import pytest

from benchmarks.placement.scheduler import scoring_config
from tests.support.control_plane import ControlPlane


@pytest.fixture(scope="module")
def _packing_plane(tmp_path_factory):
    config = scoring_config("MostAllocated")
    with ControlPlane(tmp_path_factory.mktemp("packing"), scheduler_config=config) as plane:
        yield plane


@pytest.fixture
def packing_cluster(_packing_plane):
    """An empty control plane whose scheduler scores with MostAllocated."""
    _packing_plane.reset()
    return _packing_plane
