"""Finding a run, and reading what its tasks did."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from dexaflow.client.rest import Client, locate
from dexaflow.model.errors import NotFoundError, UserError

Json = dict[str, Any]

RUNS = "/api/v2/dags/{}/dagRuns"
RUN = RUNS + "/{}"

_TAIL_BYTES = 64 << 10


class RemoteRun(NamedTuple):
    client: Client
    dag_id: str
    run_id: str

    def send(self, method: str, path: str = "", /, *parts: object, **options: Any) -> Any:
        """`path` lies below the run's."""
        return self.client.send(method, RUN + path, self.dag_id, self.run_id, *parts, **options)

    def instances(self, **filters: Any) -> Iterator[Json]:
        """By default in the order in which they started."""
        filters.setdefault("order_by", "start_date")
        path, key = RUN + "/taskInstances", (self.dag_id, self.run_id)
        return self.client.each("task_instances", path, *key, **filters)

    def first_failure(self, task_id: str | None = None) -> Json | None:
        failed = self.instances(state="failed", task_id=task_id, order_by="end_date", limit=1)
        return next(failed, None)

    def callback_lines(self, task_id: str | None = None) -> Iterator[tuple[Json, Json]]:
        """Each callback that ran outside a task, with each line of its log."""
        for callback in self.send("GET", "/callbacks")["callbacks"]:
            if task_id in (None, callback["task_id"]):
                lines = self.send("GET", "/callbacks/{}/logs", callback["id"])["content"]
                yield from ((callback, line) for line in lines)


class RemoteLog:
    """The log of one try. Each `read` gives the lines that are new."""

    def __init__(self, run: RemoteRun, instance: Json, try_number: int | None = None) -> None:
        self.is_complete = False
        self._run = run
        self._parts = (instance["task_id"], try_number or instance["try_number"])
        self._query = {key: instance.get(key) for key in ("map_index", "region_id", "region_index")}

    def read(self, *, only_end: bool = False) -> Iterator[Json]:
        client, *key = self._run
        extent = {"tail_bytes": _TAIL_BYTES} if only_end else {"full_content": True}
        path = RUN + "/taskInstances/{}/logs/{}"
        location = locate(path, *key, *self._parts, **self._query, **extent)
        with client.open("GET", location, headers={"Accept": "application/x-ndjson"}) as lines:
            yield from map(client.decode, lines)
            self._query["token"] = lines.headers.get("Airflow-Continuation-Token")
            self.is_complete = not self._query["token"]


def latest_run(client: Client, dag_id: str) -> RemoteRun:
    for run in client.each("dag_runs", RUNS, dag_id, order_by="-run_after", limit=1):
        return RemoteRun(client, run["dag_id"], run["dag_run_id"])
    raise NotFoundError(f"Dag {dag_id!r} has no runs.")


def find_run(client: Client, words: Sequence[str]) -> tuple[RemoteRun, Sequence[str]]:
    """From `DAG RUN`, `RUN`, or `DAG` for its latest run. Also gives the words that follow."""
    first, *rest = words
    try:
        client.get("/api/v2/dags/{}", first)
    except NotFoundError:
        return _run_of_any_dag(client, first), rest
    if rest:
        with suppress(NotFoundError):
            client.get(RUN, first, rest[0])
            return RemoteRun(client, first, rest[0]), rest[1:]
    return latest_run(client, first), rest


def instance_name(instance: Json) -> str:
    loop = instance.get("loop_iteration")
    index = instance.get("rendered_map_index") or instance["map_index"]
    name: str = instance["task_id"] + (f"#{loop['iteration']}" if loop else "")
    return f"{name}[{index}]" if instance["map_index"] >= 0 else name


def _run_of_any_dag(client: Client, run_id: str) -> RemoteRun:
    alike = client.each("dag_runs", RUNS, "~", run_id_pattern=run_id, order_by="-run_after")
    dag_ids = sorted(run["dag_id"] for run in alike if run["dag_run_id"] == run_id)
    if not dag_ids:
        raise NotFoundError(f"There is no Dag or run {run_id!r}. `dexaflow runs list` shows them.")
    if len(dag_ids) > 1:
        raise UserError(
            f"{len(dag_ids)} Dags have a run {run_id!r}, such as {dag_ids[0]} and {dag_ids[1]}. "
            "Put the Dag's id before it."
        )
    return RemoteRun(client, dag_ids[0], run_id)
