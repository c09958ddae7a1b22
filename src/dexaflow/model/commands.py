"""What people and tasks tell the engine to do.

A command that the engine refuses raises a `UserError`, and has changed nothing.
"""

from datetime import datetime
from typing import Any
from uuid import UUID

from msgspec import field

from dexaflow.model.dag import Dag, Origin
from dexaflow.model.events import Event
from dexaflow.model.run import (
    InputRequest,
    Person,
    Pool,
    Run,
    RunKey,
    TaskInstance,
    TaskKey,
    TaskSelector,
)
from dexaflow.model.sdk.writes import CreateHITLDetailPayload, UpdateHITLDetail
from dexaflow.model.spec import DagSpec
from dexaflow.model.states import RunState, RunType, SchedulingState, TaskState, TriggeredBy
from dexaflow.model.timetable import DataInterval
from dexaflow.model.waits import Wait


class RegisterDag(Event[Dag], frozen=True, kw_only=True):
    """Make this the Dag's current version. The same digest again makes no new version."""

    spec: DagSpec
    digest: str
    origin: Origin
    source: str = ""
    parse_duration: float = 0
    state_if_new: SchedulingState | None = None
    """By default a Dag starts paused if it has a schedule, unless its file says otherwise."""


class RetireDag(Event[None], frozen=True):
    """Its file is gone or broken: no new runs, until it is registered again."""

    dag_id: str


class DeleteDag(Event[None], frozen=True):
    """Forget the Dag and all of its history."""

    dag_id: str


class SetSchedulingState(Event[Dag], frozen=True):
    dag_id: str
    state: SchedulingState


class TriggerRun(Event[Run], frozen=True, kw_only=True):
    dag_id: str
    triggered_by: TriggeredBy
    run_type: RunType = RunType.MANUAL
    run_id: str | None = None
    logical_date: datetime | None = None
    run_after: datetime | None = None
    data_interval: DataInterval | None = None
    partition_key: str | None = None
    partition_date: datetime | None = None
    conf: dict[str, Any] = field(default_factory=dict)
    note: str | None = None
    user: str | None = None
    version_id: UUID | None = None
    """An earlier deployed version to run, in place of the current one."""


class MarkRun(Event[Run], frozen=True):
    """End a run as `success` or `failed`, and stop what it has running. Or put it back in line.

    A run with unfinished teardowns goes on until they have run.
    """

    run: RunKey
    state: RunState


class ClearRun(Event[Run], frozen=True):
    run: RunKey
    only_failed: bool = False
    only_new: bool = False
    """Move it to the latest version, and run just the tasks that this adds."""
    run_on_latest_version: bool | None = None


class ClearTasks(Event[list[TaskInstance]], frozen=True, kw_only=True):
    """Gives the new tries, or for a dry run the ones that they would replace.

    With no `tasks`, `group_id` or `try_ids` it takes every task. With no `run_id` it takes the
    runs whose logical dates lie from `earliest` to `latest`.
    """

    dag_id: str
    run_id: str | None = None
    earliest: datetime | None = None
    latest: datetime | None = None
    past: bool = False
    future: bool = False

    tasks: tuple[TaskSelector, ...] | None = None
    group_id: str | None = None
    try_ids: frozenset[UUID] | None = None
    whole_expansion_ids: frozenset[UUID] = frozenset()
    """Those of `try_ids` that stand for all the instances of their map."""
    upstream: bool = False
    downstream: bool = False
    later_iterations: bool = True
    """Clearing a loop's gate drops the iterations after it."""
    only_failed: bool = False
    only_running: bool = False

    reset_runs: bool = True
    run_on_latest_version: bool | None = None
    """By default as the Dag says. Code that is not deployed always runs as it is now."""
    prevent_running: bool = False
    note: str | None = None
    dry_run: bool = False


class MarkTasks(Event[list[TaskInstance]], frozen=True, kw_only=True):
    """Set tasks to `success`, `failed` or `skipped`, and clear what had failed downstream.

    Gives the instances that had another state. It is a conflict if there are none.
    """

    run: RunKey
    state: TaskState
    tasks: tuple[TaskSelector, ...] = ()
    group_id: str | None = None
    iteration: int | None = None
    """Of the loop that the group is, or is in."""
    upstream: bool = False
    downstream: bool = False
    past: bool = False
    future: bool = False
    dry_run: bool = False


class SetTaskNote(Event[list[TaskInstance]], frozen=True):
    run: RunKey
    tasks: tuple[TaskSelector, ...]
    note: str | None


class DeleteTasks(Event[list[TaskInstance]], frozen=True):
    """Forget the current tries of these task instances."""

    run: RunKey
    tasks: tuple[TaskSelector, ...]


class ExplainRun(Event[list[Wait]], frozen=True):
    """What the unfinished task instances wait for. It changes nothing."""

    run: RunKey
    task: TaskSelector | None = None
    per_task: int = 20
    """At most this many instances of one mapped task are explained."""


class RequestInput(Event[InputRequest], frozen=True):
    """A task asks a person. This replaces its earlier request, and any answer to that."""

    execution_id: UUID
    request: CreateHITLDetailPayload


class RecordInput(Event[InputRequest], frozen=True):
    """A task or its trigger fills in the answer itself, as when it falls back on its defaults."""

    execution_id: UUID
    answer: UpdateHITLDetail


class AnswerInput(Event[InputRequest], frozen=True, kw_only=True):
    """A person answers. Whether they may is for the caller to check."""

    run: RunKey
    task: TaskKey
    person: Person
    chosen_options: list[str]
    params_input: dict[str, Any] = field(default_factory=dict)
    request_created_at: datetime | None = None
    """Of the request that they saw, which the task may have replaced since."""


class DeleteRun(Event[None], frozen=True):
    run: RunKey


class SetRunNote(Event[Run], frozen=True):
    run: RunKey
    note: str | None


class ForgetPartition(Event[Run], frozen=True):
    """Take away a run's partition key and date."""

    run: RunKey


class SetPool(Event[Pool], frozen=True):
    pool: Pool


class DeletePool(Event[None], frozen=True):
    name: str
