"""The written Dags end as they did on Airflow, on both databases and in reused processes."""

import asyncio
from contextlib import nullcontext

import pytest

from dexaflow.model.overrides import Isolation
from dexaflow.store import Store
from tests.conformance.product import run_all, selected
from tests.conformance.recordings import ENVIRON, PROJECT, Suite, load
from tests.conftest import SECRET_KEYS

RECORDINGS = load(Suite.WRITTEN)
_SLOW_WAYS = [pytest.param(way, marks=pytest.mark.slow) for way in ("postgresql", "reused")]


@pytest.fixture(scope="module", params=["sqlite", *_SLOW_WAYS])
def results(request, tmp_path_factory):
    store = None
    if request.param == "postgresql":
        store = Store(request.getfixturevalue("postgres").create_database(), SECRET_KEYS)
        store.migrate()
    recordings, folder = selected(request, RECORDINGS), tmp_path_factory.mktemp("written")
    overrides = {"isolation": Isolation.RUN} if request.param == "reused" else {}
    with pytest.MonkeyPatch.context() as patch:
        for name, value in ENVIRON.items():
            patch.setenv(name, value)
        return asyncio.run(run_all(PROJECT, recordings, folder, store, **overrides))


@pytest.mark.parametrize("dag_id", RECORDINGS)
def test_it_ends_as_on_airflow(results, dag_id, request):
    assert results.import_errors == {}
    must_differ = (request.node.callspec.params["results"], dag_id) == ("reused", "fresh_processes")
    with pytest.raises(AssertionError) if must_differ else nullcontext():
        RECORDINGS[dag_id].assert_matches(*results.ended[dag_id])
