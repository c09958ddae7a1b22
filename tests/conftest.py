import os
import signal

import pytest

from dexaflow.store import Store
from tests.support.postgres import throwaway_postgres

SECRET_KEYS = ["a key for tests, of at least 32 characters"]


@pytest.fixture(scope="session", autouse=True)
def _away_from_home(tmp_path_factory):
    """No test sees the developer's own state or Airflow settings."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("AIRFLOW_", "DEXAFLOW_"))]:
            patch.delenv(name)
        patch.setenv("DEXAFLOW_HOME", str(tmp_path_factory.mktemp("dexaflow-home")))
        patch.setenv("AIRFLOW_HOME", str(tmp_path_factory.mktemp("airflow-home")))
        yield


@pytest.fixture(scope="session", autouse=True)
def _ctrl_c_works():
    """A shell's background job inherits SIGINT as ignored, and so would all that it starts."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def postgres():
    with throwaway_postgres() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request, tmp_path):
    """An empty database of each kind."""
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path / 'store.db'}"
    return request.getfixturevalue("postgres").create_database()


@pytest.fixture
def store(database_url):
    store = Store(database_url, SECRET_KEYS)
    store.migrate()
    yield store
    store.close()
