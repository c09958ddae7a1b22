import re
import shutil
from pathlib import Path

import pytest

from tests.support.lite import running_lite
from tests.support.waiting import eventually

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture(scope="session")
def lite(tmp_path_factory):
    """One Lite for most tests, on a copy of the examples. Nothing is parsed without a cause."""
    root = tmp_path_factory.mktemp("lite") / "examples"
    shutil.copytree(EXAMPLES, root)
    environ = {"AIRFLOW__DAG_PROCESSOR__MIN_FILE_PROCESS_INTERVAL": "3600"}
    with running_lite(root, root.with_name("home"), environ=environ) as lite:
        yield lite


@pytest.fixture
def project(lite, request):
    """The folder for a project of the test's own, which is removed again."""
    name = re.sub(r"\W", "_", request.node.name.removeprefix("test_"))[:60]
    folder = lite.root / "dags" / getattr(request, "param", name)
    yield folder
    shutil.rmtree(folder, ignore_errors=True)
    eventually(lambda: not lite.import_errors())
