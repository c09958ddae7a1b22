"""The generated Dags end as they did on Airflow, with the same XComs."""

import asyncio

import pytest

from tests.conformance.generated import recorded_plans, write_dag_files
from tests.conformance.product import run_all, selected
from tests.conformance.recordings import Suite, load

# The ordinary tests play all of these on the engine alone.
pytestmark = pytest.mark.slow

RECORDINGS = load(Suite.GENERATED)


@pytest.fixture(scope="module")
def results(request, tmp_path_factory):
    dags = tmp_path_factory.mktemp("dags")
    write_dag_files(dags, list(recorded_plans()))
    recordings = selected(request, RECORDINGS)
    return asyncio.run(run_all(dags, recordings, tmp_path_factory.mktemp("generated")))


@pytest.mark.parametrize("dag_id", RECORDINGS)
def test_it_ends_as_on_airflow(results, dag_id):
    assert results.import_errors == {}
    RECORDINGS[dag_id].assert_matches(*results.ended[dag_id])
