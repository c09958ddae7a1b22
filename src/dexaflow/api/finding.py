"""From the names in a path to records, or to a 404."""

from dataclasses import dataclass
from typing import Annotated, Any
from uuid import UUID

from fastapi import Depends

from dexaflow.api.call import Call
from dexaflow.api.inputs import Index
from dexaflow.model.dag import Dag, Version
from dexaflow.model.errors import NotFoundError, UserError
from dexaflow.model.run import Run, RunKey, TaskInstance, TaskSelector
from dexaflow.store.browse.dags import version_id
from dexaflow.store.browse.instances import TRIES
from dexaflow.store.browse.listing import Query

EVERY = "~"
"""In a path, for every Dag, run or task."""

DAG = "/api/v2/dags/{dag_id}"
RUN = DAG + "/dagRuns/{dag_run_id}"
INSTANCE = RUN + "/taskInstances/{task_id}"


def named(name: str) -> str | None:
    return None if name == EVERY else name


def find_dag(call: Call, dag_id: str) -> Dag:
    if not (dag := call.tx.get(Dag, dag_id)):
        raise NotFoundError(f"Dag with id {dag_id} was not found")
    return dag


def find_version(call: Call, dag_id: str, number: int | None = None) -> Version:
    """By default the current one."""
    if number is None:
        return call.version(find_dag(call, dag_id).version_id)
    if not (id := version_id(call.tx, dag_id, number)):
        raise NotFoundError(f"Dag with id {dag_id} and version number {number} was not found")
    return call.version(id)


def find_run(call: Call, dag_id: str, run_id: str) -> Run:
    if not (run := call.tx.get(Run, dag_id, run_id)):
        raise NotFoundError(
            f"The DagRun with dag_id: `{dag_id}` and run_id: `{run_id}` was not found"
        )
    return run


def find_scope(call: Call, dag_id: str, run_id: str) -> Dag | Run | None:
    """What a path names in which either may be `~`."""
    if run_id == EVERY:
        return None if dag_id == EVERY else find_dag(call, dag_id)
    if dag_id == EVERY:
        raise UserError("A run id needs a Dag id, and this is `~`.")
    return find_run(call, dag_id, run_id)


@dataclass(frozen=True)
class Place:
    """How a request names one task instance. Inside a loop only its region tells which."""

    run: RunKey
    task_id: str
    map_index: int = -1
    region_id: UUID | None = None
    region_index: int | None = None

    @property
    def filters(self) -> dict[str, Any]:
        by_region = self.region_index is not None
        if by_region and self.map_index not in (-1, self.region_index):
            raise UserError(f"map_index {self.map_index} is not region_index {self.region_index}.")
        return {
            **self.run._asdict(),
            "task_id": self.task_id,
            "map_index": None if by_region else self.map_index,
            "region_id": self.region_id,
            "region_index": self.region_index,
        }


def _place(
    dag_id: str,
    dag_run_id: str,
    task_id: str,
    map_index: Index = -1,
    region_id: UUID | None = None,
    region_index: Index | None = None,
) -> Place:
    return Place(RunKey(dag_id, dag_run_id), task_id, map_index, region_id, region_index)


PlaceInPath = Annotated[Place, Depends(_place)]
"""Its `map_index` is in the path if the path has one, and in the query string otherwise."""


def find_tries(call: Call, place: Place) -> list[TaskInstance]:
    """The first try first."""
    return _unambiguous(place, TRIES.all(call.tx, **place.filters))


def find_try(call: Call, place: Place, try_number: int | None = None) -> TaskInstance:
    """By default the current one."""
    which = {"is_current": True} if try_number is None else {"try_number": try_number}
    found = TRIES.all(call.tx, Query(limit=100), **place.filters, **which)
    instance = _unambiguous(place, found)[-1]
    call.try_id = instance.id
    return instance


def selector_of(instance: TaskInstance) -> TaskSelector:
    return TaskSelector(instance.task_id, instance.map_index, instance.iteration)


def needs_region(task_id: str) -> UserError:
    return UserError(
        f"Task {task_id!r} is in a loop. Choose an iteration with region_id and region_index, "
        "which the list of task instances gives."
    )


def _unambiguous(place: Place, tries: list[TaskInstance]) -> list[TaskInstance]:
    if not tries:
        raise NotFoundError(
            f"The Task Instance with dag_id: `{place.run.dag_id}`, run_id: `{place.run.run_id}`, "
            f"task_id: `{place.task_id}` and map_index: `{place.map_index}` was not found"
        )
    if tries[0].iteration != tries[-1].iteration or (tries[0].iteration and not place.region_id):
        raise needs_region(place.task_id)
    return tries
