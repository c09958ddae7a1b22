"""Airflow's own examples load, and end as they did on Airflow."""

import asyncio

import pytest

from tests.conformance.examples import example_folders
from tests.conformance.product import run_all, selected
from tests.conformance.recordings import Suite, load

pytestmark = pytest.mark.slow

RECORDINGS = load(Suite.EXAMPLES)


@pytest.fixture(scope="module")
def results(request, tmp_path_factory):
    repo = tmp_path_factory.mktemp("repo")
    (repo / "dags").mkdir()
    core, standard = example_folders()
    (repo / "dags" / "core").symlink_to(core)
    (repo / "dags" / "standard").symlink_to(standard)
    (repo / "plugins").symlink_to(core / "plugins")
    recordings = selected(request, RECORDINGS)
    return asyncio.run(run_all(repo, recordings, tmp_path_factory.mktemp("examples")))


def test_every_file_loads(results):
    assert results.import_errors == {}


@pytest.mark.parametrize("dag_id", RECORDINGS)
def test_it_ends_as_on_airflow(results, dag_id):
    RECORDINGS[dag_id].assert_matches(*results.ended[dag_id], fields=["state"])
