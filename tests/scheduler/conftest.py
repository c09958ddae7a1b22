import pytest

from tests.scheduler.rig import Rig


@pytest.fixture
def rig(store, tmp_path):
    return Rig(store, tmp_path / "logs", max_map_length=10)
