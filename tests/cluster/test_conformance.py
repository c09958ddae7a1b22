"""The written Dags end in pods as they did on Airflow."""

import json
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from urllib.parse import unquote

import pytest

from dexaflow.model.run import RunKey
from dexaflow.store import Store
from tests.cluster.lab import PATIENCE, author_for
from tests.conformance.product import RUNS_AT_ONCE, SECONDS_A_RUN, endings_of, selected
from tests.conformance.recordings import ENVIRON, PROJECT, Suite, load
from tests.support.server import SECRET_KEY

pytestmark = pytest.mark.cluster

RECORDINGS = load(Suite.WRITTEN)
# uv would seed a virtual environment from a package index, to which the lab has no route.
VARIABLES = ENVIRON | {"AIRFLOW__STANDARD__VENV_INSTALL_METHOD": "pip"}
AGENT = {"name": "agent", "env": [{"name": key, "value": it} for key, it in VARIABLES.items()]}
WORKERS = {
    "slots": 16,
    "memory": "3Gi",
    # Runs are then spread over two pods from the start.
    "min_idle_workers": 2,
    "pod_template": {"spec": {"containers": [AGENT]}},
}


@pytest.fixture(scope="module")
def ended(request, author, server, tmp_path_factory):
    deployer = author_for(tmp_path_factory.mktemp("conformance"), server)
    for folder in ("dags", "plugins"):
        shutil.copytree(PROJECT / folder, deployer.root / folder)
    deployer.write({"dexaflow.yaml": json.dumps({"workers": WORKERS})})
    deployer.ok("deploy", "--all", "--active", DEXAFLOW_HOME=author.environ["DEXAFLOW_HOME"])

    deadline = time.monotonic() + 2 * PATIENCE

    def run(recording):
        path = server.trigger(
            recording.dag_id, conf=recording.conf, logical_date=recording.logical_date
        )
        # One that does not end fails its own test alone.
        with suppress(AssertionError):
            server.finish(path, timeout=min(SECONDS_A_RUN, deadline - time.monotonic()))
        return RunKey(recording.dag_id, unquote(path.rpartition("/")[2]))

    with ThreadPoolExecutor(RUNS_AT_ONCE) as threads:
        runs = list(threads.map(run, selected(request, RECORDINGS)))
    store = Store(server.database_url, [SECRET_KEY])
    yield endings_of(runs, store)
    store.close()


@pytest.mark.parametrize("dag_id", RECORDINGS)
def test_it_ends_as_on_airflow(ended, dag_id):
    RECORDINGS[dag_id].assert_matches(*ended[dag_id])
