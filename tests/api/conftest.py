from contextlib import closing

import pytest

from dexaflow.store import Store
from tests.api.story import tell_story
from tests.conftest import SECRET_KEYS
from tests.support.api import serving


@pytest.fixture
def api(tmp_path):
    """On an empty SQLite store, logged in as an admin."""
    with (
        closing(Store.at(tmp_path / "store.db", SECRET_KEYS)) as store,
        serving(store, tmp_path) as api,
    ):
        yield api


@pytest.fixture
def busy(api):
    """The same after the story, for a test to change."""
    tell_story(api.rig)
    return api


@pytest.fixture(scope="session", params=["sqlite", "postgresql"])
def told(request, tmp_path_factory):
    """The story on each database, shared by the tests that only read."""
    folder = tmp_path_factory.mktemp("told")
    url = f"sqlite:///{folder / 'store.db'}"
    if request.param == "postgresql":
        url = request.getfixturevalue("postgres").create_database()
    with closing(Store(url, SECRET_KEYS)) as store:
        store.migrate()
        with serving(store, folder) as api:
            tell_story(api.rig)
            yield api
