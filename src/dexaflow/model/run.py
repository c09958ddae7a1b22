"""The records of runs and of the work inside them. Only the engine changes them."""

from datetime import datetime
from enum import StrEnum
from typing import Any, NamedTuple
from uuid import UUID

from msgspec import Struct, field

from dexaflow.model.spec import DEFAULT_POOL, CallbackKind
from dexaflow.model.states import RunState, RunType, TaskState, TriggeredBy


class RunKey(NamedTuple):
    dag_id: str
    run_id: str


class TaskKey(NamedTuple):
    """A task instance's place in its run.

    The SDK allows no loop inside a loop or a mapped group, so these two indexes find any region.
    """

    task_id: str
    iteration: int = 0
    """Counted from 1 inside a loop."""
    map_index: int = -1


class Run(Struct, kw_only=True):
    id: UUID
    dag_id: str
    run_id: str
    version_id: UUID
    state: RunState = RunState.QUEUED
    run_type: RunType = RunType.MANUAL
    triggered_by: TriggeredBy
    triggering_user_name: str | None = None
    conf: dict[str, Any] = field(default_factory=dict)
    note: str | None = None
    clear_number: int = 0
    backfill_id: int | None = None

    logical_date: datetime | None = None
    data_interval_start: datetime | None = None
    data_interval_end: datetime | None = None
    partition_key: str | None = None
    partition_date: datetime | None = None
    run_after: datetime

    queued_at: datetime | None = None
    start_date: datetime | None = None
    end_date: datetime | None = None

    @property
    def key(self) -> RunKey:
        return RunKey(self.dag_id, self.run_id)

    @property
    def duration(self) -> float | None:
        return _seconds_between(self.start_date, self.end_date)


def _seconds_between(start: datetime | None, end: datetime | None) -> float | None:
    return (end - start).total_seconds() if start and end else None


class TaskSelector(Struct, frozen=True):
    """Some of a task's instances. What is not given does not narrow it."""

    task_id: str
    map_index: int | None = None
    iteration: int | None = None


class Person(Struct, frozen=True):
    id: str
    name: str


class Region(Struct, kw_only=True):
    """One map expansion or one loop. Clearing inside a loop forks its region."""

    id: UUID
    dag_id: str
    run_id: str
    node_id: str
    """The mapped task, or the loop's group."""
    parent_id: UUID | None = None
    parent_index: int | None = None
    forked_from_id: UUID | None = None
    resumes_from_index: int = 0


class Branch(Struct, frozen=True, omit_defaults=True):
    """What a branching or short-circuiting task chose, so that clearing keeps to it."""

    followed: tuple[str, ...] | None = None
    skipped: tuple[str, ...] | None = None


class Resumption(Struct, frozen=True, omit_defaults=True):
    """Where a task goes on after waiting for a trigger or for a person."""

    method: str
    kwargs: dict[str, Any] = field(default_factory=dict)


class TaskInstance(Struct, kw_only=True):
    """One try of a task instance. A retry or a clear makes a new record with a new id."""

    id: UUID
    dag_id: str
    run_id: str
    task_id: str
    iteration: int = 0
    map_index: int = -1
    region_id: UUID | None = None
    is_current: bool = True
    """False once a later try has taken its place."""
    version_id: UUID

    state: TaskState = TaskState.NONE
    state_reason: str | None = None
    try_number: int = 0
    max_tries: int = 0
    due_at: datetime | None = None
    """When its retry, its next poke or the time-out of its wait is due."""
    redispatches: int = 0
    """How often in a row its agent never received it."""
    reschedule_count: int = 0
    first_poke_at: datetime | None = None
    resumption: Resumption | None = None

    map_length: int | None = None
    """How many items its return value gives to a task that maps over it."""
    branch: Branch | None = None

    scheduled_at: datetime | None = None
    queued_at: datetime | None = None
    start_date: datetime | None = None
    end_date: datetime | None = None
    updated_at: datetime
    hostname: str | None = None
    unixname: str | None = None
    pid: int | None = None

    display_name: str
    operator_class: str = ""
    operator_name: str = ""
    pool: str = DEFAULT_POOL
    pool_slots: int = 1
    queue: str = "default"
    priority_weight: int = 1
    rendered_map_index: str | None = None
    note: str | None = None

    @property
    def run_key(self) -> RunKey:
        return RunKey(self.dag_id, self.run_id)

    @property
    def key(self) -> TaskKey:
        return TaskKey(self.task_id, self.iteration, self.map_index)

    @property
    def region_index(self) -> int:
        return self.map_index if self.map_index >= 0 or not self.iteration else self.iteration

    @property
    def duration(self) -> float | None:
        return _seconds_between(self.start_date, self.end_date)


class Trigger(Struct, kw_only=True):
    """What a deferred try waits for."""

    try_id: UUID
    classpath: str
    kwargs: bytes
    """As MessagePack, which takes a fifth of the memory, for as long as the wait lasts."""
    created_at: datetime


class Callback(Struct, kw_only=True):
    """User's code that is owed a call, and has no task process to make it. Its id names its log."""

    id: UUID
    dag_id: str
    run_id: str
    kind: CallbackKind
    try_id: UUID | None = None
    """The try whose callback it is; none for the Dag's."""
    try_number: int = 0
    task: TaskKey | None = None
    """The task instance that gives it its context."""
    reason: str | None = None
    state: RunState = RunState.QUEUED
    created_at: datetime


class Deadline(Struct, kw_only=True):
    """When a run is late. The callback that is made for a missed one has the same id."""

    id: UUID
    dag_id: str
    run_id: str
    alert: int
    """Its place in `DagSpec.deadlines`."""
    name: str | None = None
    due_at: datetime
    missed: bool = False
    created_at: datetime


class InputRequest(Struct, kw_only=True):
    """What a human-in-the-loop try asks, and the answer."""

    try_id: UUID
    subject: str
    body: str | None = None
    options: list[str]
    defaults: list[str] | None = None
    multiple: bool = False
    params: dict[str, Any] = field(default_factory=dict)
    assigned_users: list[Person] = field(default_factory=list)
    created_at: datetime

    responded_at: datetime | None = None
    responded_by: Person | None = None
    chosen_options: list[str] | None = None
    params_input: dict[str, Any] = field(default_factory=dict)


class ExecutionKind(StrEnum):
    TASK = "task"
    TRIGGER = "trigger"
    CALLBACK = "callback"


class Execution(Struct, kw_only=True):
    """Work that is committed to one agent. It is deleted when the agent says that it has ended."""

    id: UUID
    agent_id: UUID
    kind: ExecutionKind
    subject_id: UUID
    """The try, or the callback."""
    dag_id: str
    run_id: str
    task_id: str | None = None
    iteration: int = 0
    map_index: int = -1
    stop_reason: str | None = None
    """Set once nothing more is wanted of it."""

    @property
    def run_key(self) -> RunKey:
        return RunKey(self.dag_id, self.run_id)

    @property
    def is_watcher(self) -> bool:
        """An asset's watcher is a trigger of no task and no run."""
        return self.kind is ExecutionKind.TRIGGER and self.task_id is None


class Pool(Struct, kw_only=True):
    name: str
    slots: int
    """-1 for no limit."""
    description: str | None = None
    include_deferred: bool = False
