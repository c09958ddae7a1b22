"""The written Dags end as they did on Airflow, on both databases."""

import asyncio

import pytest

from dexaflow.store import Store
from tests.conformance.product import run_all, selected
from tests.conformance.recordings import ENVIRON, PROJECT, Suite, load
from tests.conftest import SECRET_KEYS

RECORDINGS = load(Suite.WRITTEN)


@pytest.fixture(
    scope="module", params=["sqlite", pytest.param("postgresql", marks=pytest.mark.slow)]
)
def results(request, tmp_path_factory):
    store = None
    if request.param == "postgresql":
        store = Store(request.getfixturevalue("postgres").create_database(), SECRET_KEYS)
        store.migrate()
    recordings = selected(request, RECORDINGS)
    with pytest.MonkeyPatch.context() as patch:
        for name, value in ENVIRON.items():
            patch.setenv(name, value)
        return asyncio.run(run_all(PROJECT, recordings, tmp_path_factory.mktemp("written"), store))


@pytest.mark.parametrize("dag_id", RECORDINGS)
def test_it_ends_as_on_airflow(results, dag_id):
    assert results.import_errors == {}
    RECORDINGS[dag_id].assert_matches(*results.ended[dag_id])
