"""Copying an Airflow's settings and history. Doing it again copies what is new."""

import json
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

from msgspec import Struct, field

from dexaflow.client.airflow import Airflow, converted
from dexaflow.client.rest import Client, LoginError, UnavailableError
from dexaflow.client.runs import RUNS, Json
from dexaflow.client.secrets import CONNECTIONS, VARIABLES, Existing, create_in_bulk
from dexaflow.model.errors import UserError
from dexaflow.model.history import PastRun
from dexaflow.model.masking import MASK
from dexaflow.model.states import RunType

_RUNS_AT_ONCE = 4
_POOL_FIELDS = ("name", "slots", "description", "include_deferred")
_KINDS = ("pools", "variables", "connections", "dags", "runs", "task_instances", "xcoms")


class Moved(Struct):
    copied: Counter[str] = field(default_factory=lambda: Counter(dict.fromkeys(_KINDS, 0)))
    left: list[str] = field(default_factory=list)
    """What is not here yet, and what to do about it."""
    failed: list[str] = field(default_factory=list)
    """What one side or the other refused."""


class Move:
    def __init__(
        self, airflow: Airflow, client: Client, *, dry_run: bool, tell: Callable[[str], None]
    ) -> None:
        self.moved = Moved()
        self._airflow = airflow
        self._client = client
        self._dry_run = dry_run
        self._tell = tell

    def everything(self) -> None:
        for name, copy in (
            ("Pools", self._pools),
            ("Variables", self._variables),
            ("Connections", self._connections),
            ("Dags", self._dags),
        ):
            self._tell(name)
            with self._noting_refusal(name):
                copy()

    def _pools(self) -> None:
        pools = self._airflow.each("pools", "/api/v2/pools")
        self._put("pools", [{name: pool.get(name) for name in _POOL_FIELDS} for pool in pools])

    def _variables(self) -> None:
        here, readable = self._names("variables", "key"), []
        for view in self._airflow.each("variables", "/api/v2/variables"):
            if view["value"] is not None and MASK not in view["value"]:
                readable.append(VARIABLES.to_api(VARIABLES.from_api(view)))
            elif view["key"] not in here:
                self.moved.left.append(f"Variable {view['key']}: Airflow's API hides its value.")
        self._put("variables", readable)

    def _connections(self) -> None:
        """One with secrets is made without them, and is then left to whoever fills them in."""
        here, entities = self._names("connections", "connection_id"), []
        for view in self._airflow.each("connections", "/api/v2/connections"):
            name, hidden = view["connection_id"], _drop_hidden(view)
            if hidden and name in here:
                continue
            entities.append(CONNECTIONS.to_api(CONNECTIONS.from_api(view)))
            if hidden:
                self.moved.left.append(
                    f"Connection {name}: Airflow's API hides {', '.join(hidden)}."
                )
        self._put("connections", entities)

    def _dags(self) -> None:
        here = self._names("dags", "dag_id")
        dags = list(self._airflow.each("dags", "/api/v2/dags", order_by="dag_id"))
        for number, dag in enumerate(dags, 1):
            dag_id = dag["dag_id"]
            if dag_id not in here:
                self.moved.left.append(f"Dag {dag_id}: it is not loaded in {self._client.name}.")
                continue
            self._tell(f"{dag_id} ({number} of {len(dags)})")
            with self._noting_refusal(f"Dag {dag_id}"):
                self._dag(dag_id, dag["is_paused"])

    def _dag(self, dag_id: str, is_paused: bool) -> None:
        """It is paused meanwhile, and stays so if some of its history could not be copied."""
        self._set_paused(dag_id, True)
        failures = len(self.moved.failed)
        runs = [converted(view, PastRun) for view in self._airflow.runs(dag_id)]
        if scheduled := [run for run in runs if run.run_type is RunType.SCHEDULED]:
            self._send("schedule", max(scheduled, key=lambda run: run.run_after))
        here = {run["dag_run_id"] for run in self._client.each("dag_runs", RUNS, dag_id)}
        missing = [run for run in runs if run.dag_run_id not in here]
        for run in missing:
            if not run.state.finished:
                self.moved.left.append(f"Run {dag_id} {run.dag_run_id}: it is still {run.state}.")
        self._runs([run for run in missing if run.state.finished])
        if len(self.moved.failed) == failures:
            self._set_paused(dag_id, is_paused)
            self.moved.copied["dags"] += 1
        elif not is_paused:
            self.moved.left.append(f"Dag {dag_id}: it stays paused, for want of some of its runs.")

    def _runs(self, runs: list[PastRun]) -> None:
        """A few are read at once, and they are written in their order."""
        with ThreadPoolExecutor(_RUNS_AT_ONCE) as readers:
            for start in range(0, len(runs), _RUNS_AT_ONCE):
                some = runs[start : start + _RUNS_AT_ONCE]
                for run, read in [(it, readers.submit(self._airflow.fill_in, it)) for it in some]:
                    with self._noting_refusal(f"Run {run.dag_id} {run.dag_run_id}"):
                        read.result()
                        self._send("run", run)
                        xcoms = sum(len(instance.xcoms) for instance in run.instances)
                        count = len(run.instances)
                        self.moved.copied.update(runs=1, task_instances=count, xcoms=xcoms)
                    run.instances = []
                if start and start % 100 == 0:
                    self._tell(f"  {start:,} of {len(runs):,} runs")

    def _names(self, plural: str, key: str) -> set[str]:
        return {each[key] for each in self._client.each(plural, f"/api/v2/{plural}")}

    def _put(self, plural: str, entities: list[Json]) -> None:
        for entity in entities:
            with self._noting_refusal(f"Of the {plural}, {next(iter(entity.values()))}"):
                if not self._dry_run:
                    create_in_bulk(self._client, f"/api/v2/{plural}", [entity], Existing.OVERWRITE)
                self.moved.copied[plural] += 1

    def _send(self, what: str, run: PastRun) -> None:
        if not self._dry_run:
            self._client.post("/api/v2/admin/import/{}", what, body=run)

    def _set_paused(self, dag_id: str, is_paused: bool) -> None:
        if not self._dry_run:
            self._client.patch("/api/v2/dags/{}", dag_id, body={"is_paused": is_paused})

    @contextmanager
    def _noting_refusal(self, subject: str) -> Iterator[None]:
        try:
            yield
        except (LoginError, UnavailableError):
            raise
        except UserError as error:
            self.moved.failed.append(f"{subject}: {error}")


def _drop_hidden(connection: Json) -> list[str]:
    """Takes out what Airflow has masked, and names it."""
    hidden = []
    if MASK in (connection["password"] or ""):
        connection["password"] = None
        hidden.append("its password")
    if MASK in (connection["extra"] or ""):
        extra: dict[str, Any] = (
            json.loads(connection["extra"]) if connection["extra"] != MASK else {}
        )
        readable = {key: value for key, value in extra.items() if MASK not in json.dumps(value)}
        connection["extra"] = json.dumps(readable)
        hidden += [f"{key} in its extra" for key in extra if key not in readable] or ["its extra"]
    return hidden
