"""Reading from an Airflow 3, through its REST API. Nothing is ever changed there."""

from collections.abc import Iterator
from typing import Any, TypeVar
from urllib.parse import urlsplit

import msgspec

from dexaflow.client.rest import Client, LoginError
from dexaflow.client.runs import RUN, RUNS, Json
from dexaflow.client.urls import server_url
from dexaflow.model.errors import NotFoundError, UserError
from dexaflow.model.history import PastInstance, PastRun

T = TypeVar("T")

_PLACE = ("map_index", "region_id", "region_index")


class Airflow:
    """Any thread may read."""

    def __init__(self, url: str, username: str | None, secret: str) -> None:
        """With no username, the secret is a token."""
        if "@" in urlsplit(url.replace("[", "")).netloc:
            raise UserError("Leave the login out of the URL, and give it with --username.")
        self.url = server_url(url).removesuffix("/api/v2")
        self._login = {"username": username, "password": secret} if username else None
        self._client = self._log_in() if self._login else Client(self.url, secret)

    def each(self, key: str, path: str, /, *parts: object, **query: Any) -> Iterator[Json]:
        offset = 0
        while (page := self.get(path, *parts, limit=100, offset=offset, **query))[key]:
            yield from page[key]
            if (offset := offset + len(page[key])) >= page["total_entries"]:
                return

    def get(self, path: str, /, *parts: object, **query: Any) -> Any:
        """A token may run out before all has been read."""
        try:
            return self._client.get(path, *parts, **query)
        except LoginError:
            if not self._login:
                raise LoginError(f"{self.url} refuses the token. Try --username.") from None
        self._client = self._log_in()
        return self._client.get(path, *parts, **query)

    def runs(self, dag_id: str) -> Iterator[Json]:
        """In the order in which they were made, so that new ones do not shift the pages."""
        return self.each("dag_runs", RUNS, dag_id, order_by="id")

    def fill_in(self, run: PastRun) -> None:
        """Its task instances, with their XComs."""
        key = (run.dag_id, run.dag_run_id)
        instances = {
            _place(view): converted(view, PastInstance)
            for view in self.each("task_instances", RUN + "/taskInstances", *key, order_by="id")
        }
        for entry in self.each("xcom_entries", RUN + "/taskInstances/~/xcomEntries", *key):
            if instance := instances.get(_place(entry)):
                path = RUN + "/taskInstances/{}/xcomEntries/{}"
                where = {name: entry.get(name) for name in _PLACE}
                xcom = self.get(
                    path, *key, entry["task_id"], entry["key"], stringify=False, **where
                )
                instance.xcoms[entry["key"]] = xcom["value"]
        run.instances = list(instances.values())

    def _log_in(self) -> Client:
        try:
            answer = Client(self.url, None).post("/auth/token", body=self._login)
        except LoginError:
            raise LoginError(f"{self.url} refuses this username and password.") from None
        except NotFoundError:
            raise UserError(f"{self.url} has no /auth/token. Is it an Airflow 3?") from None
        return Client(self.url, answer["access_token"])


def converted(view: Json, kind: type[T]) -> T:
    try:
        return msgspec.convert(view, kind)
    except msgspec.ValidationError as error:
        raise UserError(f"Airflow gave what Dexaflow does not know: {error}.") from None


def _place(view: Json) -> tuple[Any, ...]:
    return view["task_id"], *map(view.get, _PLACE)
