"""What people do to their Dags through the API has the effect that it had on Airflow."""

import pytest

from tests.conformance import stories
from tests.conformance.product import selected
from tests.support.lite import running_lite
from tests.support.waiting import eventually

RECORDED = stories.load()

pytestmark = pytest.mark.slow

# Each is in docs/compatibility.md.
DIFFERENCES = {"policies": {"loaded": ["beside_them"]}}


@pytest.fixture(scope="module")
def notes(request, tmp_path_factory):
    scratch = tmp_path_factory.mktemp("stories")
    names = selected(request, {name: name for name in stories.STORIES})
    with (
        stories.environ_for(scratch) as environ,
        running_lite(stories.PROJECT, scratch / "home", environ=environ) as lite,
    ):
        eventually(lambda: lite.dag_ids() >= stories.STORIES.keys() and lite.import_errors())
        return dict(stories.play(lite.api, scratch, names))


@pytest.mark.parametrize("dag_id", stories.STORIES)
def test_it_goes_as_on_airflow(notes, dag_id):
    assert stories.BROKE_OFF not in RECORDED[dag_id]
    assert notes[dag_id] == RECORDED[dag_id] | DIFFERENCES.get(dag_id, {})
