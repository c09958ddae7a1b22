"""One agent, and so one import of Airflow, serves all the tests of a module."""

import pytest
import pytest_asyncio

from dexaflow.model.settings import Settings
from tests.runtime.rig import Plane, Project, running


@pytest.fixture(scope="module")
def airflow_home(tmp_path_factory):
    return tmp_path_factory.mktemp("airflow")


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def plane(tmp_path_factory):
    folder = tmp_path_factory.mktemp("agent")
    plane = Plane(
        Settings(killed_task_cleanup_time=2, max_map_length=100, max_xcom_bytes=1_000_000)
    )
    async with running(plane, folder):
        yield plane
    assert "Traceback" not in (folder / "agent.log").read_text()


@pytest_asyncio.fixture(loop_scope="module")
async def project(plane, tmp_path, airflow_home):
    plane.variables.clear()
    project = Project(plane, tmp_path, airflow_home)
    yield project
    project.withdraw()
