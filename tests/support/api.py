"""The real API on a `Rig`, with a client that holds every answer to Airflow's contract."""

from concurrent.futures import Future
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from threading import Lock
from uuid import uuid4

from msgspec import Raw
from starlette.testclient import TestClient

from dexaflow.api import accounts
from dexaflow.api.app import create_app
from dexaflow.api.services import Services
from dexaflow.model.access import Role, User
from dexaflow.model.protocol import Returned
from dexaflow.model.settings import Settings
from tests.scheduler.rig import Rig
from tests.support.contract import check_response


class _Stepping:
    """A scheduler that takes its turn as soon as it is given something."""

    def __init__(self, rig):
        self._rig = rig
        self._lock = Lock()
        self.observers = rig.scheduler.observers

    def ask(self, codebase, job):
        """The rig's agent runs no code, and would never answer."""
        answer = Future()
        answer.set_result(Returned(uuid4(), Raw(), "There is no code to ask."))
        return answer

    def __getattr__(self, name):
        if not callable(attribute := getattr(self._rig.scheduler, name)):
            return attribute

        def call(*arguments):
            with self._lock:
                future = getattr(self._rig.scheduler, name)(*arguments)
                self._rig.scheduler.step()
            return future

        return call


class Api:
    """Paths that do not start with `/ui` or `/auth` are under `/api/v2`."""

    def __init__(self, rig, services, client):
        self.rig, self.services, self.client = rig, services, client
        self.act_as(Role.ADMIN)

    def act_as(self, role, username=None, lifetime=timedelta(hours=1)):
        """Without the cost of a password."""
        now = datetime.now(UTC)
        user = User(username=username or role.value, role=role, password_hash="", created_at=now)
        with self.rig.store.transaction() as tx:
            tx.save(user)
            secret, _ = accounts.issue_token(tx, user, "test", lifetime)
        self.client.headers["Authorization"] = f"Bearer {secret}"

    def request(self, method, path, body=None, headers=None, **query):
        path = path if path.startswith(("/ui", "/auth/")) else f"/api/v2{path}"
        response = self.client.request(
            method, path, json=body, params=query or None, headers=headers
        )
        check_response(response)
        return response

    def send(self, method, path, body=None, **query):
        response = self.request(method, path, body, **query)
        assert response.is_success, f"{response.status_code} {response.text}"
        return response.json() if response.content else None

    def get(self, path, **query):
        return self.send("GET", path, **query)

    def status(self, method, path, body=None, **query):
        return self.request(method, path, body, **query).status_code

    def column(self, path, name, **query):
        """One field of each item of a collection."""
        (items,) = (value for value in self.get(path, **query).values() if isinstance(value, list))
        return [item[name] for item in items]


@contextmanager
def serving(store, folder, *, rig=Rig, settings=None, **services):
    rig = rig(store, folder, **settings or {})
    services = Services(
        store=store,
        logs=rig.logs,
        scheduler=_Stepping(rig),
        settings=Settings(**settings or {}),
        **services,
    )
    app = create_app(services)
    with TestClient(app, base_url="http://localhost", follow_redirects=False) as client:
        yield Api(rig, services, client)
