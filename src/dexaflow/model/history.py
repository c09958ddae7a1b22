"""Runs that were made elsewhere. The fields are named as in Airflow's API, which they come from."""

from datetime import datetime
from typing import Annotated, Any

from msgspec import Meta, Struct, field

from dexaflow.model.events import Event
from dexaflow.model.run import TaskInstance
from dexaflow.model.states import RunState, RunType, TaskState, TriggeredBy

Moment = Annotated[datetime, Meta(tz=True)]
Count = Annotated[int, Meta(ge=0, lt=2**31)]
Name = Annotated[str, Meta(min_length=1, max_length=250)]


class PastIteration(Struct, frozen=True):
    iteration: Count


class PastInstance(Struct, kw_only=True):
    task_id: Name
    map_index: Annotated[int, Meta(ge=-1, lt=2**31)] = -1
    loop_iteration: PastIteration | None = None
    state: TaskState | None = None
    try_number: Count = 0
    max_tries: Annotated[int, Meta(ge=-1, lt=2**31)] = 0
    start_date: Moment | None = None
    end_date: Moment | None = None
    hostname: str | None = None
    rendered_map_index: str | None = None
    note: str | None = None
    xcoms: dict[str, Any] = field(default_factory=dict)

    @property
    def iteration(self) -> int:
        return self.loop_iteration.iteration if self.loop_iteration else 0


class PastRun(Struct, kw_only=True):
    dag_id: str
    dag_run_id: Name
    state: RunState
    run_type: RunType
    triggered_by: TriggeredBy | None = None
    triggering_user_name: str | None = None
    conf: dict[str, Any] | None = None
    note: str | None = None
    logical_date: Moment | None = None
    data_interval_start: Moment | None = None
    data_interval_end: Moment | None = None
    partition_key: str | None = None
    partition_date: Moment | None = None
    run_after: Moment
    queued_at: Moment | None = None
    start_date: Moment | None = None
    end_date: Moment | None = None
    instances: list[PastInstance] = field(default_factory=list)


class AdoptRun(Event[list[TaskInstance]], frozen=True):
    """Keep a finished run as history. Gives a try for each of its instances, in their order."""

    run: PastRun


class ResumeSchedule(Event[None], frozen=True):
    """Go on after this scheduled run, unless the Dag's schedule has already got further."""

    run: PastRun
