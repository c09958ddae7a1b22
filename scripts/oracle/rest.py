"""A driver for Airflow's public REST API, which Dexaflow serves too."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, TypeVar

import httpx2
import msgspec

from scripts.oracle.processes import Service, wait_for

T = TypeVar("T")

PAGE_SIZE = 100


class Dag(msgspec.Struct, frozen=True):
    class Tag(msgspec.Struct, frozen=True):
        name: str

    dag_id: str
    relative_fileloc: str
    description: str | None
    tags: list[Tag]


class Run(msgspec.Struct, frozen=True):
    dag_id: str
    run_id: str = msgspec.field(name="dag_run_id")
    state: str
    run_after: datetime
    end_date: datetime | None

    @property
    def ended(self) -> bool:
        return self.state in ("success", "failed")


class TaskInstance(msgspec.Struct, frozen=True):
    class Loop(msgspec.Struct, frozen=True):
        iteration: int

    id: str
    task_id: str
    map_index: int
    state: str | None
    try_number: int
    start_date: datetime | None
    end_date: datetime | None
    rendered_map_index: str | None = None
    loop_iteration: Loop | None = None


class DagImportError(msgspec.Struct, frozen=True):
    filename: str
    stack_trace: str


@dataclass(frozen=True)
class Login:
    url: str
    username: str
    password: str


class RestDriver:
    """Talks to one server. Every wait fails at once if one of its `services` has died."""

    def __init__(self, login: Login, services: Sequence[Service]) -> None:
        self.login = login
        self._services = services
        # No kept connections: a busy Airflow closes them just as they are reused.
        self.http = httpx2.Client(
            base_url=login.url, timeout=300, trust_env=False, headers={"Connection": "close"}
        )

    def wait_for(
        self, what: str, probe: Callable[[], T | None], *, every: float = 0.25, limit: float = 1800
    ) -> T:
        return wait_for(f"{what} at {self.login.url}", probe, self._services, every, limit)

    def log_in(self) -> None:
        """Wait until the server listens, and get a token."""
        token = self.wait_for("the server to start", self._ask_for_token, every=0.05)
        self.http.headers["Authorization"] = f"Bearer {token}"

    def dags(self) -> list[Dag]:
        return msgspec.convert(list(self._pages("/dags", "dags")), list[Dag])

    def import_errors(self) -> list[DagImportError]:
        errors = self._pages("/importErrors", "import_errors")
        return msgspec.convert(list(errors), list[DagImportError])

    def unpause(self, dag_id: str) -> None:
        self._request("PATCH", f"/dags/{dag_id}", json={"is_paused": False})

    def trigger(
        self, dag_id: str, conf: dict[str, Any] | None = None, logical_date: str | None = None
    ) -> Run:
        body = {"conf": conf or {}, "logical_date": logical_date}
        return msgspec.convert(self._request("POST", f"/dags/{dag_id}/dagRuns", json=body), Run)

    def runs(self, dag_id: str, state: str) -> list[Run]:
        runs = self._pages(f"/dags/{dag_id}/dagRuns", "dag_runs", state=state, order_by="run_after")
        return msgspec.convert(list(runs), list[Run])

    def refresh(self, run: Run) -> Run:
        return msgspec.convert(self._request("GET", _path(run)), Run)

    def fail(self, run: Run) -> None:
        self._request("PATCH", _path(run), json={"state": "failed"})

    def task_instances(self, run: Run) -> list[TaskInstance]:
        instances = self._pages(f"{_path(run)}/taskInstances", "task_instances", order_by="id")
        return msgspec.convert(list(instances), list[TaskInstance])

    def count_task_instances(self, run: Run, state: str) -> int:
        return self.count(f"{_path(run)}/taskInstances", state=state)

    def count(self, path: str, **query: str) -> int:
        return int(self.get(path, limit="1", **query)["total_entries"])

    def get(self, path: str, **query: str) -> Any:
        return self._request("GET", path, params=query)

    def _ask_for_token(self) -> str | None:
        credentials = {"username": self.login.username, "password": self.login.password}
        try:
            response = self.http.post("/auth/token", json=credentials)
        except httpx2.ConnectError:
            return None
        return str(response.raise_for_status().json()["access_token"])

    def _pages(self, path: str, key: str, **query: str) -> Iterator[Any]:
        offset, total = 0, 1
        while offset < total:
            page = self._request("GET", path, params={"limit": PAGE_SIZE, "offset": offset} | query)
            yield from page[key]
            offset, total = offset + PAGE_SIZE, page["total_entries"]

    def _request(self, method: str, path: str, **options: Any) -> Any:
        response = self.http.request(method, f"/api/v2{path}", **options)
        if response.is_error:
            raise RuntimeError(f"{method} {path} gave {response.status_code}: {response.text}")
        return response.json()


def _path(run: Run) -> str:
    return f"/dags/{run.dag_id}/dagRuns/{run.run_id}"
