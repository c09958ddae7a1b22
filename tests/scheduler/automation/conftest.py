import pytest

from tests.scheduler.automation.world import World


@pytest.fixture
def world(store, tmp_path):
    return World(store, tmp_path / "logs")
