"""Through `dag.test()`, the Dags that need no processes of their own end as they did on Airflow."""

import os
import pickle
import subprocess
import sys

import pytest

from tests.conformance.generated import recorded_plans, write_dag_files
from tests.conformance.product import selected
from tests.conformance.recordings import ENVIRON, PROJECT, Suite, Tag, load

WRITTEN = {
    dag_id: recording
    for dag_id, recording in load(Suite.WRITTEN).items()
    if Tag.PROCESSES not in recording.tags
}
# The engine is the same as in the other suites, which take them all.
GENERATED = dict(list(load(Suite.GENERATED).items())[::4])


def endings(suite, dags, recordings, scratch):
    output = scratch / "endings.pickle"
    dag_ids = [recording.dag_id for recording in recordings]
    done = subprocess.run(
        [sys.executable, "-m", "tests.conformance.in_process", suite, dags, output, *dag_ids],
        cwd=PROJECT.parents[1],
        env=os.environ | ENVIRON,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return pickle.loads(output.read_bytes())


@pytest.fixture(scope="module")
def written(request, tmp_path_factory):
    scratch = tmp_path_factory.mktemp("written")
    return endings(Suite.WRITTEN, PROJECT / "dags", selected(request, WRITTEN), scratch)


@pytest.fixture(scope="module")
def generated(request, tmp_path_factory):
    dags = tmp_path_factory.mktemp("generated")
    write_dag_files(dags, [plan for plan in recorded_plans() if plan.dag_id in GENERATED])
    return endings(Suite.GENERATED, dags, selected(request, GENERATED), dags)


@pytest.mark.parametrize("dag_id", WRITTEN)
def test_a_written_dag_ends_as_on_airflow(written, dag_id):
    WRITTEN[dag_id].assert_matches(*written[dag_id])


@pytest.mark.parametrize("dag_id", GENERATED)
def test_a_generated_dag_ends_as_on_airflow(generated, dag_id):
    GENERATED[dag_id].assert_matches(*generated[dag_id])
