"""What `dag.test()` returns: the parts of Airflow's `DagRun` and `TaskInstance` that tests use."""

from collections.abc import Iterable, Mapping
from typing import Any
from uuid import UUID

from airflow.sdk.execution_time.comms import XComResult
from airflow.sdk.execution_time.xcom import XCom
from airflow.utils.state import DagRunState, TaskInstanceState
from msgspec import Struct, msgpack

from dexaflow.model import data, run
from dexaflow.model.changes import StoredRun
from dexaflow.model.data import RETURN_KEY


class FinishedRun(Struct, frozen=True):
    """A run that is over, with all that its tries left."""

    stored: StoredRun
    xcoms: list[data.XCom]
    rendered: list[data.RenderedFields]
    errors: Mapping[UUID, BaseException] = {}


class DagRun:
    """It also has the fields of the run's record, such as `run_id`, `conf` and the dates."""

    def __init__(self, dag: Any, finished: FinishedRun) -> None:
        self._record = finished.stored.run
        self.dag = dag
        self.state = DagRunState(self._record.state.value)
        self.task_instances = [
            TaskInstance(self, record, finished.errors.get(record.id))
            for record in sorted(finished.stored.instances, key=lambda record: record.key)
        ]
        by_id = {instance.id: instance for instance in self.task_instances}
        for xcom in finished.xcoms:
            if instance := by_id.get(xcom.try_id):
                instance._xcoms[xcom.key] = xcom
        for rendered in finished.rendered:
            if instance := by_id.get(rendered.try_id):
                instance.rendered_fields = rendered.fields

    def __getattr__(self, name: str) -> Any:
        return _field(self, name, run.Run)

    def __repr__(self) -> str:
        return f"<DagRun {self.dag_id} {self.run_id} [{self.state}]>"

    def get_state(self) -> Any:
        return self.state

    def get_dag(self) -> Any:
        return self.dag

    def get_task_instances(
        self, state: Iterable[str | None] | str | None = None, session: object = None
    ) -> list["TaskInstance"]:
        states = [state] if isinstance(state, str) else list(state or ())
        return [each for each in self.task_instances if not states or each.state in states]

    def get_task_instance(
        self,
        task_id: str,
        session: object = None,
        *,
        map_index: int = -1,
        iteration: int | None = None,
    ) -> "TaskInstance | None":
        """In a loop it gives the last iteration, unless one is named. They count from 1."""
        found = (
            each
            for each in reversed(self.task_instances)
            if (each.task_id, each.map_index) == (task_id, map_index)
            and iteration in (None, each.iteration)
        )
        return next(found, None)


class TaskInstance:
    """The last try. It also has the fields of its record, such as `try_number` and `map_index`."""

    def __init__(
        self, dag_run: DagRun, record: run.TaskInstance, error: BaseException | None
    ) -> None:
        self._record = record
        self._xcoms: dict[str, data.XCom] = {}
        self.dag_run = dag_run
        self.state = record.state.public and TaskInstanceState(record.state.public)
        self.duration = record.duration
        self.logical_date = dag_run.logical_date
        self.operator = record.operator_class
        self.task = dag_run.dag.task_dict.get(record.task_id)
        self.rendered_fields: dict[str, Any] = {}
        self.error = error
        """What the task raised."""

    def __getattr__(self, name: str) -> Any:
        return _field(self, name, run.TaskInstance)

    def __repr__(self) -> str:
        index = f" map_index={self.map_index}" if self.map_index >= 0 else ""
        error = f" {self.error!r}" if self.error else ""
        return f"<TaskInstance {self.dag_id}.{self.task_id}{index} [{self.state}]{error}>"

    def get_dagrun(self, session: object = None) -> DagRun:
        return self.dag_run

    def xcom_pull(
        self,
        task_ids: str | Iterable[str] | None = None,
        dag_id: str | None = None,
        key: str = RETURN_KEY,
        include_prior_dates: bool = False,
        session: object = None,
        *,
        map_indexes: int | Iterable[int] | None = None,
        default: Any = None,
    ) -> Any:
        """A list for several tasks or indexes, or for a mapped task. With no task, this one's."""
        holders = [each for each in self.dag_run.task_instances if key in each._xcoms]
        if dag_id not in (None, self.dag_id):
            return default
        if task_ids is None and map_indexes is None:
            if self in holders:
                return self._value(key)
            if key == RETURN_KEY or not holders:
                return default
            return max(holders, key=lambda each: each._xcoms[key].at)._value(key)
        task_ids = self.task_id if task_ids is None else task_ids
        indexes = list(map_indexes) if isinstance(map_indexes, Iterable) else [map_indexes]
        found = [
            each
            for task_id in ([task_ids] if isinstance(task_ids, str) else task_ids)
            for index in indexes
            for each in holders
            if each.task_id == task_id and index in (None, each.map_index)
        ]
        if isinstance(task_ids, str) and not isinstance(map_indexes, Iterable):
            if not found:
                return default
            if len(found) == 1 and (map_indexes is not None or found[0].map_index < 0):
                return found[0]._value(key)
        return [each._value(key) for each in found]

    def _value(self, key: str) -> Any:
        return xcom_value(key, msgpack.decode(self._xcoms[key].value))


def xcom_value(key: str, serialised: Any) -> Any:
    """What a task would get, through whichever XCom backend is set."""
    return XCom._load(XComResult(key=key, value=serialised))


def _field(owner: Any, name: str, kind: type[Struct]) -> Any:
    if name not in kind.__struct_fields__:
        raise AttributeError(f"A {type(owner).__name__} from dag.test() has no {name!r}.")
    return getattr(owner._record, name)
